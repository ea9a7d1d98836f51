// Conversion between tensors and NumPy arrays. All of it needs the GIL.

#ifndef HEADRACE_PYTHON_BINDINGS_NUMPY_H_
#define HEADRACE_PYTHON_BINDINGS_NUMPY_H_

#include <memory>

#include "headrace/framework/tensor.h"
#include "headrace/python/bindings/status.h"

namespace headrace::python {

// Call once, before the others.
void ImportNumpy();

// Copies an array that is C-contiguous and of the NumPy dtype for `dtype`. For
// strings that is `object`, with bytes or str items; for bfloat16, uint16.
Tensor FromNumpy(nb::handle array, DataType dtype);
// The same without a copy, for an array of numbers that never changes and
// that `owner` keeps alive.
Tensor BorrowNumpy(nb::handle array, DataType dtype,
                   std::shared_ptr<const void> owner);

// A writable array, or a NumPy scalar or bytes for rank 0. It takes over the
// tensor's buffer if nothing else refers to that, and otherwise copies it.
nb::object ToNumpy(Tensor tensor);

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_NUMPY_H_
