#ifndef HEADRACE_FRAMEWORK_CANCELLATION_H_
#define HEADRACE_FRAMEWORK_CANCELLATION_H_

#include <atomic>

#include "absl/status/status.h"

namespace headrace {

// A request to stop, which also holds for every descendant. Nothing is woken:
// loops poll it, and waits are sliced. Thread-safe.
class Cancellation {
 public:
  // `parent` may be null, and must otherwise outlive this.
  explicit Cancellation(const Cancellation* parent = nullptr)
      : parent_(parent) {}

  void Cancel() { cancelled_.store(true, std::memory_order_release); }

  // Cancels the whole tree, as an interruption does.
  void CancelAll() const;

  // For whoever catches std::bad_alloc, which leaves iterators in no state to
  // go on. It cancels the whole tree, and is then Check's error.
  void RanOutOfMemory() const;

  bool cancelled() const {
    for (const Cancellation* at = this; at != nullptr; at = at->parent_) {
      if (at->cancelled_.load(std::memory_order_acquire)) return true;
    }
    return false;
  }

  // A Cancelled error if this was cancelled or the calling thread has been
  // interrupted; an interruption cancels the whole tree. Loops that may run
  // long call it every millisecond or so.
  absl::Status Check() const;

 private:
  const Cancellation& Root() const;

  const Cancellation* const parent_;
  mutable std::atomic<bool> cancelled_{false};
  mutable std::atomic<bool> out_of_memory_{false};
};

// While it lives, Cancellation::Check on this thread calls `interrupted` about
// twenty times a second. This is how Ctrl-C reaches a pipeline.
class InterruptScope {
 public:
  using Poll = bool (*)();

  explicit InterruptScope(Poll interrupted);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  Poll outer_;
};

// Whether the calling thread's InterruptScope reports an interruption.
bool ThreadInterrupted();

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_CANCELLATION_H_
