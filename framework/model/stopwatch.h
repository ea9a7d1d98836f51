// Measures a stage's own time, apart from what it waits for.

#ifndef HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_
#define HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_

#include <cstdint>

#include "headrace/framework/model/node.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace::model {

// Times the calling thread from its construction.
class Stopwatch {
 public:
  int64_t start() const { return start_; }

  Times Elapsed() const {
    const int64_t wall = NowNanos() - start_;
    const ThreadTimes& now = ThreadTimes::Current();
    const int64_t blocked = now.blocked_nanos - before_.blocked_nanos;
    const int64_t lock = now.lock_nanos - before_.lock_nanos;
    const int64_t foreign = now.foreign_nanos - before_.foreign_nanos;
    return {wall, wall - blocked - lock - foreign,
            now.callback_nanos - before_.callback_nanos, blocked, lock};
  }

 private:
  const ThreadTimes before_ = ThreadTimes::Current();
  const int64_t start_ = NowNanos();
};

// Keeps a scope's time, working or waiting, off the thread's stopwatches: it is
// spent on a queue's behalf, and the queue's stage accounts for it.
class ForeignTime {
 public:
  ForeignTime() = default;
  ForeignTime(const ForeignTime&) = delete;
  ForeignTime& operator=(const ForeignTime&) = delete;
  ~ForeignTime() {
    ThreadTimes& times = ThreadTimes::Current();
    times = before_;
    times.foreign_nanos += nanos();
  }

  int64_t nanos() const { return NowNanos() - start_; }

 private:
  const ThreadTimes before_ = ThreadTimes::Current();
  const int64_t start_ = NowNanos();
};

// A BlockingScope for a call into an interpreter, which may wait for the
// interpreter's lock, compute or sleep. It tells the three apart.
class CallbackScope {
 public:
  CallbackScope() = default;
  ~CallbackScope();

  // Call this once the lock is held.
  void Locked();

 private:
  const BlockingScope blocking_;
  const ThreadTimes before_ = ThreadTimes::Current();
  const int64_t start_ = NowNanos();
  int64_t locked_ = start_;
  int64_t cpu_clock_ = -1;  // If the call's CPU time is being measured.
  int64_t run_delay_ = -1;  // If its wait for a CPU is.
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_
