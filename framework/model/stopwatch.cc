#include "headrace/framework/model/stopwatch.h"

#include <time.h>

#include <algorithm>

namespace headrace::model {
namespace {

// A shorter call has not slept, and is not worth the two system calls that
// would prove it.
constexpr int64_t kShortCallNanos = 50'000;

// How many more of this thread's calls to measure.
constexpr int kCallsAfterLongOne = 16;
thread_local int calls_to_measure = kCallsAfterLongOne;

int64_t ThreadCpuNanos() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

void CallbackScope::Locked() {
  locked_ = NowNanos();
  if (calls_to_measure > 0) cpu_clock_ = ThreadCpuNanos();
}

CallbackScope::~CallbackScope() {
  const int64_t wall = NowNanos() - locked_;
  const bool is_short = wall < kShortCallNanos;
  calls_to_measure =
      is_short ? std::max(0, calls_to_measure - 1) : kCallsAfterLongOne;
  const int64_t cpu = cpu_clock_ >= 0
                          ? std::min(wall, ThreadCpuNanos() - cpu_clock_)
                          : std::min(wall, kShortCallNanos);
  // A pipeline that the callback ran has added times that are part of these.
  // `blocking_` is about to count the whole scope as blocked.
  ThreadTimes& times = ThreadTimes::Current();
  times = before_;
  times.lock_nanos += locked_ - start_;
  times.callback_nanos += cpu;
  times.blocked_nanos -= locked_ - start_ + cpu;
}

}  // namespace headrace::model
