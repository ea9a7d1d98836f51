// The queue behind every asynchronous op.

#ifndef HEADRACE_FRAMEWORK_ORDERED_QUEUE_H_
#define HEADRACE_FRAMEWORK_ORDERED_QUEUE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "headrace/framework/compactor.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/mutex.h"
#include "headrace/framework/queue/backlog.h"
#include "headrace/framework/queue/parcel_line.h"
#include "headrace/framework/queue/read_ahead.h"
#include "headrace/framework/queue/slack.h"

namespace headrace {

// What a queue does to each element, on several threads at once. The queue
// makes one object for each of them.
class ElementTransform {
 public:
  virtual ~ElementTransform() = default;

  // `position` counts the input's results before this one.
  virtual absl::Status Apply(int64_t position, Element& element) = 0;
};

// One that takes whole runs instead, and may drop elements.
class RunTransform : public ElementTransform {
 public:
  // How many results it wants in the run at `position`. Thread-safe.
  virtual int64_t RunLength(int64_t position) const = 0;
  virtual void ApplyToRun(Backlog& run) = 0;

 private:
  absl::Status Apply(int64_t, Element&) final {
    return Internal("a transform of runs was given an element");
  }
};

// Reads an iterator ahead of its consumer, optionally transforms the elements
// in parallel, and yields the results in their order.
//
// Work is handed over in parcels of consecutive results, so locks and wake-ups
// are paid per parcel. This class is the threads' protocol; queue/ has the
// order of parcels, their size, their memory and how many there may be.
//
// A result reaches the consumer in one of two ways: from a parcel, or made on
// its own thread, where that is cheaper or nobody else is at it. A consumer
// that holds a CPU permit works on the queue rather than wait for it, so a
// saturated pipeline switches threads rarely. An element that has been read is
// never held back by a later one that does not come.
//
// Like an iterator, a queue has one caller at a time.
class OrderedQueue {
 public:
  struct Options {
    // Gets the measurements. The input's node hangs below it. Without one the
    // queue never starts, and its consumer makes every result.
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
    // How many parcels may be transformed at once; by default one.
    const model::Parameter* parallelism = nullptr;
    // How far to read ahead. A constant counts elements and is never exceeded;
    // a tunable one counts parcels. By default, enough for the parallelism.
    const model::Parameter* buffer_size = nullptr;
    // In place of `buffer_size`: a LegacyPrefetchTuner that starts from this.
    std::optional<int64_t> legacy_min = std::nullopt;
    // If above 0, every so many reads are delayed by a part of the time that
    // elements spend in the buffer.
    int64_t slack_period = 0;
    // If false, a finished parcel may overtake an earlier one.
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

  // Makes it carry its input's runs as they are, if it has not started and that
  // holds nothing back. Returns whether it carries runs, as it always does with
  // a RunTransform.
  bool CarryRuns();

  // These are as for an iterator, and concern the results that were delivered.
  absl::StatusOr<bool> GetNext(Element& element) {
    if (runs_ != nullptr) return GetOneOfRun(element);
    return Get(element);
  }
  // Only if it carries runs.
  absl::StatusOr<bool> GetRun(int64_t limit, ElementRun& run);
  absl::Status Discard(int64_t count);
  // Only before it has started.
  absl::Status Pick(absl::Span<const int64_t> positions,
                    std::vector<Element>& picked);
  // It counts the input's results, also those that the transform dropped.
  int64_t position() const { return position_; }
  // Whether it works ahead. Until then, discarding costs it nothing.
  bool started() const { return started_; }
  IteratorState Save();
  absl::Status Restore(const IteratorState& state);

  // Begins to work ahead, which the first GetNext also does. Returns whether
  // GetNext has something to return, waiting for that at most `patience`.
  bool Poll(std::chrono::nanoseconds patience = {});

 private:
  // What it needs to carry runs.
  struct Runs {
    RunTransform* transform = nullptr;  // The consumer's own, if any.
    RunReader reader;                   // Goes with `input_`.
    Backlog held;                       // The consumer's.
    int64_t wanted = 1;  // How many results the consumer is asking for.
  };

  OrderedQueue(const IteratorContext& context, Options options,
               const DatasetBase& input);

  // The consumer's side. An `Out` is an Element, or for runs a Backlog.
  template <typename Out>
  absl::StatusOr<bool> Get(Out& out) {
    if (cursor_ < limit_) return Deliver(out);
    if (inline_left_ == 0) return Fetch(out);
    --inline_left_;
    return Make(out);
  }
  absl::StatusOr<bool> GetOneOfRun(Element& element);
  absl::StatusOr<bool> HoldRun(int64_t wanted);
  absl::StatusOr<bool> Deliver(Element& element);
  absl::StatusOr<bool> Deliver(Backlog& run);
  // With nothing queued or being read, the next result is the input's own. The
  // time of its transform goes to `times`, if that is not null.
  absl::StatusOr<bool> Make(Element& element, model::Times* times = nullptr);
  absl::StatusOr<bool> Make(Backlog& run, model::Times* times = nullptr);
  template <typename Out>
  absl::StatusOr<bool> Fetch(Out& out);
  template <typename Out>
  absl::StatusOr<bool> MakeTimed(Out& out) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool StaysIdleForRestore();
  // Returns true once there are entries to deliver, or false if the consumer is
  // to make the next result.
  absl::StatusOr<bool> Await() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void CountOwnWork();
  bool HasResult() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Take() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool TakeUnfinished() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool Help() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool CanUnstick() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status Wait() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  // The workers' side. Read and Transform release the lock while they work.
  void Work();
  void Schedule() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool ShouldRead() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  Parcel* ParcelToTransform() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Returns false if memory has just run out.
  bool Read() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Returns false at the end of the input.
  bool ReadEntry(Parcel& parcel, Parcel::Entry& entry);
  int64_t RunLength(int64_t wanted) const;
  void Transform() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Finish(Parcel& parcel) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  int max_parcel_size() const;

  static int64_t BytesOf(const Element& element);
  static int64_t BytesOf(const Backlog& run) { return run.bytes(); }
  // Adds an entry to the parcel's bytes. Returns whether the parcel may go on.
  bool Weigh(Parcel& parcel, const Parcel::Entry& entry)
      ABSL_LOCKS_EXCLUDED(mu_);
  void Sleep(int64_t nanos) const;
  bool IsCrowdedOut() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  Cancellation cancellation_;
  IteratorContext context_;  // The input's.
  Options options_;
  const bool is_passive_;  // Whether it never starts.
  const bool may_read_ahead_;
  const bool may_carry_runs_;
  // The consumer's.
  const std::unique_ptr<ElementTransform> own_transform_;
  // Null unless it carries runs. It does not change once the queue has started.
  std::unique_ptr<Runs> runs_;

  // Used by whoever has set `reading_`, or holds the lock while it is not set.
  // Inline, only the consumer uses it.
  std::unique_ptr<IteratorBase> input_;
  Compactor compactor_;

  // Only the consumer touches these. It delivers entries [cursor_, limit_) of
  // `current_`, of which a worker may still have the rest.
  Parcel* current_ = nullptr;
  int cursor_ = 0;
  int limit_ = 0;
  int transformed_ = 0;  // It transforms the entries from this one on.
  int64_t position_ = 0;
  bool started_ = false;
  int streak_ = 0;  // Results in a row that a restore has needed.
  // How many calls it answers itself before it asks again.
  int inline_left_ = 0;
  // The results that it has made, and the model has not heard of.
  int64_t uncounted_ = 0;

  mutable Mutex mu_;
  CondVar changed_;
  ReadAhead policy_ ABSL_GUARDED_BY(mu_);
  Slack slack_ ABSL_GUARDED_BY(mu_);
  ParcelLine line_ ABSL_GUARDED_BY(mu_);
  std::vector<std::unique_ptr<ElementTransform>> spare_transforms_
      ABSL_GUARDED_BY(mu_);
  bool reading_ ABSL_GUARDED_BY(mu_) = false;
  bool input_ended_ ABSL_GUARDED_BY(mu_) = false;
  int workers_ ABSL_GUARDED_BY(mu_) = 0;  // Scheduled or running.
  int busy_workers_ ABSL_GUARDED_BY(mu_) = 0;
  bool consumer_waits_ ABSL_GUARDED_BY(mu_) = false;
  // Whether the consumer needs a parcel that nobody has begun.
  bool demanded_ ABSL_GUARDED_BY(mu_) = false;
};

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
  absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) final {
    return queue_->CarryRuns() ? queue_->GetRun(limit, run)
                               : IteratorBase::NextRun(limit, run);
  }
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
