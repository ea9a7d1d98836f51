#ifndef HEADRACE_PYTHON_BINDINGS_GIL_H_
#define HEADRACE_PYTHON_BINDINGS_GIL_H_

#include <unistd.h>

#include "headrace/framework/cancellation.h"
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
      while (!returned) pause();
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

// Releases the GIL for a scope in which Ctrl-C still works: a signal handler
// that raises cancels the work, and leaves its exception set for Raise.
class WithoutGil {
 public:
  WithoutGil() : interrupts_(&SignalHandlerRaised) {}

 private:
  static bool SignalHandlerRaised() {
    bool raised = false;
    ParkIfEnded([&] {
      const PyGILState_STATE state = PyGILState_Ensure();
      raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
      PyGILState_Release(state);
    });
    return raised;
  }

  ReleasedGil released_;
  InterruptScope interrupts_;
};

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_GIL_H_
