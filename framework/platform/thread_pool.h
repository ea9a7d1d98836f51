#ifndef HEADRACE_FRAMEWORK_PLATFORM_THREAD_POOL_H_
#define HEADRACE_FRAMEWORK_PLATFORM_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "headrace/framework/mutex.h"

namespace headrace {

// Runs tasks, no more at once than it has permits. A task that waits gives its
// permit up (see BlockingScope) and the pool starts another thread if need be,
// so tasks that wait for each other cannot deadlock, even with one permit.
// Thread-safe.
class ThreadPool {
 public:
  // The pool that all pipelines share, with a permit for each CPU that the
  // process may use. A forked child gets a new one. So that the child inherits
  // no lock that a task holds, fork() waits a moment for the tasks to pause.
  static ThreadPool& Shared();

  // With a `parent`, each task needs a permit of that pool too, so this one is
  // a cap on a share of it.
  explicit ThreadPool(int permits, ThreadPool* parent = nullptr);
  // Waits for running tasks. None may be queued, and none may be added.
  ~ThreadPool();

  int permits() const { return permits_; }

  // Queues a task. One of lower `order` goes first, unless the other has waited
  // a millisecond for each step of the difference; so none starves.
  void Schedule(int order, const void* owner, absl::AnyInvocable<void()> task);

  // Removes the tasks of `owner` that have not started, and counts them.
  int Revoke(const void* owner);

  // If the system has refused the thread for a task of `owner`, runs that here
  // and returns true. Call it before each wait for such a task, within a
  // BlockingScope. ShouldYield tells the task to be brief.
  bool RunStranded(const void* owner);

  // Calls `body` for each index below `count`: on this thread, and on up to
  // `helpers` others if permits come free in time. If a call throws
  // std::bad_alloc, so does this.
  void ParallelFor(int64_t count, int helpers,
                   absl::FunctionRef<void(int64_t)> body);

  // Whether something waits for a permit that would go before a task of this
  // order scheduled now. A long task should then make way. Takes no lock.
  bool ShouldYield(int order) const;

  // Whether the calling thread runs a task and holds its permit.
  static bool HoldsPermit();

 private:
  friend class BlockingScope;

  struct Task {
    const void* owner;
    absl::AnyInvocable<void()> run;
  };
  // A thread that is parked until somebody hands it a permit.
  struct Waiter {
    CondVar wake;
    bool granted = false;
    int64_t since = 0;
    Waiter* next = nullptr;
  };

  static void PauseForFork();
  static void ResumeAfterFork();
  [[maybe_unused]] static const int kWatchesForks;

  bool StartThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Work();
  // Takes the permits back, as far as that can be done soon.
  void Pause();
  void Resume();
  void ReleasePermit();
  void AcquirePermit();
  // Takes one at once, even if none is free. Returns false, having done
  // nothing, if this pool is a cap or is paused.
  bool Overdraw();
  // Hands free permits to resuming threads, then to threads for queued tasks.
  void Dispatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const int permits_;
  ThreadPool* const parent_;
  std::atomic<int64_t> most_urgent_;
  std::atomic<bool> has_stranded_{false};

  Mutex mu_;
  int free_permits_ ABSL_GUARDED_BY(mu_);
  // By when they are due.
  std::multimap<int64_t, Task> tasks_ ABSL_GUARDED_BY(mu_);
  // Threads that have a permit and are on their way to a queued task.
  int starting_ ABSL_GUARDED_BY(mu_) = 0;
  // A list through `next`, oldest first, since waiting must need no memory.
  Waiter* resuming_ ABSL_GUARDED_BY(mu_) = nullptr;
  std::vector<Waiter*> idle_ ABSL_GUARDED_BY(mu_);
  int threads_ ABSL_GUARDED_BY(mu_) = 0;
  int64_t refused_at_ ABSL_GUARDED_BY(mu_) = 0;  // A thread, by the system.
  bool stopping_ ABSL_GUARDED_BY(mu_) = false;
  CondVar all_stopped_;
  int pauses_ ABSL_GUARDED_BY(mu_) = 0;
  CondVar all_paused_;
};

// Gives up the calling thread's permit, if it holds one, until the end of the
// scope. Wrap anything that may wait: a queue, a slow read, the GIL. Hold no
// lock when the scope ends, since taking the permit back may wait. Scopes nest.
class BlockingScope {
 public:
  enum Resumption {
    kInTurn,
    // A thread that lately held its permit only for moments goes on without
    // waiting for one. Two hand-overs would leave a CPU idle for longer than
    // that.
    kAtOnceIfBrief,
  };

  explicit BlockingScope(Resumption resumption = kInTurn);
  BlockingScope(const BlockingScope&) = delete;
  BlockingScope& operator=(const BlockingScope&) = delete;
  ~BlockingScope();

 private:
  ThreadPool* pool_;
  int64_t start_;
  bool resumes_at_once_ = false;
};

// Grows by one in the child of each fork(), where the threads that ran
// pipelines are gone.
int ForkCount();

// A monotonic clock.
int64_t NowNanos();

// How this thread's time has been spent so far. The performance model takes
// differences of these to tell a stage's work from its waiting.
struct ThreadTimes {
  static ThreadTimes& Current();

  int64_t blocked_nanos = 0;  // Within a BlockingScope.
  // Waiting for a permit, or at a queue, whose own stage answers for that time.
  int64_t foreign_nanos = 0;
  // See model::CallbackScope.
  int64_t lock_nanos = 0;
  int64_t callback_nanos = 0;
  // What other processes have computed while a callback waited for them.
  int64_t delegated_nanos = 0;
  // Within none of those, and yet not on a CPU. See model::Stopwatch.
  int64_t descheduled_nanos = 0;
  // When that was last brought up to date, and what it then rested on.
  int64_t checked_at = 0;
  int64_t unexplained_nanos = 0;
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_THREAD_POOL_H_
