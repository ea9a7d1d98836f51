#ifndef HEADRACE_KERNELS_ARRAY_ND_INDEX_H_
#define HEADRACE_KERNELS_ARRAY_ND_INDEX_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/tensor.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {

// The last dimension of `indices` holds coordinates in the leading dimensions
// of `shape`, which has at least as many. Returns the row-major position, among
// those dimensions, of the coordinates numbered `row`.
inline absl::StatusOr<int64_t> NdPosition(const Tensor& indices, int64_t row,
                                          const TensorShape& shape) {
  const int64_t depth = indices.dim(-1);
  int64_t position = 0;
  for (int axis = 0; axis < depth; ++axis) {
    const int64_t index = IndexAt(indices, row * depth + axis);
    if (index < 0 || index >= shape.dim(axis)) {
      return InvalidArgument(
          "indices[", row,
          "] = ", SummarizeValues(indices.View(row * depth, {depth})),
          " is outside the shape ", shape);
    }
    position = position * shape.dim(axis) + index;
  }
  return position;
}

// The shape of what `indices` pick from a tensor of shape `shape`.
inline absl::StatusOr<TensorShape> NdPickedShape(const TensorShape& indices,
                                                 const TensorShape& shape) {
  if (indices.is_scalar() ||
      (shape.has_rank() && indices.dim(-1) > shape.rank())) {
    return InvalidArgument("indices of shape ", indices,
                           " do not index a tensor of shape ", shape);
  }
  if (indices.dim(-1) == kUnknownDim) return TensorShape::Unknown();
  return indices.Subshape(0, indices.rank() - 1)
      .Concatenate(shape.Subshape(indices.dim(-1)));
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_ARRAY_ND_INDEX_H_
