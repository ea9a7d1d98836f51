#include "headrace/python/bindings/callbacks/callback.h"

#include <memory>

#include "absl/strings/str_join.h"
#include "headrace/framework/errors.h"
#include "headrace/python/bindings/callbacks/anchor.h"
#include "headrace/python/bindings/module.h"
#include "headrace/python/bindings/numpy.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace headrace::python {

Callback::Callback(nb::object function, nb::object identity, bool takes_numpy)
    : parts_(nb::cast<std::vector<Part>>(identity.attr("parts"))),
      doubt_(nb::cast<std::string>(identity.attr("doubt"))),
      held_{PythonRef(std::move(function)), PythonRef(std::move(identity))},
      takes_numpy_(takes_numpy) {}

int Callback::Held::Traverse(visitproc visit, void* arg) const {
  Py_VISIT(function.get().ptr());
  Py_VISIT(identity.get().ptr());
  for (const auto& [iterator, items] : generators) Py_VISIT(items.get().ptr());
  return 0;
}

void Callback::Held::Release() {
  // Dropping them may run any code, which must find them gone.
  const Held dropped = {std::move(function), std::move(identity),
                        std::exchange(generators, {})};
}

void Callback::CheckHeld() const {
  if (held_.function.get().is_valid()) return;
  PyErr_SetString(PyExc_ReferenceError,
                  "the dataset's function has been collected as garbage");
  throw nb::python_error();
}

nb::tuple Callback::Arguments() const {
  CheckHeld();
  return nb::make_tuple(held_.function.get(), held_.identity.get(),
                        takes_numpy_);
}

absl::StatusOr<const Callback*> Callback::FromTensor(const Tensor& tensor) {
  if (tensor.rank() == 0) {
    const Variant& value = tensor.scalar<Variant>();
    if (const auto* callback = dynamic_cast<const Callback*>(value.get())) {
      return callback;
    }
  }
  return InvalidArgument("expected a Python callback");
}

std::optional<std::string> Callback::Identity() const {
  if (!doubt_.empty()) return std::nullopt;
  return absl::StrJoin(parts_, "\n", absl::PairFormatter("\n"));
}

std::optional<std::string> Callback::IdentityOfFormat1() const {
  std::optional<std::string> identity;
  RunInPython([&] {
    CheckHeld();
    const nb::object result =
        Call(held_.identity.get().attr("of_format_1"), nb::make_tuple());
    if (nb::bytes bytes; nb::try_cast(result, bytes)) {
      identity.emplace(bytes.c_str(), bytes.size());
    }
    return absl::OkStatus();
  }).IgnoreError();
  return identity;
}

nb::object Callback::Invoke(absl::Span<const Tensor* const> arguments) const {
  CheckHeld();
  // The anchor does not answer for this reference, so all that the function can
  // reach is safe from the collector during the call.
  const nb::object function = nb::borrow(held_.function.get());
  const nb::object tuple = nb::steal(PyTuple_New(arguments.size()));
  if (!tuple.is_valid()) throw nb::python_error();
  for (size_t i = 0; i < arguments.size(); ++i) {
    nb::object argument =
        takes_numpy_ ? ToNumpy(*arguments[i]) : nb::cast(Tensor(*arguments[i]));
    PyTuple_SET_ITEM(tuple.ptr(), i, argument.release().ptr());
  }
  return Call(function, tuple);
}

absl::Status CheckResultCount(nb::handle results, size_t count) {
  if (!PyList_Check(results.ptr())) return Internal("expected a list");
  if (PyList_GET_SIZE(results.ptr()) != count) {
    return InvalidArgument("the function returned ", nb::len(results),
                           " values, not ", count);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> TakeResult(nb::handle results, size_t index,
                                  DataType dtype) {
  const nb::handle result = PyList_GET_ITEM(results.ptr(), index);
  if (!nb::isinstance<Tensor>(result)) return FromNumpy(result, dtype);
  const Tensor& tensor = nb::cast<const Tensor&>(result);
  if (tensor.dtype() != dtype) {
    return InvalidArgument("value ", index, " is ", tensor.dtype(), ", not ",
                           dtype);
  }
  return tensor;
}

void BindCallbacks(nb::module_& module) {
  WatchForExit();
  BindAnchors(module);
  module.def("callback",
             [](nb::object function, nb::object identity, bool takes_numpy) {
               return Tensor::Resource(std::make_shared<Callback>(
                   std::move(function), std::move(identity), takes_numpy));
             });
}

}  // namespace headrace::python
