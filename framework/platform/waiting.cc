#include "headrace/framework/platform/waiting.h"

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
  return ThreadInterrupted() ? Interrupted() : absl::OkStatus();
}

absl::Status Interrupted() {
  if (current != nullptr) current->CancelAll();
  return absl::CancelledError("interrupted");
}

}  // namespace headrace
