#include "headrace/framework/platform/fork_delay.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace headrace {
namespace {

constexpr std::chrono::milliseconds kLongestDelay(500);
constexpr std::chrono::microseconds kPause(50);

// There is no lock here, since a child would inherit that one too.
std::atomic<int> forks{0};    // Those under way.
std::atomic<int> threads{0};  // Those that delay them.
thread_local int depth = 0;

int Own() { return depth > 0 ? 1 : 0; }

void BeforeFork() {
  ++forks;
  const auto deadline = std::chrono::steady_clock::now() + kLongestDelay;
  while (threads > Own() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kPause);
  }
}

[[maybe_unused]] const int kWatchesForks = pthread_atfork(
    BeforeFork, [] { --forks; },
    [] {
      forks = 0;
      threads = Own();
    });

}  // namespace

ForkDelay::ForkDelay() {
  if (depth++ > 0) return;
  for (++threads; forks > 0; ++threads) {
    --threads;
    std::this_thread::sleep_for(kPause);
  }
}

ForkDelay::~ForkDelay() {
  if (--depth == 0) --threads;
}

}  // namespace headrace
