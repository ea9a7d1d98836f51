// What the machine, and the container on it, let this process use.

#ifndef HEADRACE_FRAMEWORK_PLATFORM_RESOURCE_LIMITS_H_
#define HEADRACE_FRAMEWORK_PLATFORM_RESOURCE_LIMITS_H_

#include <cstdint>
#include <string>

namespace headrace {

// Both heed the process's cgroup and its ancestors, in version 1 or 2. `root`
// is put before the paths in /proc and /sys.

// The lower of the affinity mask and the CPU quota, rounded up.
int AvailableCpus(const std::string& root = "");

// The bytes that are free, or that are left under the memory limit.
int64_t AvailableMemory(const std::string& root = "");

// What the launcher of a job says in the environment: torchrun and those that
// follow it, Slurm's srun, or Open MPI. Without one, both are 1.
int RanksInJob();
int RanksOnThisHost();

// This process's part of the two above, which is the default of its budgets.
int OwnCpus();
int64_t OwnMemory();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_PLATFORM_RESOURCE_LIMITS_H_
