// Measures a stage's own time, apart from what it waits for.

#ifndef HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_
#define HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_

#include <cstdint>

#include "headrace/framework/model/node.h"
#include "headrace/framework/thread_pool.h"

namespace headrace::model {

// Times the calling thread from its construction.
class Stopwatch {
 public:
  Times Elapsed() const {
    const ThreadTimes& now = ThreadTimes::Current();
    const int64_t wall = NowNanos() - start_;
    const int64_t blocked = now.blocked_nanos - before_.blocked_nanos;
    const int64_t foreign = now.foreign_nanos - before_.foreign_nanos;
    return {wall, wall - blocked - foreign, blocked};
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
    ThreadTimes::Current() = {before_.blocked_nanos,
                              before_.foreign_nanos + NowNanos() - start_};
  }

  double nanos() const { return static_cast<double>(NowNanos() - start_); }

 private:
  const ThreadTimes before_ = ThreadTimes::Current();
  const int64_t start_ = NowNanos();
};

}  // namespace headrace::model

#endif  // HEADRACE_FRAMEWORK_MODEL_STOPWATCH_H_
