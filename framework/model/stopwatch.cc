#include "headrace/framework/model/stopwatch.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "headrace/framework/platform/system.h"

namespace headrace::model {
namespace {

// A shorter call has not slept, and is not worth the two system calls that
// would prove it.
constexpr int64_t kShortCallNanos = 50'000;

// How many more of this thread's calls to measure.
constexpr int kCallsAfterLongOne = 16;
thread_local int calls_to_measure = kCallsAfterLongOne;

// A call that computes for this long may lose its CPU on the way, and is worth
// the microseconds that it takes to find out.
constexpr int64_t kComputingCallNanos = 1'000'000;
thread_local bool computes = true;

std::atomic<int64_t> known_cpu_nanos = 0;
thread_local int64_t own_known_nanos = -1;

}  // namespace

void Stopwatch::CountDescheduled(int64_t now, ThreadTimes& times) {
  const int64_t cpu = ThreadCpuNanos();
  // The clock starts again in the child of a fork.
  if (own_known_nanos >= 0)
    known_cpu_nanos += std::max<int64_t>(0, cpu - own_known_nanos);
  own_known_nanos = cpu;
  const int64_t unexplained =
      now - cpu - times.blocked_nanos - times.lock_nanos - times.foreign_nanos;
  if (std::exchange(times.checked_at, now) != 0) {
    times.descheduled_nanos +=
        std::max<int64_t>(0, unexplained - times.unexplained_nanos);
  }
  times.unexplained_nanos = unexplained;
}

int64_t OtherThreadsCpuNanos() { return ProcessCpuNanos() - known_cpu_nanos; }

void CallbackScope::Locked() {
  locked_ = NowNanos();
  if (computes) run_delay_ = RunDelayNanos();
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
  const int64_t delay =
      run_delay_ < 0
          ? 0
          : std::clamp<int64_t>(RunDelayNanos() - run_delay_, 0, wall - cpu);
  computes = cpu >= kComputingCallNanos;
  // A pipeline that the callback ran has added times that are part of these.
  // `blocking_` is about to count the whole scope as blocked.
  ThreadTimes& times = ThreadTimes::Current();
  const int64_t delegated = times.delegated_nanos;
  times = before_;
  times.delegated_nanos = delegated;
  times.lock_nanos += locked_ - start_;
  times.callback_nanos += cpu;
  times.foreign_nanos += delay;
  times.blocked_nanos -= locked_ - start_ + cpu + delay;
}

}  // namespace headrace::model
