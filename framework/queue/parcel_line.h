#ifndef HEADRACE_FRAMEWORK_QUEUE_PARCEL_LINE_H_
#define HEADRACE_FRAMEWORK_QUEUE_PARCEL_LINE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "headrace/framework/queue/backlog.h"
#include "headrace/framework/queue/level.h"

namespace headrace {

// Consecutive results that pass between threads together. One thread reads a
// parcel, and then any one transforms it.
struct Parcel {
  // What one call of the input gave: a result, or else a run.
  struct Entry {
    absl::Status status;
    Element element;
    std::unique_ptr<Backlog> run;
  };
  enum class Phase { kReading, kWaiting, kTransforming, kDone };

  // While a worker has the parcel, the entries that it will not touch again.
  int available() const {
    if (phase == Phase::kReading) return size.load(std::memory_order_acquire);
    return phase == Phase::kTransforming
               ? transformed.load(std::memory_order_acquire)
               : 0;
  }

  Phase phase = Phase::kReading;
  IteratorState mark;    // The input's state before entry 0,
  int64_t position = 0;  // and its position.
  std::vector<Entry> entries;
  int capacity = 0;          // How many results it is meant to hold,
  int results = 0;           // and holds once it has been read.
  std::atomic<int> size{0};  // Entries below this have been read.
  int taken = 0;  // By the consumer, while a worker was stuck on the next.
  // The workers stop here if memory runs out, and the consumer does the rest.
  std::atomic<int> transformed{0};
  double nanos = 0;
  int64_t bytes = 0;        // Of its elements now,
  int64_t input_bytes = 0;  // and as they were read.
  int64_t charged = 0;      // To the memory account.
  int64_t began_at = 0;
  int64_t finished_at = 0;
};

// A queue's parcels in their order: which to transform, and which to deliver.
// The queue's lock guards it.
class ParcelLine {
 public:
  // Unless it is `ordered`, a finished parcel may overtake an earlier one.
  explicit ParcelLine(bool ordered) : ordered_(ordered) {}

  bool empty() const { return parcels_.empty(); }
  Parcel& front() const { return *parcels_.front(); }
  QueueLevel level() const;
  int transforming() const { return transforming_; }

  // A new last parcel, which is being read. It has at least `entries` entries.
  Parcel& Open(int capacity, int entries);
  // The parcel has been read, and needs a transform.
  void Await(Parcel& parcel);
  // The one that has waited longest, or null, and the start of its transform.
  Parcel* waiting() const {
    return waiting_.empty() ? nullptr : waiting_.front();
  }
  Parcel& BeginTransform();
  // Calls `on_ready` with each parcel that this makes ready for delivery.
  void Finish(Parcel& parcel, absl::FunctionRef<void(const Parcel&)> on_ready);

  // The parcel to deliver next, if it is finished, or null.
  Parcel* ready() const;
  // Takes that one out of the line. It lasts until the next Take or Release.
  Parcel& Take();
  void Release();

 private:
  const bool ordered_;
  std::deque<std::unique_ptr<Parcel>> parcels_;
  std::deque<Parcel*> waiting_;
  std::unique_ptr<Parcel> taken_;
  std::vector<std::unique_ptr<Parcel>> spare_;
  int64_t buffered_ = 0;  // The parcels' capacities.
  int transforming_ = 0;
  int finished_ = 0;
  // How many of those have no unfinished parcel before them, if order counts.
  size_t deliverable_ = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_QUEUE_PARCEL_LINE_H_
