// Using Python from the engine's threads, which may outlive the interpreter.

#ifndef HEADRACE_PYTHON_BINDINGS_CALLBACKS_INTERPRETER_H_
#define HEADRACE_PYTHON_BINDINGS_CALLBACKS_INTERPRETER_H_

#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "headrace/python/bindings/status.h"

namespace headrace::python {

// Call once, with the GIL. From the start of the interpreter's exit,
// RunInPython refuses every thread but the one that is exiting. It also makes
// fork() wait for the threads that are InEngine.
void WatchForExit();

// Runs `body` with the GIL, and without the thread's CPU permit: the GIL may be
// long in coming, and Python code that waits cannot say so.
//
// A Python exception that `body` throws becomes the status, and is later raised
// as its cause. KeyboardInterrupt and SystemExit, on a thread that Python code
// is waiting on, stay set instead and the status is Cancelled. A stage must
// call this within a WaitingFor, whose pipeline is then cancelled.
absl::Status RunInPython(absl::FunctionRef<absl::Status()> body);

// The same for a library that only computes, mostly without the GIL. The thread
// keeps its permit, so the CPU budget holds. The interpreter's exit waits for
// the call, since it would otherwise end the thread within the library's code.
absl::Status ComputeInPython(absl::FunctionRef<absl::Status()> body);

// These run Python code within either, and throw nb::python_error.
nb::object Call(nb::handle function, nb::handle arguments);
// The result is null at the end.
nb::object NextItem(nb::handle iterator);

// Owns a reference that may be dropped on any thread, whatever locks it holds.
// Without the GIL it leaves the release to a thread that has it.
class PythonRef {
 public:
  PythonRef() = default;
  explicit PythonRef(nb::object object) : object_(object.release().ptr()) {}
  PythonRef(PythonRef&& other) noexcept
      : object_(std::exchange(other.object_, nullptr)) {}
  PythonRef& operator=(PythonRef other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~PythonRef();

  nb::handle get() const { return object_; }

 private:
  PyObject* object_ = nullptr;
};

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_CALLBACKS_INTERPRETER_H_
