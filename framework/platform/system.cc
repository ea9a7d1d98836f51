#include "headrace/framework/platform/system.h"

#include <fnmatch.h>
#include <pthread.h>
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

int64_t ProcessId() { return getpid(); }

void AroundForks(void (*before)(), void (*in_child)()) {
  pthread_atfork(before, nullptr, in_child);
}

void ParkForGood() {
  while (true) pause();
}

bool MatchesWildcards(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0;
}

int64_t RunDelayNanos() {
  int64_t running = 0, delayed = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> delayed;
  return delayed;
}

int64_t ProcessCpuNanos() { return ReadClock(CLOCK_PROCESS_CPUTIME_ID); }
int64_t ThreadCpuNanos() { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace headrace
