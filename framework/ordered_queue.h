// The queue behind every asynchronous op.

#ifndef HEADRACE_FRAMEWORK_ORDERED_QUEUE_H_
#define HEADRACE_FRAMEWORK_ORDERED_QUEUE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "headrace/framework/compactor.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/queue/read_ahead.h"

namespace headrace {

// What a queue does to each element, on several threads at once. The queue
// makes one object for each of them.
class ElementTransform {
 public:
  virtual ~ElementTransform() = default;

  // `position` counts the input's results before this one.
  virtual absl::Status Apply(int64_t position, Element& element) = 0;
};

// Reads an iterator ahead of its consumer, optionally transforms the elements
// in parallel, and yields the results in their order.
//
// Work is handed over in runs of consecutive results, sized from their measured
// cost, so locks and wake-ups are paid per run. A run is read by one thread at
// a time, then transformed by any. A consumer that holds a CPU permit works on
// the queue rather than wait for it, so a saturated pipeline switches threads
// rarely. A result that has been read is never held back by a later one that
// does not come. Work that is too cheap to hand over is left to the consumer.
//
// Like an iterator, a queue has one caller at a time.
class OrderedQueue {
 public:
  struct Options {
    // Gets the measurements. The input's node hangs below it.
    model::Node* node = nullptr;
    // Whether that node is the consumer's own, whose calls are timed already.
    bool is_own_node = false;
    // Without one, the queue only reads ahead.
    absl::AnyInvocable<std::unique_ptr<ElementTransform>(
        const IteratorContext&)>
        make_transform = nullptr;
    // Whether the transform may wait for something other than the CPU.
    bool transform_blocks = false;
    // Whether each call must end before the next begins, in the input's order.
    // It requires a parallelism of one.
    bool serial = false;
    // How many runs may be transformed at once; by default one.
    const model::Parameter* parallelism = nullptr;
    // How far to read ahead. A constant counts elements and is never exceeded;
    // a tunable one counts runs. By default, enough for the parallelism.
    const model::Parameter* buffer_size = nullptr;
    // In place of `buffer_size`: a LegacyPrefetchTuner that starts from this.
    std::optional<int64_t> legacy_min = std::nullopt;
    // If above 0, every so many reads are delayed by a part of the time that
    // elements spend in the buffer.
    int64_t slack_period = 0;
    // If false, a finished run may overtake an earlier one.
    bool ordered = true;
    // If set, at most `parallelism` of the queues that share this counter read
    // ahead at once.
    std::atomic<int>* shared_readers = nullptr;
  };

  // Creates the iterator of `input`, but starts no work. `context` is the one
  // that the input would have had without a queue.
  static absl::StatusOr<std::unique_ptr<OrderedQueue>> Create(
      DatasetPtr input, const IteratorContext& context, Options options);

  // Cancels the input and waits for work in progress.
  ~OrderedQueue();

  // These are as for an iterator, and concern the results that were delivered.
  absl::StatusOr<bool> GetNext(Element& element) {
    if (cursor_ < limit_) return Deliver(element);
    if (inline_left_ == 0) return FetchNext(element);
    --inline_left_;
    return Produce(element);
  }
  absl::Status Discard(int64_t count);
  // Only before it has started.
  absl::Status Pick(absl::Span<const int64_t> positions,
                    std::vector<Element>& picked);
  int64_t position() const { return position_; }
  // Whether it works ahead. Until then, discarding costs it nothing.
  bool started() const { return started_; }
  IteratorState Save();
  absl::Status Restore(const IteratorState& state);

  // Begins to work ahead, which the first GetNext also does. Returns whether
  // GetNext has something to return, waiting for that at most `patience`.
  bool Poll(std::chrono::nanoseconds patience = {});

 private:
  struct Entry {
    absl::Status status;
    Element element;
  };
  enum class Phase { kReading, kWaiting, kTransforming, kDone };
  struct Run {
    // While a worker has the run, the entries that it will not touch again.
    int available() const {
      if (phase == Phase::kReading) return size.load(std::memory_order_acquire);
      return phase == Phase::kTransforming
                 ? transformed.load(std::memory_order_acquire)
                 : 0;
    }

    Phase phase = Phase::kReading;
    IteratorState mark;  // The input's state before entry 0.
    int64_t position = 0;
    std::vector<Entry> entries;
    int capacity = 0;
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

  OrderedQueue(const IteratorContext& context, Options options, bool blocks);

  // The consumer's side.
  absl::StatusOr<bool> Deliver(Element& element);
  absl::StatusOr<bool> FetchNext(Element& element);
  absl::StatusOr<bool> Produce(Element& element);
  absl::StatusOr<bool> ProduceInline(Element& element)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::StatusOr<bool> ReadDirectly(Element& element)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void CountOwnWork();
  void LeaveToConsumer(int first);
  Run* FinishedRun() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool HasResult() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Take(Run& run) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool TakeUnfinished() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool Help() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool CanUnstick() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status Wait() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  // The workers' side. Read and Transform release the lock while they work.
  void Work();
  void Schedule() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool ShouldRead() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Run* RunToTransform() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Returns false if memory has just run out.
  bool Read(int capacity) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Transform(Run& run) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Finish(Run& run) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void RecordDeliverable(const Run& finished)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  // Adds an element to the run's bytes. Returns whether the run may go on.
  bool Weigh(Run& run, const Element& element) ABSL_LOCKS_EXCLUDED(mu_);
  void Sleep(int64_t nanos) const;
  ReadAhead::Level level() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool IsCrowdedOut() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  Cancellation cancellation_;
  IteratorContext context_;  // The input's.
  Options options_;

  // Used by whoever has set `reading_`, or holds the lock while it is not set.
  // Inline, only the consumer uses it.
  std::unique_ptr<IteratorBase> input_;
  Compactor compactor_;

  // Only the consumer touches these. It delivers entries [cursor_, limit_) of
  // `current_`, which it owns unless that run is still being read.
  Run* current_ = nullptr;
  std::unique_ptr<Run> owned_;
  int cursor_ = 0;
  int limit_ = 0;
  int transformed_ = 0;  // It transforms the entries from this one on.
  int64_t position_ = 0;
  std::unique_ptr<ElementTransform> own_transform_;
  bool started_ = false;
  int streak_ = 0;  // Results in a row that a restore has needed.
  int inline_left_ =
      0;  // How many results it makes itself before it asks again.
  int64_t uncounted_ =
      0;  // Those that it has made, and the model has not heard of.

  mutable Mutex mu_;
  CondVar changed_;
  ReadAhead policy_ ABSL_GUARDED_BY(mu_);
  std::deque<std::unique_ptr<Run>> runs_ ABSL_GUARDED_BY(mu_);
  std::vector<std::unique_ptr<Run>> spare_runs_ ABSL_GUARDED_BY(mu_);
  std::vector<std::unique_ptr<ElementTransform>> spare_transforms_
      ABSL_GUARDED_BY(mu_);
  int64_t buffered_ ABSL_GUARDED_BY(mu_) = 0;  // The runs' capacities.
  bool reading_ ABSL_GUARDED_BY(mu_) = false;
  bool input_ended_ ABSL_GUARDED_BY(mu_) = false;
  std::deque<Run*> waiting_ ABSL_GUARDED_BY(mu_);
  int finished_ ABSL_GUARDED_BY(mu_) = 0;
  // How many of those have no unfinished run before them, if order counts.
  size_t deliverable_ ABSL_GUARDED_BY(mu_) = 0;
  int transforming_ ABSL_GUARDED_BY(mu_) = 0;
  int workers_ ABSL_GUARDED_BY(mu_) = 0;  // Scheduled or running.
  int busy_workers_ ABSL_GUARDED_BY(mu_) = 0;
  bool consumer_waits_ ABSL_GUARDED_BY(mu_) = false;
  // Whether the consumer needs a run that nobody has begun.
  bool demanded_ ABSL_GUARDED_BY(mu_) = false;
};

// While it lives, the queues that this thread reads do not start to work ahead.
// Restoring reads some results again and discards the many between them, which
// would otherwise all be computed. Very wide queues of work that waits still
// start, since their width gains more than that costs. So does one whose every
// result is needed, as before a filter.
class RestoreScope {
 public:
  RestoreScope();
  RestoreScope(const RestoreScope&) = delete;
  RestoreScope& operator=(const RestoreScope&) = delete;
  ~RestoreScope();

  static bool IsActive();

 private:
  const bool outer_;
};

// The state of a stage whose order depends on timing, which is a refusal.
IteratorState UnorderedState();

// The iterator of an op that is nothing but a queue over its input.
template <typename Dataset>
class QueueIterator : public DatasetIterator<Dataset> {
 public:
  IteratorState Save() final { return queue_->Save(); }
  absl::Status Restore(const IteratorState& state) final {
    HR_RETURN_IF_ERROR(queue_->Restore(state));
    this->set_position(queue_->position());
    return absl::OkStatus();
  }

 protected:
  // Call this from Initialize. The queue is destroyed after the subclass's
  // members, so transforms must not refer to those.
  absl::Status OpenQueue(OrderedQueue::Options options) {
    options.node = &this->model_node();
    options.is_own_node = true;
    HR_ASSIGN_OR_RETURN(
        queue_, OrderedQueue::Create(this->base_dataset().inputs()[0],
                                     this->InputContext(), std::move(options)));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(Element& element) override {
    return queue_->GetNext(element);
  }

 private:
  absl::StatusOr<int64_t> Skip(int64_t count) final {
    HR_RETURN_IF_ERROR(queue_->Discard(count));
    return queue_->position() - this->position();
  }
  absl::Status PickAll(absl::Span<const int64_t> positions,
                       std::vector<Element>& picked) final {
    if (queue_->started()) return IteratorBase::PickAll(positions, picked);
    HR_RETURN_IF_ERROR(queue_->Pick(positions, picked));
    this->set_position(queue_->position());
    return absl::OkStatus();
  }
  void State(Archive&) final {}

  std::unique_ptr<OrderedQueue> queue_;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_ORDERED_QUEUE_H_
