// Conversions between numeric dtypes.

#ifndef HEADRACE_KERNELS_MATH_CAST_H_
#define HEADRACE_KERNELS_MATH_CAST_H_

#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/type_dispatch.h"

namespace headrace::math {

// Like static_cast, but defined for every value. As on x86, a float goes to a
// narrow integer by way of int32, and becomes the smallest int32 or int64 if it
// is out of that range. A complex number loses its imaginary part.
template <typename To, typename From>
To Convert(From x) {
  constexpr DataType kFrom = kDataTypeOf<From>;
  constexpr DataType kTo = kDataTypeOf<To>;
  if constexpr (IsIn(kFrom, kComplexTypes) && !IsIn(kTo, kComplexTypes)) {
    return Convert<To>(x.real());
  } else if constexpr (IsIn(kFrom, kHalfTypes)) {
    return Convert<To>(static_cast<float>(x));
  } else if constexpr (IsIn(kFrom, kFloatTypes) && IsIn(kTo, kIntegerTypes)) {
    if (kTo == DataType::kUint64 && x >= 0x1p63f && x < 0x1p64f) {
      return static_cast<To>(x);
    }
    using Wide = std::conditional_t<sizeof(To) == 8 || kTo == DataType::kUint32,
                                    int64_t, int32_t>;
    constexpr Wide kLowest = std::numeric_limits<Wide>::min();
    constexpr From kBound = -static_cast<From>(kLowest);
    return static_cast<To>(std::abs(x) < kBound ? static_cast<Wide>(x)
                                                : kLowest);
  } else {
    return static_cast<To>(x);
  }
}

// `tensor` with each element converted. Shares it if the dtype is its own.
absl::StatusOr<Tensor> Cast(const Tensor& tensor, DataType dtype);

// Converts `from` into `to`, which has as many elements.
absl::Status CastInto(const Tensor& from, Tensor& to);

// The dtype of ComputeType.
constexpr DataType ComputeDataType(DataType dtype) {
  return IsIn(dtype, kHalfTypes) ? DataType::kFloat32 : dtype;
}

// Fills `out` from a tensor of its shape and of `dtype`, which `compute` fills.
// That is `out` itself if the dtypes agree. Does nothing if `out` is empty.
absl::Status ComputeAs(DataType dtype, Tensor& out,
                       absl::FunctionRef<absl::Status(Tensor&)> compute);

// For an op whose one output has the dtype of input 0. Allocates the output and
// has `compute` fill it from that input, both in the ComputeDataType.
absl::Status ComputeWidened(
    KernelContext& ctx,
    absl::FunctionRef<absl::Status(const Tensor& x, Tensor& out)> compute);

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_CAST_H_
