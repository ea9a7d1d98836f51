// The workers' side of the queue.

#include <algorithm>
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "headrace/framework/model/model.h"
#include "headrace/framework/model/stopwatch.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {
namespace {

// How long a worker sleeps before it looks for cancellation again.
constexpr std::chrono::milliseconds kLongestSleep(32);

// Single elements are handled one by one, and runs are not.
constexpr int kMaxEntries = 256;
constexpr int kMaxRunResults = 1 << 16;

// A parcel may outgrow its charge by this much before the account hears of it.
constexpr int64_t kUnchargedBytes = 256 << 10;

}  // namespace

int64_t OrderedQueue::BytesOf(const Element& element) {
  size_t bytes = sizeof(Element);
  for (const Tensor& part : element.components) bytes += MemorySize(part);
  return static_cast<int64_t>(bytes);
}

void OrderedQueue::Work() {
  MutexLock lock(mu_);
  while (!cancellation_.cancelled()) {
    const bool has_parcel = ParcelToTransform() != nullptr;
    bool read = ShouldRead();
    std::atomic<int>* readers = read ? options_.shared_readers : nullptr;
    if (readers != nullptr && readers->fetch_add(1) >= policy_.parallelism()) {
      read = false;
    }
    ++busy_workers_;
    try {
      if (read) {
        read = Read();
      } else if (has_parcel) {
        Transform();
      }
    } catch (const std::bad_alloc&) {
      cancellation_.RanOutOfMemory();
    }
    --busy_workers_;
    if (readers != nullptr) readers->fetch_sub(1);
    if ((!read && !has_parcel) || context_.pool->ShouldYield(context_.order)) {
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
  const int jobs =
      (ShouldRead() ? 1 : 0) +
      std::clamp(width - line_.transforming(), 0, line_.level().waiting);
  try {
    for (; workers_ - busy_workers_ < jobs; ++workers_) {
      context_.pool->Schedule(context_.order, this, [this] { Work(); });
    }
  } catch (const std::bad_alloc&) {
    cancellation_.RanOutOfMemory();
  }
}

bool OrderedQueue::IsCrowdedOut() const {
  return options_.shared_readers != nullptr &&
         options_.shared_readers->load() >= policy_.parallelism();
}

bool OrderedQueue::ShouldRead() {
  return !reading_ && !input_ended_ && !IsCrowdedOut() &&
         policy_.HasRoom(line_.level(), demanded_);
}

Parcel* OrderedQueue::ParcelToTransform() const {
  return line_.transforming() < policy_.parallelism() ? line_.waiting()
                                                      : nullptr;
}

int OrderedQueue::max_parcel_size() const {
  return runs_ != nullptr ? kMaxRunResults : kMaxEntries;
}

bool OrderedQueue::Weigh(Parcel& parcel, const Parcel::Entry& entry) {
  if (!entry.status.ok()) return true;
  parcel.bytes += entry.run ? BytesOf(*entry.run) : BytesOf(entry.element);
  if (parcel.bytes <= parcel.charged + kUnchargedBytes) return true;
  MutexLock lock(mu_);
  policy_.memory().Recharge(parcel.charged, parcel.bytes);
  return policy_.memory().MayGrow();
}

void OrderedQueue::Sleep(int64_t nanos) const {
  const model::ForeignTime foreign;
  const BlockingScope blocking;
  while (foreign.nanos() < nanos && !cancellation_.cancelled()) {
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(
        std::chrono::nanoseconds(nanos - foreign.nanos()), kLongestSleep));
  }
}

int64_t OrderedQueue::RunLength(int64_t wanted) const {
  if (runs_->transform == nullptr) return wanted;
  const int64_t length = runs_->transform->RunLength(input_->position());
  return may_read_ahead_ && !RestoreScope::IsExact() ? length
                                                     : std::min(length, wanted);
}

inline bool OrderedQueue::ReadEntry(Parcel& parcel, Parcel::Entry& entry) {
  if (runs_ != nullptr) {
    if (entry.run == nullptr) entry.run = std::make_unique<Backlog>();
    const int64_t length = RunLength(parcel.capacity - parcel.results);
    if (!runs_->reader.Read(*input_, length, *entry.run) ||
        cancellation_.cancelled()) {
      return false;
    }
    parcel.results += static_cast<int>(entry.run->span());
    return true;
  }
  absl::StatusOr<bool> result = input_->GetNext(entry.element);
  if (result.ok() ? !*result : cancellation_.cancelled()) return false;
  if (result.ok()) {
    compactor_.Keep(absl::MakeSpan(entry.element.components));
  } else {
    entry.status = std::move(result).status();
  }
  ++parcel.results;
  return true;
}

bool OrderedQueue::Read() {
  const std::optional<int64_t> charged =
      policy_.Admit(line_.level(), std::exchange(demanded_, false));
  if (!charged) return false;
  const int capacity = policy_.parcel_size();
  const int entries = std::min(capacity, kMaxEntries);
  Parcel& parcel = line_.Open(capacity, entries);
  parcel.mark = input_->Save();
  parcel.position = input_->position();
  parcel.charged = *charged;
  reading_ = true;
  const int64_t delay = slack_.DelayBefore(parcel.position);
  Schedule();
  MutexUnlock unlocked(mu_);

  if (delay > 0) Sleep(delay);
  const int64_t start = parcel.began_at = NowNanos();
  int size = 0;
  bool ended = false;
  for (bool fits = true; fits && size < entries && parcel.results < capacity;) {
    Parcel::Entry& entry = parcel.entries[size];
    ended = !ReadEntry(parcel, entry);
    if (ended) break;
    fits = Weigh(parcel, entry);
    parcel.size.store(++size, std::memory_order_release);
  }
  const int64_t nanos = NowNanos() - start;
  parcel.nanos = static_cast<double>(nanos);
  options_.node->model().history().Add(
      {options_.node->index(), true, parcel.results, start, nanos});

  unlocked.Relock();
  reading_ = false;
  input_ended_ = ended;
  parcel.input_bytes = parcel.bytes;
  if (own_transform_ != nullptr && parcel.taken < size) {
    line_.Await(parcel);
  } else {
    options_.node->work().count.Add(parcel.results);
    Finish(parcel);
  }
  return true;
}

void OrderedQueue::Transform() {
  Parcel& parcel = line_.BeginTransform();
  int next = parcel.taken;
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
  const int size = parcel.size.load(std::memory_order_relaxed);
  parcel.bytes = 0;
  for (bool fits = true; fits && next < size && !cancellation_.cancelled();
       parcel.transformed.store(++next, std::memory_order_release)) {
    Parcel::Entry& entry = parcel.entries[next];
    if (runs_ != nullptr) {
      static_cast<RunTransform&>(*transform).ApplyToRun(*entry.run);
    } else if (entry.status.ok()) {
      entry.status = transform->Apply(parcel.position + next, entry.element);
    }
    fits = Weigh(parcel, entry);
  }
  const model::Times times = stopwatch.Elapsed();
  parcel.nanos += static_cast<double>(times.cpu + times.blocked);
  model::Node& node = *options_.node;
  node.work().AddTime(times, 1);
  node.work().count.Add(parcel.results);
  node.model().history().Add(
      {node.index(), false, parcel.results, stopwatch.start(), times.wall});
  node.model().MaybeTune(stopwatch.start() + times.wall);

  unlocked.Relock();
  spare_transforms_.push_back(std::move(transform));
  Finish(parcel);
}

void OrderedQueue::Finish(Parcel& parcel) {
  parcel.finished_at = NowNanos();
  line_.Finish(parcel, [&](const Parcel& ready) ABSL_EXCLUSIVE_LOCKS_REQUIRED(
                           mu_) {
    policy_.RecordPending(ready.charged, parcel.finished_at - ready.began_at);
  });
  if (consumer_waits_ && HasResult()) changed_.NotifyAll();
  const int size = parcel.size.load(std::memory_order_relaxed);
  if (parcel.taken == size) return;
  const int done = std::clamp(parcel.transformed.load(), 1, size);
  policy_.memory().Recharge(
      parcel.charged, parcel.bytes + (done < size ? parcel.input_bytes : 0));
  const double bytes =
      std::max<double>(parcel.input_bytes, 1.0 * parcel.bytes * size / done);
  policy_.RecordParcel(parcel.results, parcel.nanos,
                       std::max(1.0, bytes / parcel.results),
                       max_parcel_size());
}

}  // namespace headrace
