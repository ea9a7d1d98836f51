#include "headrace/framework/waiting.h"

#include <utility>

namespace headrace {
namespace {

thread_local const Cancellation* current = nullptr;

}  // namespace

WaitingFor::WaitingFor(const Cancellation* cancellation)
    : outer_(std::exchange(current, cancellation)) {}

WaitingFor::~WaitingFor() { current = outer_; }

absl::Status CheckStillWanted() {
  if (current != nullptr) return current->Check();
  return ThreadInterrupted() ? absl::CancelledError("interrupted")
                             : absl::OkStatus();
}

}  // namespace headrace
