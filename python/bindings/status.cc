#include "headrace/python/bindings/status.h"

#include <cstring>
#include <string>

#include "absl/strings/cord.h"
#include "headrace/framework/errors.h"

namespace headrace::python {

void Raise(const absl::Status& status, Phase phase) {
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  const nb::str message = ToPythonText(status.message());
  nb::object error;
  if (status.GetPayload(kExitPayload)) {
    error = nb::handle(PyExc_SystemExit)(message);
  } else if (phase == Phase::kTracing && absl::IsInvalidArgument(status)) {
    error = nb::handle(IsTypeError(status) ? PyExc_TypeError
                                           : PyExc_ValueError)(message);
  } else {
    error = nb::module_::import_("headrace.errors")
                .attr("_from_code")(static_cast<int>(status.code()), message);
  }
  if (const auto payload = status.GetPayload(kExceptionPayload)) {
    PyObject* cause;
    std::memcpy(&cause, std::string(*payload).data(), sizeof(cause));
    error.attr("__cause__") = nb::handle(cause);
  }
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

nb::object ExceptionOf(const nb::python_error& error) {
#if PY_VERSION_HEX < 0x030C0000
  PyObject* type = error.type().inc_ref().ptr();
  PyObject* value = error.value().inc_ref().ptr();
  PyObject* traceback = error.traceback().release().ptr();
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(traceback);
  Py_XDECREF(type);
  return nb::steal(value);
#else
  return nb::borrow(error.value());
#endif
}

nb::str ToPythonText(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace headrace::python
