// What the shape functions and kernels of the array ops have in common.

#ifndef HEADRACE_KERNELS_ARRAY_SHAPE_UTIL_H_
#define HEADRACE_KERNELS_ARRAY_SHAPE_UTIL_H_

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {

// Like InferenceContext::input_ints, but without an allocation for the few
// entries of a shape, since kernels run their shape functions on each call.
using MaybeInts = absl::InlinedVector<std::optional<int64_t>, 4>;
std::optional<MaybeInts> IntsOf(const InferenceContext& c, int index);

// The shape that a vector of sizes, or a single size, describes.
absl::StatusOr<TensorShape> ShapeFromSizes(const InferenceContext& c,
                                           int index);

// The entries of an input of which some, but not all, are known. Otherwise
// null: constant folding needs no help.
const PartialInts* PartlyKnownInts(const InferenceContext& c, int index);

// Sets the shape of an output whose elements come from input `source`. If they
// are datasets, what is known of those carries over.
void SetOutputFrom(InferenceContext& c, int output, int source,
                   TensorShape shape);

// The same for output 0, when its elements come from the first `count` inputs.
void SetOutputFromAll(InferenceContext& c, int count, TensorShape shape);

// The canonical form of the axis in input `index`, if it and `rank` are known.
absl::StatusOr<std::optional<int>> AxisInput(const InferenceContext& c,
                                             int index, int rank);

// The product of dimensions [begin, end) of a tensor.
inline int64_t SizeOf(const Tensor& tensor, int begin, int end = kMaxRank) {
  int64_t size = 1;
  for (int64_t dim : tensor.shape().dims().subspan(begin, end - begin)) {
    size *= dim;
  }
  return size;
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_ARRAY_SHAPE_UTIL_H_
