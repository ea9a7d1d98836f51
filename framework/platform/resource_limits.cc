#include "headrace/framework/platform/resource_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <initializer_list>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace headrace {
namespace {

// The folders of the groups that limit this process's use of `controller`. A
// container sees its own group at the top, whatever path it is told.
std::vector<std::string> GroupFolders(const std::string& root,
                                      std::string_view controller) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string_view> controllers =
        absl::StrSplit(fields[1], ',');
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(controllers, controller) == 0) continue;
    std::string folder =
        absl::StrCat(root, "/sys/fs/cgroup/", unified ? "" : controller, "/");
    folders.push_back(folder);
    for (std::string_view part :
         absl::StrSplit(fields[2], '/', absl::SkipEmpty())) {
      absl::StrAppend(&folder, part, "/");
      folders.push_back(folder);
    }
  }
  return folders;
}

// The number after `key` in a file of words, or -1.
int64_t Lookup(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (int64_t value; word == key && file >> value) return value;
  }
  return -1;
}

// The number in a file; -1 if there is none, as for "max".
int64_t Number(const std::string& path) {
  int64_t value;
  return std::ifstream(path) >> value ? value : -1;
}

// What a group cannot give back. Cached files give way, except those of
// /dev/shm and other memory file systems.
int64_t UsedBytes(const std::string& folder) {
  const auto amount = [&](std::string_view v2, std::string_view v1) {
    const std::string stat = folder + "memory.stat";
    return std::max({Lookup(stat, v2), Lookup(stat, v1), int64_t{0}});
  };
  return amount("anon", "total_rss") + amount("shmem", "total_shmem");
}

int CpusInMask() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0
             ? CPU_COUNT(&allowed)
             : static_cast<int>(std::thread::hardware_concurrency());
}

// The first of these variables that is set. Slurm writes "4(x2),3" for three
// nodes, of which the first number stands for all.
int Stated(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const text = std::getenv(name);
    int count = 0;
    if (text != nullptr) std::from_chars(text, text + std::strlen(text), count);
    if (count > 0) return count;
  }
  return 1;
}

}  // namespace

int RanksInJob() {
  return Stated({"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"});
}

int RanksOnThisHost() {
  return Stated({"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                 "SLURM_STEP_TASKS_PER_NODE"});
}

// A launcher that binds each rank to CPUs of its own has divided them already.
// So the share is of the host's CPUs, or of those that Slurm gave the job.
int OwnCpus() {
  const int available = AvailableCpus();
  const int ranks = RanksOnThisHost();
  const int of_job = Stated({"SLURM_CPUS_ON_NODE"});
  const int host = of_job > 1
                       ? of_job
                       : static_cast<int>(std::thread::hardware_concurrency());
  const bool is_bound = CpusInMask() <= (host + ranks - 1) / ranks;
  return is_bound ? available : std::max(1, available / ranks);
}

int64_t OwnMemory() { return AvailableMemory() / RanksOnThisHost(); }

int AvailableCpus(const std::string& root) {
  int64_t cpus = CpusInMask();
  for (const std::string& folder : GroupFolders(root, "cpu")) {
    int64_t quota = Number(folder + "cpu.cfs_quota_us");
    int64_t period = Number(folder + "cpu.cfs_period_us");
    if (quota < 0) std::ifstream(folder + "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0)
      cpus = std::min(cpus, (quota - 1) / period + 1);
  }
  return static_cast<int>(std::max<int64_t>(1, cpus));
}

int64_t AvailableMemory(const std::string& root) {
  int64_t bytes = Lookup(root + "/proc/meminfo", "MemAvailable:") * 1024;
  if (bytes < 0) bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::string& folder : GroupFolders(root, "memory")) {
    // Above memory.high, a group is not killed but brought to a crawl.
    for (const char* name :
         {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      const int64_t limit = Number(folder + name);
      if (limit < 0) continue;
      bytes = std::min(bytes, std::max<int64_t>(0, limit - UsedBytes(folder)));
    }
  }
  return bytes;
}

}  // namespace headrace
