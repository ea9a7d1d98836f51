// The one loop behind slicing, transposing, reversing, tiling and padding.

#ifndef HEADRACE_KERNELS_ARRAY_STRIDED_COPY_H_
#define HEADRACE_KERNELS_ARRAY_STRIDED_COPY_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// One dimension of the block to copy. The strides count elements. That of the
// source may be negative, to reverse, or zero, to repeat.
struct CopyAxis {
  int64_t size;
  int64_t from_stride;
  int64_t to_stride;
};
using CopyAxes = absl::InlinedVector<CopyAxis, 6>;

// Copies a block, whose axes are given outermost first, between tensors of one
// dtype. The offsets are those of its first element. Unless the block is empty
// it must lie within both tensors. They may be the same one, if no element is
// both read and written.
void CopyStrided(const Tensor& from, int64_t from_offset, Tensor& to,
                 int64_t to_offset, absl::Span<const CopyAxis> axes);

// The row-major strides of a shape that a tensor has.
TensorShape::Dims StridesOf(const TensorShape& shape);

// Fills `to` from `from`, whose shape must broadcast to that of `to`.
void CopyBroadcast(const Tensor& from, Tensor& to);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_ARRAY_STRIDED_COPY_H_
