// What the ops that combine elements along an axis share.

#ifndef HEADRACE_KERNELS_MATH_FOLD_H_
#define HEADRACE_KERNELS_MATH_FOLD_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <tuple>

#include "absl/status/statusor.h"
#include "headrace/framework/tensor.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/math/arithmetic.h"

namespace headrace::math {

// A shape as seen from one of its axes.
struct AxisView {
  static AxisView Of(const TensorShape& shape, int axis) {
    return {shape.Subshape(0, axis).num_elements(), shape.dim(axis),
            shape.Subshape(axis + 1).num_elements()};
  }

  int64_t outer;
  int64_t size;
  int64_t inner;
};

// Calls `body.template operator()<F, T>()` with the function object of `kFold`
// and the C++ type of `dtype`, which is no 16-bit float.
template <Fold kFold, typename Body>
auto DispatchFold(DataType dtype, Body&& body) {
  constexpr bool kOrders = kFold == Fold::kMinimum || kFold == Fold::kMaximum;
  using F = std::tuple_element_t<static_cast<int>(kFold),
                                 std::tuple<Add, Multiply, Minimum, Maximum>>;
  return Dispatch<(kOrders ? kRealTypes : kNumberTypes) & ~kHalfTypes>(
      dtype, [&]<typename T>() { return body.template operator()<F, T>(); });
}

// What folding no elements gives.
template <typename T>
constexpr T Identity(Fold fold) {
  using Limits = std::numeric_limits<T>;
  switch (fold) {
    case Fold::kSum:
      return T(0);
    case Fold::kProduct:
      return T(1);
    case Fold::kMinimum:
      return Limits::has_infinity ? Limits::infinity() : Limits::max();
    case Fold::kMaximum:
      break;
  }
  return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
}

// Sets every element of a tensor of numbers to the identity.
inline absl::Status FillIdentity(Fold fold, Tensor& out) {
  return Dispatch<kNumberTypes>(out.dtype(), [&]<typename T>() {
    FillElements(Tensor::Scalar(T(Identity<ComputeType<T>>(fold))), out, 0,
                 out.size());
    return absl::OkStatus();
  });
}

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_FOLD_H_
