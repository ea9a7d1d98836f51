#include "headrace/framework/platform/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <limits>
#include <memory>
#include <new>
#include <utility>

#include "absl/log/absl_log.h"
#include "headrace/framework/platform/resource_limits.h"

namespace headrace {
namespace {

constexpr auto kIdleThreadLifetime = std::chrono::seconds(2);
// The limits on nesting count on this, whatever `ulimit -s` says.
constexpr size_t kStackBytes = size_t{8} << 20;
// The longest that a fork waits for tasks.
constexpr int64_t kPauseNanos = 500'000'000;
// How long the system is left alone after it has refused a thread.
constexpr int64_t kRetryNanos = 20'000'000;
// A permit that is held for less than this is not worth a hand-over.
constexpr int64_t kBriefNanos = 50'000;

constexpr int64_t kAtOnce = std::numeric_limits<int64_t>::min();
constexpr int64_t kNothingUrgent = std::numeric_limits<int64_t>::max();

int64_t DueTime(int order) { return NowNanos() + int64_t{1'000'000} * order; }

thread_local ThreadPool* permit_source = nullptr;
thread_local int blocking_depth = 0;
thread_local int64_t permit_taken_at = 0;
thread_local bool runs_stranded = false;

std::atomic<ThreadPool*> shared_pool{nullptr};
thread_local ThreadPool* paused_for_fork = nullptr;

std::atomic<int> fork_count{0};

}  // namespace

// Not on first use, since registering waits for a fork that has begun.
const int ThreadPool::kWatchesForks =
    pthread_atfork(&PauseForFork, &ResumeAfterFork, [] {
      ++fork_count;
      // The parent's threads do not exist here, so its pool is abandoned.
      shared_pool.store(nullptr);
      permit_source = nullptr;
    });

void ThreadPool::PauseForFork() {
  paused_for_fork = shared_pool.load();
  if (paused_for_fork != nullptr) paused_for_fork->Pause();
}

void ThreadPool::ResumeAfterFork() {
  if (paused_for_fork != nullptr) paused_for_fork->Resume();
}

ThreadPool& ThreadPool::Shared() {
  ThreadPool* pool = shared_pool.load(std::memory_order_acquire);
  if (pool != nullptr) return *pool;
  auto created = std::make_unique<ThreadPool>(AvailableCpus());
  return shared_pool.compare_exchange_strong(pool, created.get())
             ? *created.release()
             : *pool;
}

ThreadPool::ThreadPool(int permits, ThreadPool* parent)
    : permits_(permits),
      parent_(parent),
      most_urgent_(kNothingUrgent),
      free_permits_(permits) {}

ThreadPool::~ThreadPool() {
  MutexLock lock(mu_);
  stopping_ = true;
  for (Waiter* waiter : idle_) waiter->wake.NotifyOne();
  while (threads_ > 0) all_stopped_.Wait(mu_);
}

void ThreadPool::Schedule(int order, const void* owner,
                          absl::AnyInvocable<void()> task) {
  MutexLock lock(mu_);
  tasks_.emplace(DueTime(order), Task{owner, std::move(task)});
  Dispatch();
}

int ThreadPool::Revoke(const void* owner) {
  MutexLock lock(mu_);
  const size_t revoked = std::erase_if(
      tasks_, [&](const auto& task) { return task.second.owner == owner; });
  Dispatch();
  return static_cast<int>(revoked);
}

bool ThreadPool::RunStranded(const void* owner) {
  if (!has_stranded_.load(std::memory_order_relaxed)) return false;
  absl::AnyInvocable<void()> run;
  {
    MutexLock lock(mu_);
    Dispatch();
    const auto task = std::ranges::find(
        tasks_, owner, [](const auto& each) { return each.second.owner; });
    if (!has_stranded_ || task == tasks_.end()) return false;
    run = std::move(tasks_.extract(task).mapped().run);
    Dispatch();
  }
  const bool outer = std::exchange(runs_stranded, true);
  run();
  runs_stranded = outer;
  return true;
}

bool ThreadPool::ShouldYield(int order) const {
  if (runs_stranded) return true;
  const int64_t due = most_urgent_.load(std::memory_order_relaxed);
  return (due != kNothingUrgent && due < DueTime(order)) ||
         (parent_ != nullptr && parent_->ShouldYield(order));
}

void ThreadPool::ParallelFor(int64_t count, int helpers,
                             absl::FunctionRef<void(int64_t)> body) {
  std::atomic<int64_t> next{0};
  std::atomic<bool> out_of_memory{false};
  const auto work = [&] {
    try {
      for (int64_t i; (i = next.fetch_add(1)) < count;) body(i);
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  };
  Mutex mu;
  CondVar finished;
  int done = 0;
  int scheduled = 0;
  try {
    for (; scheduled < std::min<int64_t>(helpers, count - 1); ++scheduled) {
      Schedule(0, &next, [&] {
        work();
        MutexLock lock(mu);
        ++done;
        finished.NotifyOne();
      });
    }
  } catch (const std::bad_alloc&) {
    out_of_memory = true;
  }
  work();
  if (scheduled > 0 && (scheduled -= Revoke(&next)) > 0) {
    // A helper may have started and yet be waiting for its parent's permit.
    const BlockingScope blocking;
    MutexLock lock(mu);
    while (done < scheduled) finished.Wait(mu);
  }
  if (out_of_memory) throw std::bad_alloc();
}

bool ThreadPool::HoldsPermit() { return permit_source != nullptr; }

void ThreadPool::Dispatch() {
  if (pauses_ > 0) {
    most_urgent_.store(kAtOnce, std::memory_order_relaxed);
    all_paused_.NotifyAll();
    return;
  }
  bool has_stranded = false;
  while (free_permits_ > 0) {
    Waiter* waiter = nullptr;
    if (resuming_ != nullptr) {
      waiter = std::exchange(resuming_, resuming_->next);
    } else if (static_cast<int>(tasks_.size()) <= starting_) {
      break;
    } else {
      ++starting_;
      if (!idle_.empty()) {
        waiter = idle_.back();
        idle_.pop_back();
      }
    }
    --free_permits_;
    if (waiter != nullptr) {
      waiter->granted = true;
      waiter->wake.NotifyOne();
    } else if (StartThread()) {
      ++threads_;
    } else {
      // The task stays queued for the threads that there are.
      --starting_;
      ++free_permits_;
      has_stranded = true;
      break;
    }
  }
  has_stranded_.store(has_stranded, std::memory_order_relaxed);
  int64_t due = kNothingUrgent;
  if (static_cast<int>(tasks_.size()) > starting_) due = tasks_.begin()->first;
  if (resuming_ != nullptr) due = std::min(due, resuming_->since);
  most_urgent_.store(due, std::memory_order_relaxed);
}

bool ThreadPool::StartThread() try {
  if (refused_at_ != 0 && NowNanos() - refused_at_ < kRetryNanos) return false;
  if (idle_.capacity() <= threads_) idle_.reserve(2 * threads_ + 1);
  const auto run = [](void* pool) -> void* {
    static_cast<ThreadPool*>(pool)->Work();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, run, this);
  pthread_attr_destroy(&attributes);
  if (error == 0) return true;
  refused_at_ = NowNanos();
  ABSL_LOG_EVERY_N_SEC(WARNING, 60)
      << "The system refuses another thread, so stages run narrower.";
  return false;
} catch (const std::bad_alloc&) {
  return false;
}

void ThreadPool::Pause() {
  const int64_t deadline = NowNanos() + kPauseNanos;
  const int own = HoldsPermit() ? 1 : 0;
  MutexLock lock(mu_);
  ++pauses_;
  Dispatch();
  while (free_permits_ + own < permits_ && NowNanos() < deadline) {
    all_paused_.WaitFor(mu_, std::chrono::nanoseconds(deadline - NowNanos()));
  }
}

void ThreadPool::Resume() {
  MutexLock lock(mu_);
  --pauses_;
  Dispatch();
}

// Begins with a permit, counted in `starting_`.
void ThreadPool::Work() {
  pthread_setname_np(pthread_self(), "headrace");
  // A loaded library's thread-local storage is allocated on first use, and the
  // process ends if that fails. The runtime's is needed to throw bad_alloc.
  [[maybe_unused]] const volatile int touched =
      std::uncaught_exceptions() + blocking_depth;
  Waiter self;
  MutexLock lock(mu_);
  do {
    --starting_;
    while (!tasks_.empty() && resuming_ == nullptr && pauses_ == 0 &&
           free_permits_ >= 0) {
      auto task = tasks_.extract(tasks_.begin());
      Dispatch();
      mu_.Unlock();
      if (parent_ != nullptr) parent_->AcquirePermit();
      permit_source = this;
      permit_taken_at = NowNanos();
      task.mapped().run();
      task = {};
      permit_source = nullptr;
      if (parent_ != nullptr) parent_->ReleasePermit();
      mu_.Lock();
    }
    self.granted = false;
    idle_.push_back(&self);
    ++free_permits_;
    Dispatch();
    while (!self.granted && !stopping_ &&
           self.wake.WaitFor(mu_, kIdleThreadLifetime)) {
    }
  } while (self.granted);
  std::erase(idle_, &self);
  if (--threads_ == 0) all_stopped_.NotifyAll();
}

void ThreadPool::ReleasePermit() {
  if (parent_ != nullptr) parent_->ReleasePermit();
  MutexLock lock(mu_);
  ++free_permits_;
  Dispatch();
}

bool ThreadPool::Overdraw() {
  MutexLock lock(mu_);
  if (parent_ != nullptr || pauses_ > 0 || free_permits_ <= -permits_)
    return false;
  --free_permits_;
  return true;
}

void ThreadPool::AcquirePermit() {
  Waiter self;
  self.since = NowNanos();
  {
    MutexLock lock(mu_);
    Waiter** end = &resuming_;
    while (*end != nullptr) end = &(*end)->next;
    *end = &self;
    Dispatch();
    while (!self.granted) self.wake.Wait(mu_);
  }
  if (parent_ != nullptr) parent_->AcquirePermit();
}

BlockingScope::BlockingScope(Resumption resumption)
    : pool_(std::exchange(permit_source, nullptr)), start_(NowNanos()) {
  ++blocking_depth;
  resumes_at_once_ =
      resumption == kAtOnceIfBrief && start_ - permit_taken_at < kBriefNanos;
  if (pool_ != nullptr) pool_->ReleasePermit();
}

BlockingScope::~BlockingScope() {
  if (--blocking_depth > 0) return;
  ThreadTimes& times = ThreadTimes::Current();
  const int64_t end = NowNanos();
  times.blocked_nanos += end - start_;
  if (pool_ == nullptr) return;
  if (!resumes_at_once_ || !pool_->Overdraw()) pool_->AcquirePermit();
  permit_source = pool_;
  permit_taken_at = NowNanos();
  times.foreign_nanos += permit_taken_at - end;
}

int ForkCount() { return fork_count.load(std::memory_order_relaxed); }

int64_t NowNanos() {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

ThreadTimes& ThreadTimes::Current() {
  static thread_local ThreadTimes times;
  return times;
}

}  // namespace headrace
