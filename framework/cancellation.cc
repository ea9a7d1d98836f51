#include "headrace/framework/cancellation.h"

#include <chrono>
#include <utility>

#include "absl/base/no_destructor.h"

namespace headrace {
namespace {

using Clock = std::chrono::steady_clock;

thread_local InterruptScope::Poll poll = nullptr;
thread_local Clock::time_point next_poll;

// Made while there is memory for it.
const absl::NoDestructor<absl::Status> kOutOfMemory(
    absl::ResourceExhaustedError(
        "out of memory. Make the buffers of shuffle, cache, batch or prefetch "
        "smaller"));

}  // namespace

const Cancellation& Cancellation::Root() const {
  const Cancellation* root = this;
  while (root->parent_ != nullptr) root = root->parent_;
  return *root;
}

void Cancellation::CancelAll() const {
  Root().cancelled_.store(true, std::memory_order_release);
}

void Cancellation::RanOutOfMemory() const {
  Root().out_of_memory_.store(true, std::memory_order_relaxed);
  CancelAll();
}

absl::Status Cancellation::Check() const {
  if (ThreadInterrupted()) CancelAll();
  if (!cancelled()) return absl::OkStatus();
  if (Root().out_of_memory_.load(std::memory_order_relaxed)) {
    return *kOutOfMemory;
  }
  return absl::CancelledError("the iterator was cancelled");
}

InterruptScope::InterruptScope(Poll interrupted)
    : outer_(std::exchange(poll, interrupted)) {}

InterruptScope::~InterruptScope() { poll = outer_; }

bool ThreadInterrupted() {
  if (poll == nullptr) return false;
  const Clock::time_point now = Clock::now();
  if (now < next_poll) return false;
  next_poll = now + std::chrono::milliseconds(50);
  return poll();
}

}  // namespace headrace
