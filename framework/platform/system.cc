#include "headrace/framework/platform/system.h"

#include <time.h>
#include <unistd.h>

#include <fstream>
#include <random>

namespace headrace {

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

int64_t ThreadCpuNanos() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace headrace
