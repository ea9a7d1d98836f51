// The consumer's side of the queue.

#include "headrace/framework/ordered_queue.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/memory/memory.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/model/stopwatch.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace {
namespace {

using std::chrono::milliseconds;

// How long the consumer waits before it suspects that a reader is stuck, and
// before it looks for cancellation again.
constexpr milliseconds kFirstWait(1);
constexpr milliseconds kLongestWait(32);

// A restore passes over about this many results for each one that it needs.
constexpr int64_t kDiscardsPerPick = 10;
// It does not need this many in a row unless it needs nearly all.
constexpr int kLongStreak = 2048;
// This many elements are read again before they are transformed.
constexpr size_t kPicksAtOnce = 256;

// The context of a queue's input.
IteratorContext Behind(IteratorContext context,
                       const Cancellation& cancellation, model::Node* node) {
  context.cancellation = &cancellation;
  if (node == nullptr) return context;
  context.consumer = node;
  context.slot = 0;
  ++context.order;
  return context;
}

// Calls `work`, and stores its time in `times` unless that is null.
template <typename Work>
void Time(model::Times* times, Work work) {
  if (times == nullptr) return work();
  const model::Stopwatch stopwatch;
  work();
  *times = stopwatch.Elapsed();
}

// Accounts for a consumer's wait at a queue.
class WaitScope {
 public:
  // The first queue from the end is the one that the pipeline's consumer waits
  // at.
  WaitScope(model::Node& node, int order)
      : model_(order == 1 ? &node.model() : nullptr) {
    if (model_ != nullptr) model_->BeginConsumerWait(NowNanos());
  }
  WaitScope(const WaitScope&) = delete;
  WaitScope& operator=(const WaitScope&) = delete;
  ~WaitScope() {
    if (model_ != nullptr) model_->EndConsumerWait(NowNanos());
  }

 private:
  model::Model* const model_;
  const BlockingScope blocking_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<OrderedQueue>> OrderedQueue::Create(
    DatasetPtr input, const IteratorContext& context, Options options) {
  std::unique_ptr<OrderedQueue> queue(
      new OrderedQueue(context, std::move(options), *input));
  HR_ASSIGN_OR_RETURN(queue->input_,
                      IteratorBase::Create(std::move(input), queue->context_));
  return queue;
}

OrderedQueue::OrderedQueue(const IteratorContext& context, Options options,
                           const DatasetBase& input)
    : cancellation_(context.cancellation),
      context_(Behind(context, cancellation_, options.node)),
      options_(std::move(options)),
      is_passive_(options_.node == nullptr),
      may_read_ahead_(MayBeReadAhead(input)),
      may_carry_runs_(!options_.make_transform && input.yields_runs() &&
                      !input.Involves(kBlocking)),
      own_transform_(options_.make_transform ? options_.make_transform(context_)
                                             : nullptr),
      runs_([&]() -> std::unique_ptr<Runs> {
        auto* const transform =
            dynamic_cast<RunTransform*>(own_transform_.get());
        return transform ? absl::WrapUnique(new Runs{transform}) : nullptr;
      }()),
      // Runs cost next to nothing to hand over. A consumer may take the first
      // part of a parcel while a worker has the rest, which a serial transform
      // forbids, and slack counts single elements.
      policy_({.node = context_.consumer,
               .parallelism = options_.parallelism,
               .buffer_size = options_.buffer_size,
               .legacy_min = options_.legacy_min,
               .transforms = own_transform_ != nullptr,
               .may_be_inline = runs_ == nullptr &&
                                !input.Involves(kBlocking) &&
                                !options_.transform_blocks,
               .singly = options_.serial || options_.slack_period > 0}),
      slack_(options_.slack_period),
      line_(options_.ordered) {
  if (is_passive_) return;
  options_.node->SetQueue(options_.parallelism, options_.buffer_size);
  if (!options_.is_own_node) options_.node->SetRatio(1);
}

OrderedQueue::~OrderedQueue() {
  cancellation_.Cancel();
  if (!started_) return;
  CountOwnWork();
  {
    MutexLock lock(mu_);
    if (workers_ > 0) workers_ -= context_.pool->Revoke(this);
    if (workers_ == 0) return;
  }
  const model::ForeignTime foreign;
  const BlockingScope blocking;
  MutexLock lock(mu_);
  while (workers_ > 0) changed_.Wait(mu_);
}

bool OrderedQueue::CarryRuns() {
  if (runs_ == nullptr && may_carry_runs_ && !started_) {
    runs_ = std::make_unique<Runs>();
  }
  return runs_ != nullptr;
}

absl::StatusOr<bool> OrderedQueue::HoldRun(int64_t wanted) {
  runs_->wanted = wanted;
  while (runs_->held.empty()) {
    HR_ASSIGN_OR_RETURN(const bool found, Get(runs_->held));
    if (!found) return false;
    position_ = runs_->held.position();
  }
  return true;
}

absl::StatusOr<bool> OrderedQueue::GetOneOfRun(Element& element) {
  HR_ASSIGN_OR_RETURN(const bool found, HoldRun(1));
  if (!found) return false;
  const absl::Status status = runs_->held.Take(element);
  position_ = runs_->held.position();
  HR_RETURN_IF_ERROR(status);
  return true;
}

absl::StatusOr<bool> OrderedQueue::GetRun(int64_t limit, ElementRun& run) {
  HR_ASSIGN_OR_RETURN(const bool found, HoldRun(limit));
  if (!found) return false;
  const absl::Status status = runs_->held.Take(limit, run);
  position_ = runs_->held.position();
  HR_RETURN_IF_ERROR(status);
  return true;
}

absl::StatusOr<bool> OrderedQueue::Deliver(Element& element) {
  const int64_t position = current_->position + cursor_;
  Parcel::Entry& entry = current_->entries[cursor_++];
  ++position_;
  if (!entry.status.ok()) return std::exchange(entry.status, absl::OkStatus());
  element = std::move(entry.element);
  if (cursor_ > transformed_ && own_transform_ != nullptr) {
    HR_RETURN_IF_ERROR(own_transform_->Apply(position, element));
  }
  return true;
}

absl::StatusOr<bool> OrderedQueue::Deliver(Backlog& run) {
  std::swap(run, *current_->entries[cursor_++].run);
  if (cursor_ > transformed_ && runs_->transform != nullptr) {
    runs_->transform->ApplyToRun(run);
  }
  return true;
}

absl::StatusOr<bool> OrderedQueue::Make(Element& element, model::Times* times) {
  absl::StatusOr<bool> result = input_->GetNext(element);
  if (result.ok() && !*result) return result;
  ++uncounted_;
  const int64_t position = position_++;
  if (!result.ok() || own_transform_ == nullptr) return result;
  absl::Status status;
  Time(times, [&] { status = own_transform_->Apply(position, element); });
  HR_RETURN_IF_ERROR(status);
  return true;
}

absl::StatusOr<bool> OrderedQueue::Make(Backlog& run, model::Times* times) {
  if (!runs_->reader.Read(*input_, RunLength(runs_->wanted), run)) return false;
  uncounted_ += run.span();
  if (runs_->transform != nullptr) {
    Time(times, [&] { runs_->transform->ApplyToRun(run); });
  }
  return true;
}

bool OrderedQueue::StaysIdleForRestore() {
  return !started_ && RestoreScope::IsActive() && streak_ < kLongStreak &&
         (!options_.transform_blocks || options_.parallelism == nullptr ||
          options_.parallelism->value() <= kDiscardsPerPick);
}

template <typename Out>
absl::StatusOr<bool> OrderedQueue::Fetch(Out& out) {
  if (is_passive_ || (!started_ && RestoreScope::IsExact())) return Make(out);
  if (StaysIdleForRestore()) {
    absl::StatusOr<bool> result = Make(out);
    streak_ += static_cast<int>(std::exchange(uncounted_, 0));
    return result;
  }
  started_ = true;
  {
    MutexLock lock(mu_);
    HR_ASSIGN_OR_RETURN(const bool is_queued, Await());
    if (!is_queued) return MakeTimed(out);
  }
  return Deliver(out);
}
template absl::StatusOr<bool> OrderedQueue::Fetch(Element&);

absl::StatusOr<bool> OrderedQueue::Await() {
  line_.Release();
  current_ = nullptr;
  if (policy_.judge().is_inline() && line_.empty()) return false;
  policy_.RecordRequest(line_.level());
  for (bool impatient = false; cursor_ == limit_;) {
    if (cancellation_.cancelled()) return cancellation_.Check();
    if (line_.ready() != nullptr) {
      Take();
      continue;
    }
    if (line_.empty()) {
      if (input_ended_ || policy_.judge().is_inline() ||
          (own_transform_ == nullptr &&
           (ThreadPool::HoldsPermit() || IsCrowdedOut()))) {
        return false;
      }
      demanded_ = true;
    }
    const model::ForeignTime foreign;
    if (!Help() && !(impatient && TakeUnfinished())) {
      Schedule();
      HR_RETURN_IF_ERROR(Wait());
      impatient = true;
    }
    options_.node->queue().starved.Add(foreign.nanos());
  }
  return true;
}

// Inline, it stands for the untimed calls before it. Otherwise it stands in for
// a worker, and the consumer has starved meanwhile.
template <typename Out>
absl::StatusOr<bool> OrderedQueue::MakeTimed(Out& out) {
  if (input_ended_) return false;
  const bool is_inline = policy_.judge().is_inline();
  const int64_t weight = policy_.judge().interval();
  const int64_t before = input_->position();
  reading_ = true;
  MutexUnlock unlocked(mu_);
  std::optional<model::ForeignTime> foreign;
  if (!is_inline) foreign.emplace();
  const model::Stopwatch stopwatch;
  model::Times of_transform;
  absl::StatusOr<bool> result = Make(out, &of_transform);
  const model::Times times = stopwatch.Elapsed();
  const auto count =
      static_cast<int>(std::max<int64_t>(1, input_->position() - before));
  CountOwnWork();
  unlocked.Relock();
  reading_ = false;
  input_ended_ = result.ok() && !*result;
  if (is_inline) {
    options_.node->work().AddTime(of_transform, weight);
    if (!options_.is_own_node) options_.node->calls().AddTime(times, weight);
    policy_.RecordInline(stopwatch.start(), times.wall / count);
    if (policy_.judge().is_inline()) {
      inline_left_ = policy_.judge().interval() - 1;
    }
    return result;
  }
  options_.node->queue().starved.Add(times.wall);
  if (result.ok() && *result) {
    policy_.RecordParcel(count, times.wall, 1.0 * BytesOf(out) / count,
                         max_parcel_size());
  }
  Schedule();
  return result;
}

void OrderedQueue::CountOwnWork() {
  options_.node->work().count.Add(std::exchange(uncounted_, 0));
}

bool OrderedQueue::HasResult() const {
  return line_.ready() != nullptr || (line_.empty() && input_ended_);
}

void OrderedQueue::Take() {
  Parcel& parcel = line_.Take();
  policy_.memory().Recharge(parcel.charged, 0);
  if (slack_.is_on()) {
    slack_.RecordResidence(parcel.position, NowNanos() - parcel.finished_at);
  }
  current_ = &parcel;
  cursor_ = parcel.taken;
  limit_ = parcel.size.load(std::memory_order_relaxed);
  transformed_ = parcel.transformed;
  Schedule();
}

// Takes the entries that the first parcel has so far. If they have only been
// read, the consumer transforms them itself.
bool OrderedQueue::TakeUnfinished() {
  if (!CanUnstick()) return false;
  current_ = &line_.front();
  cursor_ = current_->taken;
  limit_ = current_->taken = current_->available();
  transformed_ = current_->phase == Parcel::Phase::kReading ? 0 : limit_;
  return true;
}

// Does a piece of the workers' job, if there is one that cannot keep the
// consumer from a result that is ready. So it reads only the very next result,
// or else runs, whose input does not wait.
bool OrderedQueue::Help() {
  if (!ThreadPool::HoldsPermit()) return false;
  if (line_.empty()) {
    return (policy_.parcel_size() == 1 || runs_ != nullptr) && Read();
  }
  const Parcel* parcel = ParcelToTransform();
  if (parcel == nullptr) return false;
  if (options_.transform_blocks &&
      (parcel != &line_.front() || parcel->size - parcel->taken > 1)) {
    return false;
  }
  Transform();
  return true;
}

// Whether the next result is held up by work on a later one.
bool OrderedQueue::CanUnstick() const {
  if (line_.empty()) return false;
  const Parcel& first = line_.front();
  return first.capacity > 1 && first.available() > first.taken;
}

absl::Status OrderedQueue::Wait() {
  absl::Status status;
  const MutexUnlock unlocked(mu_);
  {
    const WaitScope waiting(*options_.node, context_.order);
    bool done = false;
    for (milliseconds slice = kFirstWait; !done && status.ok();
         slice = std::min(2 * slice, kLongestWait)) {
      const bool worked = context_.pool->RunStranded(this);
      {
        MutexLock lock(mu_);
        consumer_waits_ = true;
        if (!worked && !HasResult()) changed_.WaitFor(mu_, slice);
        consumer_waits_ = false;
        done = HasResult() || CanUnstick() || (line_.empty() && workers_ == 0);
      }
      status = cancellation_.Check();
    }
  }
  return status;
}

bool OrderedQueue::Poll(std::chrono::nanoseconds patience) {
  if (cursor_ < limit_ || inline_left_ > 0) return true;
  if (runs_ != nullptr && !runs_->held.empty()) return true;
  started_ = true;
  const auto ready = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    return HasResult() || CanUnstick() ||
           (line_.empty() && policy_.judge().is_inline());
  };
  {
    MutexLock lock(mu_);
    Schedule();
    if (ready() || patience.count() == 0) return ready();
  }
  const model::ForeignTime foreign;
  const WaitScope waiting(*options_.node, context_.order);
  context_.pool->RunStranded(this);
  MutexLock lock(mu_);
  consumer_waits_ = true;
  if (!ready()) changed_.WaitFor(mu_, patience);
  consumer_waits_ = false;
  return ready();
}

absl::Status OrderedQueue::Discard(int64_t count) {
  if (runs_ != nullptr && !runs_->held.empty()) {
    count -= runs_->held.Drop(count);
    position_ = runs_->held.position();
  }
  if (count <= 0) return absl::OkStatus();
  if (!started_) {
    streak_ = 0;
    if (runs_ != nullptr) runs_->reader.Restart();
    HR_RETURN_IF_ERROR(input_->Discard(count));
    position_ = input_->position();
    return absl::OkStatus();
  }
  Element element;
  for (; count > 0 && !cancellation_.cancelled(); --count) {
    const absl::StatusOr<bool> result = GetNext(element);
    if (result.ok() && !*result) break;
  }
  return cancellation_.Check();
}

absl::Status OrderedQueue::Pick(absl::Span<const int64_t> positions,
                                std::vector<Element>& picked) {
  const int width = options_.serial || options_.parallelism == nullptr
                        ? 1
                        : static_cast<int>(std::clamp<int64_t>(
                              options_.parallelism->value(), 1, kPicksAtOnce));
  std::vector<std::unique_ptr<ElementTransform>> transforms;
  while (options_.make_transform && std::ssize(transforms) < width) {
    transforms.push_back(options_.make_transform(context_));
  }
  for (size_t begin = 0; begin < positions.size(); begin += kPicksAtOnce) {
    const auto some = positions.subspan(begin, kPicksAtOnce);
    const size_t first = picked.size();
    HR_RETURN_IF_ERROR(input_->Pick(some, picked));
    position_ = input_->position();
    std::vector<absl::Status> statuses(picked.size() - first);
    std::atomic<size_t> next = 0;
    context_.pool->ParallelFor(
        std::ssize(transforms), width - 1, [&](int64_t t) {
          for (size_t i;
               (i = next++) < statuses.size() && !cancellation_.cancelled();) {
            statuses[i] = transforms[t]->Apply(some[i], picked[first + i]);
          }
        });
    HR_RETURN_IF_ERROR(cancellation_.Check());
    for (const absl::Status& status : statuses) HR_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

IteratorState OrderedQueue::Save() {
  if (!options_.ordered && started_) return UnorderedState();
  if (runs_ != nullptr && !runs_->held.empty()) return runs_->held.Save();
  const auto within = [this](const Parcel& parcel) {
    return parcel.mark.After(position_ - parcel.position);
  };
  if (cursor_ < limit_) return within(*current_);
  MutexLock lock(mu_);
  return line_.empty() ? input_->Save() : within(line_.front());
}

absl::Status OrderedQueue::Restore(const IteratorState& state) {
  HR_RETURN_IF_ERROR(input_->Restore(state));
  position_ = input_->position();
  return absl::OkStatus();
}

}  // namespace headrace
