#include "headrace/framework/cancellation.h"

#include <chrono>
#include <utility>

namespace headrace {
namespace {

using Clock = std::chrono::steady_clock;

thread_local InterruptScope::Poll poll = nullptr;
thread_local Clock::time_point next_poll;

}  // namespace

absl::Status Cancellation::Check() const {
  if (ThreadInterrupted()) {
    const Cancellation* root = this;
    while (root->parent_ != nullptr) root = root->parent_;
    root->cancelled_.store(true, std::memory_order_release);
  }
  return cancelled() ? absl::CancelledError("the iterator was cancelled")
                     : absl::OkStatus();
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
