// What the machine, and the container on it, let this process use.

#ifndef HEADRACE_FRAMEWORK_RESOURCE_LIMITS_H_
#define HEADRACE_FRAMEWORK_RESOURCE_LIMITS_H_

#include <cstdint>
#include <string>

namespace headrace {

// Both heed the process's cgroup and its ancestors, in version 1 or 2. `root`
// is put before the paths in /proc and /sys.

// The lower of the affinity mask and the CPU quota, rounded up.
int AvailableCpus(const std::string& root = "");

// The bytes that are free, or that are left under the memory limit.
int64_t AvailableMemory(const std::string& root = "");

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_RESOURCE_LIMITS_H_
