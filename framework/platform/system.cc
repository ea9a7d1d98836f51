#include "headrace/framework/platform/system.h"

#include <time.h>
#include <unistd.h>

#include <fstream>
#include <random>

namespace headrace {
namespace {

int64_t ReadClock(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

uint64_t SystemEntropy() {
  uint64_t value;
  if (getentropy(&value, sizeof(value)) == 0) return value;
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

int64_t RunDelayNanos() {
  int64_t running = 0, delayed = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> delayed;
  return delayed;
}

int64_t ProcessCpuNanos() { return ReadClock(CLOCK_PROCESS_CPUTIME_ID); }
int64_t ThreadCpuNanos() { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace headrace
