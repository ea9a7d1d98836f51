// Conversion of attributes and shapes to and from Python.

#ifndef HEADRACE_PYTHON_BINDINGS_ATTRS_H_
#define HEADRACE_PYTHON_BINDINGS_ATTRS_H_

#include "headrace/framework/op_def.h"
#include "headrace/python/bindings/status.h"

namespace headrace::python {

// Python holds a function by this, since nanobind's classes are mutable.
struct FunctionHandle {
  FunctionPtr function;
};

// A shape is None, or a sequence of sizes and Nones. A dtype is its number.
TensorShape ShapeFromPython(nb::handle shape);
nb::object ShapeToPython(const TensorShape& shape);
DataType DataTypeFromPython(nb::handle number);

// Converts each value to the kind that `op` declares for its key.
AttrMap AttrsFromPython(const OpDef& op, const nb::dict& attrs);

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_ATTRS_H_
