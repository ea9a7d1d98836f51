// Handing tensors to other libraries, and pipelines to other processes.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/foreign_values.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/python/bindings/callbacks/callback.h"
#include "headrace/python/bindings/gil.h"
#include "headrace/python/bindings/module.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/vector.h"

namespace headrace::python {
namespace {

using Code = nb::dlpack::dtype_code;

Code DlpackCode(DataType dtype) {
  if (dtype == DataType::kBool) return Code::Bool;
  if (dtype == DataType::kBFloat16) return Code::Bfloat;
  if (IsIn(dtype, kSignedTypes)) return Code::Int;
  if (IsIn(dtype, kUnsignedTypes)) return Code::UInt;
  if (IsIn(dtype, kFloatTypes)) return Code::Float;
  if (IsIn(dtype, kComplexTypes)) return Code::Complex;
  throw nb::buffer_error(
      absl::StrCat("DLPack has no form for a ", dtype, " tensor").c_str());
}

// A consumer may write to what it gets. So memory that anything else refers to,
// such as a row of a dataset's source, is not shared.
nb::ndarray<nb::array_api> Export(nb::object value, std::optional<bool> copy) {
  Tensor* tensor = nb::cast<Tensor*>(value);
  const nb::dlpack::dtype dtype = {
      static_cast<uint8_t>(DlpackCode(tensor->dtype())),
      static_cast<uint8_t>(8 * DataTypeSize(tensor->dtype())), 1};
  if (!tensor->is_exclusive() && copy == false) {
    throw nb::buffer_error(
        "this tensor shares its memory with another, so it must be copied");
  }
  if (!tensor->is_exclusive() || copy == true) {
    value = nb::cast(ValueOrRaise(DeepCopy(*tensor)));
    tensor = nb::cast<Tensor*>(value);
  }
  const std::vector<size_t> shape(tensor->shape().dims().begin(),
                                  tensor->shape().dims().end());
  return {tensor->mutable_data(), shape.size(), shape.data(),          value,
          /*strides=*/nullptr,    dtype,        nb::device::cpu::value};
}

nb::tuple Pack(const Tensor& value) {
  ForeignValues foreign;
  absl::StatusOr<std::string> graph;
  {
    const WithoutGil without_gil;
    graph = ExportGraph(ValueToGraph(value));
  }
  const std::string bytes = ValueOrRaise(std::move(graph));
  nb::list callbacks;
  for (const Variant& each : foreign.values()) {
    const auto* callback = dynamic_cast<const Callback*>(each.get());
    if (callback != nullptr) {
      callbacks.append(callback->Arguments());
    } else if (each->Identity() == "") {
      callbacks.append(nb::none());  // Such as a cache, which starts out empty.
    } else {
      throw nb::type_error(
          absl::StrCat("a ", each->type_name(), " cannot be pickled").c_str());
    }
  }
  return nb::make_tuple(nb::bytes(bytes.data(), bytes.size()), callbacks);
}

Tensor Unpack(const nb::bytes& bytes,
              const std::vector<std::optional<Tensor>>& callbacks) {
  std::vector<Variant> values;
  for (const std::optional<Tensor>& callback : callbacks) {
    if (callback && callback->dtype() != DataType::kResource) {
      throw nb::type_error("expected a callback");
    }
    if (callback) RaiseIfError(Callback::FromTensor(*callback).status());
    values.push_back(callback ? callback->scalar<Variant>() : nullptr);
  }
  const ForeignValues foreign(std::move(values));
  const std::string_view view(bytes.c_str(), bytes.size());
  absl::StatusOr<Tensor> value;
  {
    const WithoutGil without_gil;
    const absl::StatusOr<Output> graph = ImportGraph(view);
    value = graph.ok() ? EvaluateGraph(*graph) : graph.status();
  }
  return ValueOrRaise(std::move(value));
}

// What Python 3.12 and later do themselves for a class with `__buffer__`.
int GetBuffer(PyObject* self, Py_buffer* view, int flags) {
  const nb::object source =
      nb::steal(PyObject_CallMethod(self, "__buffer__", "i", flags));
  if (source.is_valid()) return PyObject_GetBuffer(source.ptr(), view, flags);
  view->obj = nullptr;
  return -1;
}

nb::object NewBufferType() {
  PyType_Slot slots[] = {{0, nullptr}, {0, nullptr}};
  if (PY_VERSION_HEX < 0x030C0000) {
    slots[0] = {Py_bf_getbuffer, reinterpret_cast<void*>(GetBuffer)};
  }
  PyType_Spec spec = {"headrace._core.Buffer", 0, 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type.is_valid()) throw nb::python_error();
  return type;
}

}  // namespace

void BindInterchange(nb::module_& module) {
  module.attr("Buffer") = NewBufferType();
  module.def("export_array", Export, nb::arg(), nb::arg().none());
  module.def("pack", Pack);
  module.def("unpack", Unpack);
}

}  // namespace headrace::python
