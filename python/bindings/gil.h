#ifndef HEADRACE_PYTHON_BINDINGS_GIL_H_
#define HEADRACE_PYTHON_BINDINGS_GIL_H_

#include <atomic>

#include "headrace/framework/cancellation.h"
#include "headrace/framework/platform/system.h"
#include "nanobind/nanobind.h"

namespace headrace::python {

// Runs `step`, which takes the GIL or runs Python code, and throws nothing.
//
// An interpreter that is shutting down ends any other thread that asks for the
// GIL by unwinding its stack. That would run destructors without the GIL, or
// abort at a noexcept frame. This parks the thread instead, as Python 3.14
// does.
template <typename Step>
void ParkIfEnded(Step step) {
  struct Guard {
    ~Guard() {
      if (!returned) ParkForGood();
    }
    bool returned = false;
  } guard;
  step();
  guard.returned = true;
}

// Releases the GIL for a scope.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    ParkIfEnded([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_;
};

// A thread holds one while it uses the interpreter's state without the GIL, as
// PyGILState_Ensure does, and may do so only if it is open. That state is freed
// at the exit, while daemon threads and the engine's still run.
class Gate {
 public:
  Gate() { ++passing_; }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() { --passing_; }

  bool open() const;

  // Closes it to all threads but this one, which has the GIL, and waits for
  // those that are passing.
  static void Close();
  static bool closed() { return closed_; }
  static void ForgetOtherThreads() { passing_ = 0; }

 private:
  static inline std::atomic<bool> closed_{false};
  static inline std::atomic<int> passing_{0};
  static inline thread_local bool is_exiting_thread_ = false;
};

// Says for a scope whether this Python thread runs the engine's code, where it
// may hold locks, or else waits for the GIL or runs Python's. A fork waits for
// those in the engine, as it does for the pool's threads.
class InEngine {
 public:
  explicit InEngine(bool inside) : outer_(Set(inside)) {}
  InEngine(const InEngine&) = delete;
  InEngine& operator=(const InEngine&) = delete;
  ~InEngine() { Set(outer_); }

  static bool AnyOtherThread() { return threads_ > (inside_ ? 1 : 0); }
  static void ForgetOtherThreads() { threads_ = inside_ ? 1 : 0; }

 private:
  static bool Set(bool inside) {
    if (inside == inside_) return inside;
    inside_ = inside;
    threads_ += inside ? 1 : -1;
    return !inside;
  }

  static inline std::atomic<int> threads_{0};
  static inline thread_local bool inside_ = false;

  const bool outer_;
};

// Releases the GIL for a scope in which Ctrl-C still works: a signal handler
// that raises cancels the work, and leaves its exception set for Raise.
class WithoutGil {
 public:
  WithoutGil() : interrupts_(&SignalHandlerRaised) {}

 private:
  static bool SignalHandlerRaised();

  ReleasedGil released_;
  InEngine in_engine_{true};
  InterruptScope interrupts_;
};

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_GIL_H_
