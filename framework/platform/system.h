#ifndef HEADRACE_FRAMEWORK_PLATFORM_SYSTEM_H_
#define HEADRACE_FRAMEWORK_PLATFORM_SYSTEM_H_

#include <cstdint>

namespace headrace {

// Random bits from the system. No generator is kept in the process, since a
// forked child would repeat it.
uint64_t SystemEntropy();

// How long all the threads of the process have run, and the calling one.
int64_t ProcessCpuNanos();
int64_t ThreadCpuNanos();

// How long it has been ready to run but had no CPU; 0 if that is not known.
int64_t RunDelayNanos();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_SYSTEM_H_
