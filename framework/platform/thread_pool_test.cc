#include "headrace/framework/platform/thread_pool.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <latch>
#include <new>
#include <optional>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace/framework/platform/fork_delay.h"

namespace headrace {
namespace {

// Occupies a pool's one permit until it is opened.
class Gate {
 public:
  explicit Gate(ThreadPool& pool) {
    pool.Schedule(0, this, [this] {
      entered_.count_down();
      opened_.wait();
    });
    entered_.wait();
  }
  void Open() { opened_.count_down(); }

 private:
  std::latch entered_{1};
  std::latch opened_{1};
};

int MostAtOnce(ThreadPool& pool) {
  constexpr int kTasks = 24;
  Mutex mu;
  int running = 0;
  int most = 0;
  std::atomic<int> left = kTasks;
  for (int i = 0; i < kTasks; ++i) {
    pool.Schedule(0, &mu, [&] {
      EXPECT_TRUE(ThreadPool::HoldsPermit());
      {
        const MutexLock lock(mu);
        most = std::max(most, ++running);
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      {
        const MutexLock lock(mu);
        --running;
      }
      --left;
    });
  }
  while (left > 0) std::this_thread::yield();
  return most;
}

TEST(ThreadPool, RunsNoMoreAtOnceThanItHasPermits) {
  ThreadPool pool(3);
  EXPECT_LE(MostAtOnce(pool), 3);
  EXPECT_FALSE(ThreadPool::HoldsPermit());
}

TEST(ThreadPool, AShareIsCappedByItsParentToo) {
  ThreadPool parent(1);
  ThreadPool share(4, &parent);
  EXPECT_EQ(MostAtOnce(share), 1);
}

TEST(ThreadPool, ATaskMayWaitForAnotherOnOnePermit) {
  std::latch inner(1);
  std::latch outer(1);
  ThreadPool pool(1);
  pool.Schedule(0, &pool, [&] {
    pool.Schedule(0, &pool, [&] { inner.count_down(); });
    {
      const BlockingScope blocking;
      EXPECT_FALSE(ThreadPool::HoldsPermit());
      inner.wait();
    }
    EXPECT_TRUE(ThreadPool::HoldsPermit());
    outer.count_down();
  });
  outer.wait();
}

TEST(ThreadPool, RunsLowerOrdersFirstAndDropsWhatIsRevoked) {
  constexpr int kHour = 3'600'000;  // So that no delay makes up for a step.
  std::vector<int> ran;
  std::latch done(2);
  std::optional<ThreadPool> pool(std::in_place, 1);
  Gate gate(*pool);
  for (const int order : {2, 1}) {
    pool->Schedule(order * kHour, &ran, [&, order] {
      ran.push_back(order);
      done.count_down();
    });
  }
  pool->Schedule(0, &done, [&] { ran.push_back(0); });
  EXPECT_EQ(pool->Revoke(&done), 1);
  EXPECT_TRUE(pool->ShouldYield(3 * kHour));
  EXPECT_FALSE(pool->ShouldYield(0));
  gate.Open();
  done.wait();
  pool.reset();
  EXPECT_THAT(ran, testing::ElementsAre(1, 2));
}

TEST(ThreadPool, ParallelForVisitsEachIndexOnceEvenWithoutAFreePermit) {
  std::optional<ThreadPool> pool(std::in_place, 1);
  Gate gate(*pool);
  std::vector<int> visits(1000);
  pool->ParallelFor(1000, 3, [&](int64_t i) { ++visits[i]; });
  gate.Open();
  pool->ParallelFor(1000, 3, [&](int64_t i) { ++visits[i]; });
  pool.reset();
  EXPECT_THAT(visits, testing::Each(2));
}

TEST(ThreadPool, ParallelForPassesOnALackOfMemory) {
  ThreadPool pool(2);
  const auto fail = [](int64_t i) {
    if (i == 7) throw std::bad_alloc();
  };
  EXPECT_THROW(pool.ParallelFor(9, 1, fail), std::bad_alloc);
}

TEST(ForkDelay, KeepsALockFromAChild) {
  std::atomic<bool> locked = false;
  std::atomic<bool> stop = false;
  std::thread busy([&] {
    while (!stop) {
      const ForkDelay delay;
      locked = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      locked = false;
    }
  });
  for (int i = 0; i < 10; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(locked ? 1 : 0);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  stop = true;
  busy.join();
}

}  // namespace
}  // namespace headrace
