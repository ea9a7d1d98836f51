#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "gtest/gtest.h"
#include "headrace/framework/model/memory_account.h"
#include "headrace/framework/platform/resource_limits.h"
#include "headrace/framework/platform/thread_pool.h"

namespace headrace::model {
namespace {

using Need = MemoryAccount::Need;

std::string MakeRoot(
    const std::string& name,
    std::initializer_list<std::pair<std::string, std::string>> files) {
  const std::string root = testing::TempDir() + "/" + name;
  for (const auto& [path, contents] : files) {
    std::filesystem::create_directories(
        std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << contents;
  }
  return root;
}

TEST(Limits, ComeFromAnyAncestorInCgroupV2) {
  const std::string root = MakeRoot(
      "v2", {{"/proc/self/cgroup", "0::/pod/job\n"},
             {"/proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n"},
             {"/sys/fs/cgroup/pod/cpu.max", "50000 100000\n"},
             {"/sys/fs/cgroup/pod/memory.max", "5000\n"},
             {"/sys/fs/cgroup/pod/memory.stat", "anon 1000\nfile 3000\n"},
             {"/sys/fs/cgroup/pod/job/cpu.max", "max 100000\n"},
             {"/sys/fs/cgroup/pod/job/memory.max", "max\n"}});
  EXPECT_EQ(AvailableCpus(root), 1);
  EXPECT_EQ(AvailableMemory(root), 4000);
}

TEST(Limits, ComeFromAContainersOwnGroupInCgroupV1) {
  const std::string root = MakeRoot(
      "v1",
      {{"/proc/self/cgroup", "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n"},
       {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n"},
       {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
       {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"}});
  EXPECT_EQ(AvailableCpus(root), 1);
  EXPECT_EQ(AvailableMemory(root), 7000);
}

TEST(Limits, CountSharedMemoryAndTheHighMark) {
  EXPECT_EQ(AvailableMemory(
                MakeRoot("high", {{"/proc/self/cgroup", "0::/\n"},
                                  {"/sys/fs/cgroup/memory.max", "9000\n"},
                                  {"/sys/fs/cgroup/memory.high", "5000\n"},
                                  {"/sys/fs/cgroup/memory.stat",
                                   "anon 1000\nfile 3000\nshmem 2500\n"}})),
            1500);
  EXPECT_EQ(AvailableMemory(MakeRoot(
                "shmem", {{"/proc/self/cgroup", "4:memory:/\n"},
                          {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "70"},
                          {"/sys/fs/cgroup/memory/memory.stat",
                           "shmem 5\ntotal_rss 10\ntotal_shmem 20\n"}})),
            40);
}

TEST(Limits, AreTheMachinesWithoutAGroup) {
  const std::string root =
      MakeRoot("none", {{"/proc/meminfo", "MemAvailable: 8 kB\n"}});
  EXPECT_GE(AvailableCpus(root), AvailableCpus());
  EXPECT_EQ(AvailableMemory(root), 8192);
}

TEST(Limits, AreDividedAmongTheRanksOfAHost) {
  const int64_t memory = AvailableMemory();
  for (const auto& [name, value] : {std::pair{"LOCAL_WORLD_SIZE", "4"},
                                    {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"},
                                    {"SLURM_STEP_TASKS_PER_NODE", "4(x2),3"}}) {
    setenv(name, value, /*replace=*/1);
    EXPECT_EQ(RanksOnThisHost(), 4) << name;
    EXPECT_LE(OwnCpus(), (std::thread::hardware_concurrency() + 3) / 4);
    EXPECT_LT(OwnMemory(), memory / 2);
    unsetenv(name);
  }
  EXPECT_EQ(OwnCpus(), AvailableCpus());
}

TEST(MemoryAccount, PipelinesShareTheirParents) {
  MemoryAccount process(100), one(80, &process), two(80, &process);
  EXPECT_FALSE(one.TryCharge(41, Need::kSpare));
  EXPECT_TRUE(one.TryCharge(70, Need::kEssential));
  EXPECT_EQ(two.allowance(), 30);
  EXPECT_FALSE(two.TryCharge(31, Need::kEssential));
  EXPECT_EQ(two.charged(), 0);
  one.Charge(-70);
  EXPECT_TRUE(two.TryCharge(80, Need::kEssential));
  EXPECT_EQ(process.peak(), 80);
}

TEST(MemoryAccount, FixedBuffersLeaveAQuarter) {
  MemoryAccount account(100);
  account.ChargeFixed(40);
  EXPECT_EQ(account.allowance(), 60);
  account.ChargeFixed(400);
  EXPECT_EQ(account.allowance(), 25);
}

TEST(MemoryAccount, AStageNeedsWhatItWasAllotted) {
  const MemoryAccount account(1600);
  const auto need = [&](int64_t bytes, int64_t allotted, bool first_is_done) {
    return account.NeedOf({bytes, allotted, first_is_done});
  };
  EXPECT_EQ(need(900, 900, true), Need::kEssential);
  EXPECT_EQ(need(901, 900, true), Need::kSpare);
  EXPECT_EQ(need(901, 900, false), Need::kOvertaking);
  EXPECT_EQ(need(100, 10, true), Need::kEssential);
}

TEST(MemoryAccount, AStageWithNoAllotmentNeedsARunForEachThread) {
  const MemoryAccount account(1600);
  EXPECT_EQ(account.NeedOf({.stage_bytes = 900}), Need::kEssential);
  EXPECT_EQ(account.NeedOf({.stage_bytes = 900, .first_is_done = true}),
            Need::kSpare);
  EXPECT_EQ(
      account.NeedOf({.stage_bytes = 900, .has_run_for_each_thread = true}),
      Need::kOvertaking);
}

// Runs tasks that wait now and then, and returns the most that computed at
// once.
int MostAtOnce(std::initializer_list<ThreadPool*> pools) {
  std::atomic<int> running{0}, most{0};
  std::vector<std::future<void>> ends;
  for (int i = 0; i < 20; ++i) {
    for (ThreadPool* pool : pools) {
      std::packaged_task<void()> task([&] {
        for (int turn = 0; turn < 3; ++turn) {
          const int now = ++running;
          for (int known = most;
               known < now && !most.compare_exchange_weak(known, now);) {
          }
          std::this_thread::yield();
          --running;
          const BlockingScope blocking;
        }
      });
      ends.push_back(task.get_future());
      pool->Schedule(i % 3, nullptr, std::move(task));
    }
  }
  for (const std::future<void>& end : ends) end.wait();
  return most;
}

TEST(ThreadPool, KeepsItsPermitsAndItsParents) {
  ThreadPool parent(3), one(1, &parent), wide(8, &parent);
  EXPECT_LE(MostAtOnce({&parent}), 3);
  EXPECT_EQ(MostAtOnce({&one}), 1);
  EXPECT_LE(MostAtOnce({&parent, &one, &wide}), 3);
}

TEST(ThreadPool, ATaskMayWaitForAnotherWithOnePermit) {
  ThreadPool pool(1);
  std::promise<int> inner, outer;
  pool.Schedule(0, nullptr, [&] {
    pool.Schedule(0, nullptr, [&] { inner.set_value(6); });
    const BlockingScope blocking;
    outer.set_value(inner.get_future().get() + 1);
  });
  EXPECT_EQ(outer.get_future().get(), 7);
}

TEST(ThreadPool, ParallelForVisitsEachIndexOnce) {
  ThreadPool pool(3);
  std::vector<int> visits(1000);
  pool.ParallelFor(1000, 2, [&](int64_t i) { ++visits[i]; });
  EXPECT_EQ(visits, std::vector<int>(1000, 1));
}

}  // namespace
}  // namespace headrace::model
