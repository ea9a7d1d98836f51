// absl::Status as Python exceptions.

#ifndef HEADRACE_PYTHON_BINDINGS_STATUS_H_
#define HEADRACE_PYTHON_BINDINGS_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "nanobind/nanobind.h"

namespace headrace::python {

namespace nb = ::nanobind;

// A payload with this key holds the bytes of a PyObject*: the exception that
// caused the error, which the payload keeps alive. It becomes `__cause__`.
inline constexpr std::string_view kExceptionPayload = "headrace/exception";

// Marks work that was refused because the interpreter is exiting. It is raised
// as SystemExit, which ends a daemon thread without a traceback.
inline constexpr std::string_view kExitPayload = "headrace/exit";

// TensorFlow reports a mistake as TypeError or ValueError while it traces, and
// as one of its `errors` classes while it runs.
enum class Phase { kTracing, kRunning };

// These need the GIL. If a Python exception is already set, as after Ctrl-C,
// that one is raised.
[[noreturn]] void Raise(const absl::Status& status,
                        Phase phase = Phase::kRunning);

inline void RaiseIfError(const absl::Status& status,
                         Phase phase = Phase::kRunning) {
  if (!status.ok()) Raise(status, phase);
}

template <typename T>
T ValueOrRaise(absl::StatusOr<T> result, Phase phase = Phase::kRunning) {
  RaiseIfError(result.status(), phase);
  return *std::move(result);
}

// The exception, with its traceback. Before Python 3.12, `error.value()` may be
// no more than the arguments from which it is yet to be made.
nb::object ExceptionOf(const nb::python_error& error);

// Text that may hold any bytes, such as a file's name.
nb::str ToPythonText(std::string_view text);

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_STATUS_H_
