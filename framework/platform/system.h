#ifndef HEADRACE_FRAMEWORK_PLATFORM_SYSTEM_H_
#define HEADRACE_FRAMEWORK_PLATFORM_SYSTEM_H_

#include <cstdint>
#include <string>

namespace headrace {

// Random bits from the system. No generator is kept in the process, since a
// forked child would repeat it.
uint64_t SystemEntropy();

int64_t ProcessId();

// Has every fork() call these: the first before it, and the second in the
// child.
void AroundForks(void (*before)(), void (*in_child)());

// Blocks the calling thread until the process ends.
[[noreturn]] void ParkForGood();

// Whether one name of a path fits a shell's pattern. No wildcard matches a dot
// at its start.
bool MatchesWildcards(const std::string& pattern, const std::string& name);

// How long all the threads of the process have run, and the calling one.
int64_t ProcessCpuNanos();
int64_t ThreadCpuNanos();

// How long it has been ready to run but had no CPU; 0 if that is not known.
int64_t RunDelayNanos();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_SYSTEM_H_
