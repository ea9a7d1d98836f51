// Measures a stage's own time, apart from what it waits for.

#ifndef HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_
#define HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_

#include <algorithm>
#include <cstdint>

#include "headrace/framework/model/node.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace::model {

// Times the calling thread from its construction.
class Stopwatch {
 public:
  // A timed call stands for thousands, so the clock starts after a system call
  // that would make each of them seem to take several hundred nanoseconds.
  Stopwatch() : start_(NowNanos()), before_(TimesAt(start_)) {
    if (before_.checked_at == start_) start_ = NowNanos();
  }

  int64_t start() const { return start_; }

  Times Elapsed() const {
    const int64_t end = NowNanos();
    const ThreadTimes& now = TimesAt(end);
    const int64_t wall = end - start_;
    const int64_t blocked = now.blocked_nanos - before_.blocked_nanos;
    const int64_t lock = now.lock_nanos - before_.lock_nanos;
    const int64_t foreign = now.foreign_nanos - before_.foreign_nanos;
    const int64_t cpu = wall - blocked - lock - foreign;
    return {wall,
            cpu,
            now.callback_nanos - before_.callback_nanos,
            blocked,
            lock,
            std::min(cpu, now.descheduled_nanos - before_.descheduled_nanos),
            now.delegated_nanos - before_.delegated_nanos};
  }

 private:
  // Reading the thread's CPU clock is a system call, so it is done at most this
  // often. The system takes a CPU away for longer.
  static constexpr int64_t kCheckNanos = 300'000;

  static const ThreadTimes& TimesAt(int64_t now) {
    ThreadTimes& times = ThreadTimes::Current();
    if (now - times.checked_at >= kCheckNanos) CountDescheduled(now, times);
    return times;
  }
  static void CountDescheduled(int64_t now, ThreadTimes& times);

  int64_t start_;
  const ThreadTimes before_;
};

// The CPU time, so far, of the threads of the process that use no Stopwatch:
// those of a callback's library, or of a trainer. It is too high by what the
// others have done since their last use of one.
int64_t OtherThreadsCpuNanos();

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
  const BlockingScope blocking_{BlockingScope::kAtOnceIfBrief};
  const ThreadTimes before_ = ThreadTimes::Current();
  const int64_t start_ = NowNanos();
  int64_t locked_ = start_;
  int64_t cpu_clock_ = -1;  // If the call's CPU time is being measured.
  int64_t run_delay_ = -1;  // If its wait for a CPU is.
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_
