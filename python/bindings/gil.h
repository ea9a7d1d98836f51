#ifndef HEADRACE_PYTHON_BINDINGS_GIL_H_
#define HEADRACE_PYTHON_BINDINGS_GIL_H_

#include "headrace/framework/cancellation.h"
#include "nanobind/nanobind.h"

namespace headrace::python {

// Releases the GIL for a scope in which Ctrl-C still works: a signal handler
// that raises cancels the work, and leaves its exception set for Raise.
class WithoutGil {
 public:
  WithoutGil() : interrupts_(&SignalHandlerRaised) {}

 private:
  static bool SignalHandlerRaised() {
    const nanobind::gil_scoped_acquire gil;
    return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
  }

  nanobind::gil_scoped_release released_;
  InterruptScope interrupts_;
};

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_GIL_H_
