#include "headrace/python/bindings/attrs.h"

#include <string>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/errors.h"
#include "nanobind/stl/string.h"

namespace headrace::python {
namespace {

// Accepts whatever has __index__, as NumPy's integers and eager tensors do.
int64_t IntFromPython(nb::handle value) {
  const long long result = PyLong_AsLongLong(value.ptr());  // NOLINT
  if (result == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return result;
}

AttrValue ItemFromPython(AttrKind kind, nb::handle value) {
  switch (kind) {
    case AttrKind::kInt:
      return IntFromPython(value);
    case AttrKind::kFloat: {
      const double result = PyFloat_AsDouble(value.ptr());
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      return static_cast<float>(result);
    }
    case AttrKind::kBool:
      return static_cast<bool>(nb::bool_(value));
    case AttrKind::kString:
      if (nb::bytes bytes; nb::try_cast(value, bytes)) {
        return std::string(bytes.c_str(), bytes.size());
      }
      return nb::cast<std::string>(value);
    case AttrKind::kType:
      return DataTypeFromPython(value);
    case AttrKind::kShape:
      return ShapeFromPython(value);
    case AttrKind::kTensor:
      return nb::cast<Tensor>(value);
    default:
      return nb::cast<FunctionHandle>(value).function;
  }
}

AttrValue AttrFromPython(const AttrDef& def, nb::handle value) {
  if (!def.is_list) return ItemFromPython(def.kind, value);
  std::vector<AttrValue> items;
  for (nb::handle item : value) items.push_back(ItemFromPython(def.kind, item));
  return items;
}

}  // namespace

TensorShape ShapeFromPython(nb::handle shape) {
  if (shape.is_none()) return TensorShape::Unknown();
  TensorShape result;
  for (nb::handle size : shape) {
    result.AddDim(size.is_none() ? kUnknownDim : IntFromPython(size));
  }
  return result;
}

nb::object ShapeToPython(const TensorShape& shape) {
  if (!shape.has_rank()) return nb::none();
  nb::list sizes;
  for (int64_t size : shape.dims()) {
    sizes.append(size == kUnknownDim ? nb::none() : nb::object(nb::int_(size)));
  }
  return nb::tuple(sizes);
}

DataType DataTypeFromPython(nb::handle number) {
  const std::optional<DataType> type =
      DataTypeFromNumber(nb::cast<int>(number));
  if (!type) throw nb::type_error("unknown dtype");
  return *type;
}

AttrMap AttrsFromPython(const OpDef& op, const nb::dict& attrs) {
  AttrMap converted;
  for (const auto& [key, value] : attrs) {
    const auto name = nb::cast<std::string>(key);
    const auto refuse = [&] {
      Raise(AsTypeError(InvalidArgument(op.name, ": ", name, " cannot be ",
                                        nb::repr(value).c_str())),
            Phase::kTracing);
    };
    const AttrDef* def = op.FindAttr(name);
    // Those that no op declares are ints, or lists of them.
    const AttrDef mark = {.name = name,
                          .is_list = nb::isinstance<nb::list>(value)};
    if (IsStoredAttr(name)) def = &mark;
    if (def == nullptr) {
      Raise(AsTypeError(InvalidArgument(op.name, " has no attribute ", name)),
            Phase::kTracing);
    }
    try {
      converted.Set(name, AttrFromPython(*def, value));
    } catch (const nb::cast_error&) {
      refuse();
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError)) throw;
      refuse();
    }
  }
  return converted;
}

}  // namespace headrace::python
