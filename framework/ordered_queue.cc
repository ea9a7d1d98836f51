#include "headrace/framework/ordered_queue.h"

#include <algorithm>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "headrace/framework/first_use.h"
#include "headrace/framework/model/model.h"
#include "headrace/framework/model/stopwatch.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

using std::chrono::milliseconds;

// How long the consumer waits before it suspects that a reader is stuck, and
// before it looks for cancellation again.
constexpr milliseconds kFirstWait(1);
constexpr milliseconds kLongestWait(32);

// A run may outgrow its charge by this much before the account hears of it.
constexpr int64_t kUnchargedBytes = 256 << 10;

// A restore passes over about this many results for each one that it needs.
constexpr int64_t kDiscardsPerPick = 10;
// It does not need this many in a row unless it needs nearly all.
constexpr int kLongStreak = 2048;
// This many elements are read again before they are transformed.
constexpr size_t kPicksAtOnce = 256;

thread_local bool restoring = false;

int64_t BytesOf(const Element& element) {
  size_t bytes = sizeof(Element);
  for (const Tensor& component : element.components)
    bytes += MemorySize(component);
  return static_cast<int64_t>(bytes);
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
  std::unique_ptr<OrderedQueue> queue(new OrderedQueue(
      context, std::move(options), input->Involves(kBlocking)));
  HR_ASSIGN_OR_RETURN(queue->input_,
                      IteratorBase::Create(std::move(input), queue->context_));
  return queue;
}

OrderedQueue::OrderedQueue(const IteratorContext& context, Options options,
                           bool blocks)
    : cancellation_(context.cancellation),
      context_(context),
      options_(std::move(options)),
      policy_({options_.node, options_.parallelism, options_.buffer_size,
               options_.make_transform != nullptr,
               blocks || options_.transform_blocks, options_.serial,
               options_.legacy_min, options_.slack_period}) {
  context_.cancellation = &cancellation_;
  context_.consumer = options_.node;
  context_.slot = 0;
  ++context_.order;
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

// The consumer's side.

absl::StatusOr<bool> OrderedQueue::Deliver(Element& element) {
  const int64_t position = current_->position + cursor_;
  Entry& entry = current_->entries[cursor_++];
  ++position_;
  if (!entry.status.ok()) return std::exchange(entry.status, absl::OkStatus());
  element = std::move(entry.element);
  if (cursor_ > transformed_ && own_transform_ != nullptr) {
    HR_RETURN_IF_ERROR(own_transform_->Apply(position, element));
  }
  return true;
}

absl::StatusOr<bool> OrderedQueue::FetchNext(Element& element) {
  if (!started_ && restoring && ++streak_ < kLongStreak &&
      (!options_.transform_blocks || options_.parallelism == nullptr ||
       options_.parallelism->value() <= kDiscardsPerPick)) {
    if (options_.make_transform && own_transform_ == nullptr) {
      own_transform_ = options_.make_transform(context_);
    }
    absl::StatusOr<bool> result = Produce(element);
    uncounted_ = 0;
    return result;
  }
  started_ = true;
  {
    MutexLock lock(mu_);
    if (owned_ != nullptr) spare_runs_.push_back(std::move(owned_));
    current_ = nullptr;
    if (policy_.is_inline() && runs_.empty()) return ProduceInline(element);
    policy_.RecordRequest(level(), finished_);
    for (bool impatient = false; cursor_ == limit_;) {
      if (cancellation_.cancelled()) return cancellation_.Check();
      if (Run* run = FinishedRun()) {
        Take(*run);
        continue;
      }
      if (runs_.empty()) {
        if (input_ended_) return false;
        if (policy_.is_inline()) return ProduceInline(element);
        if (!options_.make_transform &&
            (ThreadPool::HoldsPermit() || IsCrowdedOut())) {
          return ReadDirectly(element);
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
  }
  return Deliver(element);
}

// With nothing queued or being read, the next result is the input's own.
absl::StatusOr<bool> OrderedQueue::Produce(Element& element) {
  absl::StatusOr<bool> result = input_->GetNext(element);
  if (result.ok() && !*result) return result;
  ++uncounted_;
  const int64_t position = position_++;
  if (result.ok() && own_transform_ != nullptr) {
    HR_RETURN_IF_ERROR(own_transform_->Apply(position, element));
  }
  return result;
}

// The same, timed on behalf of the untimed calls that follow.
absl::StatusOr<bool> OrderedQueue::ProduceInline(Element& element) {
  const int64_t weight = std::max<int64_t>(1, uncounted_);
  MutexUnlock unlocked(mu_);
  // It is set aside, so that its time can be told from the input's.
  std::unique_ptr<ElementTransform> transform = std::move(own_transform_);
  if (options_.make_transform && transform == nullptr)
    transform = options_.make_transform(context_);
  const model::Stopwatch whole;
  absl::StatusOr<bool> result = Produce(element);
  if (result.ok() && *result && transform != nullptr) {
    const model::Stopwatch own;
    const absl::Status status = transform->Apply(position_ - 1, element);
    options_.node->work().AddTime(own.Elapsed(), weight);
    if (!status.ok()) result = status;
  }
  const model::Times times = whole.Elapsed();
  own_transform_ = std::move(transform);
  if (!options_.is_own_node) options_.node->calls().AddTime(times, weight);
  CountOwnWork();
  unlocked.Relock();
  policy_.RecordInline(whole.start(), times.wall);
  if (policy_.is_inline()) inline_left_ = policy_.inline_interval() - 1;
  return result;
}

absl::StatusOr<bool> OrderedQueue::ReadDirectly(Element& element) {
  reading_ = true;
  MutexUnlock unlocked(mu_);
  const model::ForeignTime foreign;
  absl::StatusOr<bool> result = Produce(element);
  const int64_t nanos = foreign.nanos();
  options_.node->queue().starved.Add(nanos);
  CountOwnWork();
  unlocked.Relock();
  reading_ = false;
  input_ended_ = result.ok() && !*result;
  if (result.ok() && *result) policy_.RecordRun(1, nanos, BytesOf(element));
  Schedule();
  return result;
}

void OrderedQueue::CountOwnWork() {
  options_.node->work().count.Add(std::exchange(uncounted_, 0));
}

OrderedQueue::Run* OrderedQueue::FinishedRun() const {
  if (finished_ == 0) return nullptr;
  for (const std::unique_ptr<Run>& run : runs_) {
    if (run->phase == Phase::kDone) return run.get();
    if (options_.ordered) break;
  }
  return nullptr;
}

bool OrderedQueue::HasResult() const {
  return FinishedRun() != nullptr || (runs_.empty() && input_ended_);
}

void OrderedQueue::Take(Run& run) {
  const auto at = std::ranges::find(runs_, &run, &std::unique_ptr<Run>::get);
  if (owned_ != nullptr) spare_runs_.push_back(std::move(owned_));
  owned_ = std::move(*at);
  runs_.erase(at);
  buffered_ -= run.capacity;
  --finished_;
  if (options_.ordered) --deliverable_;
  policy_.Recharge(run.charged, 0);
  if (options_.slack_period > 0)
    policy_.RecordResidence(run.position, NowNanos() - run.finished_at);
  current_ = &run;
  cursor_ = run.taken;
  limit_ = run.size.load(std::memory_order_relaxed);
  LeaveToConsumer(run.transformed);
  Schedule();
}

// Takes the entries that the first run has so far. If they have only been read,
// the consumer transforms them itself.
bool OrderedQueue::TakeUnfinished() {
  if (!CanUnstick()) return false;
  if (owned_ != nullptr) spare_runs_.push_back(std::move(owned_));
  current_ = runs_.front().get();
  cursor_ = current_->taken;
  limit_ = current_->taken = current_->available();
  LeaveToConsumer(current_->phase == Phase::kReading ? 0 : limit_);
  return true;
}

void OrderedQueue::LeaveToConsumer(int first) {
  transformed_ = first;
  if (first < limit_ && options_.make_transform && own_transform_ == nullptr) {
    own_transform_ = options_.make_transform(context_);
  }
}

// Does a piece of the workers' job, if there is one that cannot keep the
// consumer from a result that is ready. So it reads only the very next result.
bool OrderedQueue::Help() {
  if (!ThreadPool::HoldsPermit()) return false;
  if (runs_.empty()) {
    return policy_.run_size() == 1 && Read(1);
  }
  Run* run = RunToTransform();
  if (run == nullptr) return false;
  if (options_.transform_blocks &&
      (run != runs_.front().get() || run->size - run->taken > 1)) {
    return false;
  }
  Transform(*run);
  return true;
}

// Whether the next result is held up by work on a later one.
bool OrderedQueue::CanUnstick() const {
  if (runs_.empty()) return false;
  const Run& first = *runs_.front();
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
        done = HasResult() || CanUnstick() || (runs_.empty() && workers_ == 0);
      }
      status = cancellation_.Check();
    }
  }
  return status;
}

bool OrderedQueue::Poll(std::chrono::nanoseconds patience) {
  if (cursor_ < limit_ || inline_left_ > 0) return true;
  started_ = true;
  const auto ready = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    return HasResult() || CanUnstick() ||
           (runs_.empty() && policy_.is_inline());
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
  if (!started_) {
    if (count > 0) streak_ = 0;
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
  const auto within = [](const Run& run, int offset) {
    return IteratorState{run.mark.fields, run.mark.skip + offset};
  };
  if (cursor_ < limit_) return within(*current_, cursor_);
  MutexLock lock(mu_);
  return runs_.empty() ? input_->Save()
                       : within(*runs_.front(), runs_.front()->taken);
}

absl::Status OrderedQueue::Restore(const IteratorState& state) {
  HR_RETURN_IF_ERROR(input_->Restore(state));
  position_ = input_->position();
  return absl::OkStatus();
}

// The workers' side.

void OrderedQueue::Work() {
  MutexLock lock(mu_);
  while (!cancellation_.cancelled()) {
    Run* run = RunToTransform();
    bool read = ShouldRead();
    std::atomic<int>* readers = read ? options_.shared_readers : nullptr;
    if (readers != nullptr && readers->fetch_add(1) >= policy_.parallelism()) {
      read = false;
    }
    ++busy_workers_;
    try {
      if (read) {
        read = Read(policy_.run_size());
      } else if (run != nullptr) {
        Transform(*run);
      }
    } catch (const std::bad_alloc&) {
      cancellation_.RanOutOfMemory();
    }
    --busy_workers_;
    if (readers != nullptr) readers->fetch_sub(1);
    if ((!read && run == nullptr) ||
        context_.pool->ShouldYield(context_.order)) {
      break;
    }
  }
  --workers_;
  Schedule();
  if (workers_ == 0) changed_.NotifyAll();
}

// Makes sure that each job that could start now has a worker on its way.
void OrderedQueue::Schedule() {
  if (cancellation_.cancelled()) return;
  const int width = options_.make_transform ? policy_.parallelism() : 0;
  const int jobs = (ShouldRead() ? 1 : 0) +
                   std::clamp<int>(width - transforming_, 0, waiting_.size());
  try {
    for (; workers_ - busy_workers_ < jobs; ++workers_) {
      context_.pool->Schedule(context_.order, this, [this] { Work(); });
    }
  } catch (const std::bad_alloc&) {
    cancellation_.RanOutOfMemory();
  }
}

ReadAhead::Level OrderedQueue::level() const {
  return {std::ssize(runs_), buffered_, static_cast<int>(waiting_.size()),
          FinishedRun() != nullptr};
}

bool OrderedQueue::IsCrowdedOut() const {
  return options_.shared_readers != nullptr &&
         options_.shared_readers->load() >= policy_.parallelism();
}

bool OrderedQueue::ShouldRead() {
  return !reading_ && !input_ended_ && !IsCrowdedOut() &&
         policy_.HasRoom(level(), demanded_);
}

OrderedQueue::Run* OrderedQueue::RunToTransform() const {
  return waiting_.empty() || transforming_ >= policy_.parallelism()
             ? nullptr
             : waiting_.front();
}

bool OrderedQueue::Weigh(Run& run, const Element& element) {
  run.bytes += BytesOf(element);
  if (run.bytes <= run.charged + kUnchargedBytes) return true;
  MutexLock lock(mu_);
  return policy_.Extend(run.charged, run.bytes);
}

void OrderedQueue::Sleep(int64_t nanos) const {
  const model::ForeignTime foreign;
  const BlockingScope blocking;
  while (foreign.nanos() < nanos && !cancellation_.cancelled()) {
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(
        std::chrono::nanoseconds(nanos - foreign.nanos()), kLongestWait));
  }
}

bool OrderedQueue::Read(int capacity) {
  const std::optional<int64_t> charged =
      policy_.Admit(level(), std::exchange(demanded_, false));
  if (!charged) return false;
  if (spare_runs_.empty()) spare_runs_.push_back(std::make_unique<Run>());
  Run& run = *runs_.emplace_back(std::move(spare_runs_.back()));
  spare_runs_.pop_back();
  run.phase = Phase::kReading;
  run.mark = input_->Save();
  run.position = input_->position();
  if (run.entries.size() < capacity) run.entries.resize(capacity);
  run.capacity = capacity;
  run.size.store(0, std::memory_order_relaxed);
  run.taken = 0;
  run.transformed.store(capacity, std::memory_order_relaxed);
  run.bytes = 0;
  run.charged = *charged;
  buffered_ += capacity;
  reading_ = true;
  const int64_t slack = policy_.SlackBefore(run.position);
  Schedule();
  MutexUnlock unlocked(mu_);

  if (slack > 0) Sleep(slack);
  const int64_t start = run.began_at = NowNanos();
  int size = 0;
  bool ended = false;
  for (bool fits = true; fits && size < capacity;) {
    Entry& entry = run.entries[size];
    absl::StatusOr<bool> result = input_->GetNext(entry.element);
    ended = result.ok() ? !*result : cancellation_.cancelled();
    if (ended) break;
    if (result.ok()) {
      compactor_.Keep(absl::MakeSpan(entry.element.components));
      fits = Weigh(run, entry.element);
    } else {
      entry.status = std::move(result).status();
    }
    run.size.store(++size, std::memory_order_release);
  }
  const int64_t nanos = NowNanos() - start;
  run.nanos = static_cast<double>(nanos);
  options_.node->model().history().Add(
      {options_.node->index(), true, size, start, nanos});

  unlocked.Relock();
  reading_ = false;
  input_ended_ = ended;
  run.input_bytes = run.bytes;
  if (options_.make_transform && run.taken < size) {
    run.phase = Phase::kWaiting;
    waiting_.push_back(&run);
  } else {
    Finish(run);
  }
  return true;
}

void OrderedQueue::Transform(Run& run) {
  run.phase = Phase::kTransforming;
  int next = run.taken;
  run.transformed.store(next, std::memory_order_relaxed);
  waiting_.pop_front();
  ++transforming_;
  std::unique_ptr<ElementTransform> transform;
  if (spare_transforms_.empty()) {
    transform = options_.make_transform(context_);
  } else {
    transform = std::move(spare_transforms_.back());
    spare_transforms_.pop_back();
  }
  Schedule();
  MutexUnlock unlocked(mu_);

  const model::Stopwatch stopwatch;
  const int size = run.size.load(std::memory_order_relaxed);
  run.bytes = 0;
  for (bool fits = true; fits && next < size && !cancellation_.cancelled();
       run.transformed.store(++next, std::memory_order_release)) {
    Entry& entry = run.entries[next];
    if (!entry.status.ok()) continue;
    entry.status = transform->Apply(run.position + next, entry.element);
    if (entry.status.ok()) fits = Weigh(run, entry.element);
  }
  const model::Times times = stopwatch.Elapsed();
  run.nanos += static_cast<double>(times.cpu + times.blocked);
  model::Node& node = *options_.node;
  node.work().AddTime(times, 1);
  node.work().count.Add(size);
  node.model().history().Add(
      {node.index(), false, size, stopwatch.start(), times.wall});
  node.model().MaybeTune(stopwatch.start() + times.wall);

  unlocked.Relock();
  --transforming_;
  spare_transforms_.push_back(std::move(transform));
  Finish(run);
}

void OrderedQueue::Finish(Run& run) {
  const int size = run.size.load(std::memory_order_relaxed);
  if (run.phase == Phase::kReading) options_.node->work().count.Add(size);
  run.phase = Phase::kDone;
  ++finished_;
  run.finished_at = NowNanos();
  RecordDeliverable(run);
  if (consumer_waits_ && HasResult()) changed_.NotifyAll();
  if (run.taken == size) return;
  const int done = std::min(size, run.transformed.load());
  policy_.Recharge(run.charged,
                   run.bytes + (done < size ? run.input_bytes : 0));
  const double bytes =
      std::max<double>({1.0 * run.input_bytes / size,
                        1.0 * run.bytes / std::max(1, done), sizeof(Element)});
  policy_.RecordRun(size, run.nanos, bytes);
}

// Records the runs for which the consumer need no longer wait.
void OrderedQueue::RecordDeliverable(const Run& finished) {
  const auto record = [&](const Run& run) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    policy_.RecordPending(run.charged, finished.finished_at - run.began_at);
  };
  if (!options_.ordered) return record(finished);
  while (deliverable_ < runs_.size() &&
         runs_[deliverable_]->phase == Phase::kDone) {
    record(*runs_[deliverable_++]);
  }
}

RestoreScope::RestoreScope() : outer_(std::exchange(restoring, true)) {}
RestoreScope::~RestoreScope() { restoring = outer_; }
bool RestoreScope::IsActive() { return restoring; }

IteratorState UnorderedState() {
  return OnFirstUse([] {
    return IteratorState{std::make_shared<
        IteratorState::Fields>(IteratorState::Fields{
        .refusal = FailedPrecondition(
            "a stage with deterministic=False cannot be resumed exactly")})};
  });
}

}  // namespace headrace
