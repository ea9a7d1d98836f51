#include "headrace/framework/ordered_queue.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "headrace/framework/model/model.h"
#include "headrace/framework/model/stopwatch.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/thread_pool.h"

namespace headrace {
namespace {

using std::chrono::milliseconds;

// About what it costs to wake another thread and have it deliver something.
constexpr double kHandOverNanos = 10'000;

// A run is long enough to make that small, and short enough to stay in a cache.
constexpr double kRunNanos = 25 * kHandOverNanos;
constexpr double kMaxRunBytes = 1 << 20;
constexpr int kMaxRunSize = 256;

// Past this, a queue that sizes itself holds only what keeps its workers busy.
constexpr double kMaxSpareBytes = 16 << 20;

// How long the consumer waits before it suspects that a reader is stuck, and
// before it looks for cancellation again.
constexpr milliseconds kFirstWait(1);
constexpr milliseconds kLongestWait(32);

void Blend(double& average, double sample) {
  average = average == 0 ? sample : 0.75 * average + 0.25 * sample;
}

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
      input_blocks_(blocks) {
  context_.cancellation = &cancellation_;
  context_.consumer = options_.node;
  context_.slot = 0;
  ++context_.order;
  options_.node->SetQueue(options_.shared_readers != nullptr
                              ? model::Kind::kAsyncInterleave
                              : model::Kind::kAsync,
                          options_.parallelism, options_.buffer_size);
}

OrderedQueue::~OrderedQueue() {
  cancellation_.Cancel();
  if (!started_) return;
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
  if (owned_ == nullptr && own_transform_ != nullptr) {
    HR_RETURN_IF_ERROR(own_transform_->Apply(position, element));
  }
  return true;
}

absl::StatusOr<bool> OrderedQueue::FetchNext(Element& element) {
  started_ = true;
  {
    MutexLock lock(mu_);
    if (owned_ != nullptr) spare_runs_.push_back(std::move(owned_));
    current_ = nullptr;
    for (bool impatient = false; cursor_ == limit_;) {
      if (cancellation_.cancelled()) return cancellation_.Check();
      if (Run* run = FinishedRun()) {
        Take(*run);
        continue;
      }
      if (runs_.empty()) {
        if (input_ended_) return false;
        const bool crowded_out =
            options_.shared_readers != nullptr &&
            options_.shared_readers->load() >= parallelism();
        if (!options_.make_transform && (ThreadPool::HoldsPermit() ||
                                         crowded_out || TooCheapToHandOver())) {
          return ReadDirectly(element);
        }
      }
      const model::ForeignTime foreign;
      if (Help() || (impatient && TakeUnfinished())) continue;
      Schedule();
      HR_RETURN_IF_ERROR(Wait());
      impatient = true;
    }
  }
  return Deliver(element);
}

// With nothing queued or being read, the next result is the input's own.
absl::StatusOr<bool> OrderedQueue::ReadDirectly(Element& element) {
  const bool timed = position_ % 16 == 0 || !TooCheapToHandOver();
  reading_ = true;
  mu_.Unlock();
  std::optional<model::ForeignTime> foreign;
  if (timed) foreign.emplace();
  absl::StatusOr<bool> result = input_->GetNext(element);
  mu_.Lock();
  reading_ = false;
  if (result.ok() && !*result) {
    input_ended_ = true;
  } else {
    ++position_;
    if (foreign) Blend(nanos_, foreign->nanos());
    Schedule();
  }
  return result;
}

OrderedQueue::Run* OrderedQueue::FinishedRun() const {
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
  current_ = &run;
  cursor_ = run.taken;
  limit_ = run.size.load(std::memory_order_relaxed);
  Schedule();
}

// Takes the entries that the first run has so far, to transform them itself.
bool OrderedQueue::TakeUnfinished() {
  if (!CanUnstick()) return false;
  if (owned_ != nullptr) spare_runs_.push_back(std::move(owned_));
  current_ = runs_.front().get();
  cursor_ = current_->taken;
  limit_ = current_->taken = current_->size.load(std::memory_order_acquire);
  if (options_.make_transform && own_transform_ == nullptr) {
    own_transform_ = options_.make_transform(context_);
  }
  return true;
}

// Does a piece of the workers' job, if there is one that cannot keep the
// consumer from a result that is ready. So it reads only the very next result.
bool OrderedQueue::Help() {
  if (!ThreadPool::HoldsPermit()) return false;
  if (runs_.empty()) {
    if (run_size_ > 1) return false;
    Read(1);
    return true;
  }
  Run* run = RunToTransform();
  if (run == nullptr ||
      (options_.transform_blocks && run != runs_.front().get())) {
    return false;
  }
  Transform(*run);
  return true;
}

// Whether the next result is held up by a read of a later one.
bool OrderedQueue::CanUnstick() const {
  if (runs_.empty()) return false;
  const Run& first = *runs_.front();
  return first.phase == Phase::kReading && first.capacity > 1 &&
         first.size.load(std::memory_order_acquire) > first.taken;
}

absl::Status OrderedQueue::Wait() {
  absl::Status status;
  mu_.Unlock();
  {
    const BlockingScope blocking;
    bool done = false;
    for (milliseconds slice = kFirstWait; !done && status.ok();
         slice = std::min(2 * slice, kLongestWait)) {
      {
        MutexLock lock(mu_);
        consumer_waits_ = true;
        if (!HasResult()) changed_.WaitFor(mu_, slice);
        consumer_waits_ = false;
        done = HasResult() || CanUnstick() || (runs_.empty() && workers_ == 0);
      }
      status = cancellation_.Check();
    }
  }
  mu_.Lock();
  return status;
}

bool OrderedQueue::Poll(std::chrono::nanoseconds patience) {
  if (cursor_ < limit_) return true;
  started_ = true;
  const auto ready = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    return HasResult() || CanUnstick() || TooCheapToHandOver();
  };
  {
    MutexLock lock(mu_);
    Schedule();
    if (ready() || patience.count() == 0) return ready();
  }
  const model::ForeignTime foreign;
  const BlockingScope blocking;
  MutexLock lock(mu_);
  consumer_waits_ = true;
  if (!ready()) changed_.WaitFor(mu_, patience);
  consumer_waits_ = false;
  return ready();
}

absl::Status OrderedQueue::Discard(int64_t count) {
  if (!started_) {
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
    if (readers != nullptr && readers->fetch_add(1) >= parallelism())
      read = false;
    ++busy_workers_;
    if (read) {
      Read(run_size_);
    } else if (run != nullptr) {
      Transform(*run);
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
  const int width = options_.make_transform ? parallelism() : 0;
  const int jobs = (ShouldRead() ? 1 : 0) +
                   std::clamp(width - transforming_, 0, waiting_runs_);
  for (; workers_ - busy_workers_ < jobs; ++workers_) {
    context_.pool->Schedule(context_.order, this, [this] { Work(); });
  }
}

bool OrderedQueue::ShouldRead() const {
  if (reading_ || input_ended_ || TooCheapToHandOver()) return false;
  if (options_.shared_readers != nullptr &&
      options_.shared_readers->load() >= parallelism()) {
    return false;
  }
  const auto runs = static_cast<int64_t>(runs_.size());
  if (const int64_t limit = element_limit(); limit > 0) {
    // The consumer may still hold all but one element of the run it took last.
    return runs == 0 || buffered_ + 2 * run_size_ - 1 <= limit;
  }
  if (options_.buffer_size != nullptr) {
    return runs < options_.buffer_size->value();
  }
  // Spare runs let the others go on while one is slow, and give a consumer that
  // helps something to take.
  const int width = options_.make_transform ? parallelism() : 1;
  if (waiting_runs_ >= 2 * width) return false;
  return runs < width ||
         (runs < 4 * width && buffered_ * bytes_ < kMaxSpareBytes);
}

OrderedQueue::Run* OrderedQueue::RunToTransform() const {
  if (waiting_runs_ == 0 || transforming_ >= parallelism()) return nullptr;
  return std::ranges::find(runs_, Phase::kWaiting, &Run::phase)->get();
}

void OrderedQueue::Read(int capacity) {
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
  buffered_ += capacity;
  reading_ = true;
  Schedule();
  mu_.Unlock();

  const int64_t start = NowNanos();
  int size = 0;
  while (size < capacity) {
    Entry& entry = run.entries[size];
    absl::StatusOr<bool> result = input_->GetNext(entry.element);
    if (!result.ok()) {
      if (cancellation_.cancelled()) break;
      entry.status = std::move(result).status();
    } else if (!*result) {
      break;
    }
    run.size.store(++size, std::memory_order_release);
  }
  run.nanos = static_cast<double>(NowNanos() - start);

  mu_.Lock();
  reading_ = false;
  input_ended_ = size < capacity;
  if (options_.make_transform && run.taken < size) {
    run.phase = Phase::kWaiting;
    ++waiting_runs_;
  } else {
    Finish(run);
  }
}

void OrderedQueue::Transform(Run& run) {
  run.phase = Phase::kTransforming;
  --waiting_runs_;
  ++transforming_;
  std::unique_ptr<ElementTransform> transform;
  if (spare_transforms_.empty()) {
    transform = options_.make_transform(context_);
  } else {
    transform = std::move(spare_transforms_.back());
    spare_transforms_.pop_back();
  }
  Schedule();
  mu_.Unlock();

  const model::Stopwatch stopwatch;
  const int size = run.size.load(std::memory_order_relaxed);
  for (int i = run.taken; i < size && !cancellation_.cancelled(); ++i) {
    Entry& entry = run.entries[i];
    if (entry.status.ok()) {
      entry.status = transform->Apply(run.position + i, entry.element);
    }
  }
  const model::Times times = stopwatch.Elapsed();
  options_.node->work().AddTime(times, 1);
  options_.node->work().AddCount(size - run.taken);
  run.nanos += static_cast<double>(times.cpu + times.blocked);

  mu_.Lock();
  --transforming_;
  spare_transforms_.push_back(std::move(transform));
  Finish(run);
}

void OrderedQueue::Finish(Run& run) {
  run.phase = Phase::kDone;
  if (consumer_waits_ && HasResult()) changed_.NotifyAll();

  const int size = run.size.load(std::memory_order_relaxed);
  if (run.taken == size) return;
  // One element stands for its run.
  size_t bytes = sizeof(Entry);
  for (const Tensor& component : run.entries[size - 1].element.components) {
    bytes += MemorySize(component);
  }
  Blend(bytes_, static_cast<double>(bytes));
  Blend(nanos_, run.nanos / size);
  double most = std::min({kRunNanos / nanos_, kMaxRunBytes / bytes_,
                          2.0 * run_size_, double{kMaxRunSize}});
  if (const int64_t limit = element_limit(); limit > 0) {
    most = std::min(most, static_cast<double>(limit) / 3);
  }
  // The consumer may take a longer run's first part while a worker has the
  // rest.
  run_size_ = options_.serial ? 1 : std::max(1, static_cast<int>(most));
  options_.node->RecordRun(run_size_, bytes_);
  options_.node->model().MaybeTune();
}

int OrderedQueue::parallelism() const {
  // No machine runs more threads than this to any purpose.
  constexpr int64_t kMost = 4096;
  return options_.parallelism == nullptr
             ? 1
             : static_cast<int>(std::min(options_.parallelism->value(), kMost));
}

int64_t OrderedQueue::element_limit() const {
  const model::Parameter* size = options_.buffer_size;
  return size != nullptr && !size->tunable() ? size->value() : 0;
}

// Whether filling the whole of a small buffer takes less than a hand-over.
bool OrderedQueue::TooCheapToHandOver() const {
  const auto limit = static_cast<double>(element_limit());
  return limit > 0 && nanos_ > 0 && nanos_ * limit < kHandOverNanos &&
         !input_blocks_ && !options_.make_transform;
}

IteratorState UnorderedState() {
  static const auto* const state = new IteratorState{
      std::make_shared<IteratorState::Fields>(IteratorState::Fields{
          .refusal = FailedPrecondition(
              "a stage with deterministic=False cannot be resumed exactly")})};
  return *state;
}

}  // namespace headrace
