// From a run-time dtype to a C++ type.

#ifndef HEADRACE_FRAMEWORK_TYPE_DISPATCH_H_
#define HEADRACE_FRAMEWORK_TYPE_DISPATCH_H_

#include <complex>
#include <cstdint>
#include <type_traits>

#include "headrace/framework/errors.h"
#include "headrace/framework/types.h"

namespace headrace {

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;
HR_MAP_DATA_TYPE(Complex64, kComplex64);
HR_MAP_DATA_TYPE(Complex128, kComplex128);

// The type in which to do arithmetic on a T.
template <typename T>
using ComputeType =
    std::conditional_t<IsIn(kDataTypeOf<T>, kHalfTypes), float, T>;

// Calls `body.template operator()<T>()` for the C++ type of `type`:
//
//   return Dispatch<kRealTypes>(x.dtype(), [&]<typename T>() { ... });
//
// The body is compiled once for each type in `kTypes`, so name no more than are
// needed. It returns absl::Status or an absl::StatusOr; a dtype outside the
// set gives an error.
template <TypeSet kTypes, typename Body>
auto Dispatch(DataType type, Body&& body) {
  // clang-format off
#define HR_FOR_EACH_TYPE(X)                                                 \
  X(float) X(int32_t) X(int64_t) X(uint8_t) X(double) X(bool) X(int8_t)     \
  X(int16_t) X(uint16_t) X(uint32_t) X(uint64_t) X(Float16) X(BFloat16)     \
  X(Complex64) X(Complex128) X(String) X(Variant)
  // clang-format on
#define HR_FIRST(T)                             \
  if constexpr (IsIn(kDataTypeOf<T>, kTypes)) { \
    return std::type_identity<T>();             \
  } else
#define HR_CASE(T)                                  \
  if constexpr (IsIn(kDataTypeOf<T>, kTypes)) {     \
    if (type == kDataTypeOf<T>) {                   \
      return Result(body.template operator()<T>()); \
    }                                               \
  }
  auto first = [] { HR_FOR_EACH_TYPE(HR_FIRST) return; };
  using First = typename decltype(first())::type;
  using Result = decltype(body.template operator()<First>());
  HR_FOR_EACH_TYPE(HR_CASE)
  return Result(InvalidArgument("dtype ", type, " is not supported"));
#undef HR_CASE
#undef HR_FIRST
#undef HR_FOR_EACH_TYPE
}

// For code that only moves elements: calls the body with one type of each size,
// or with String or Variant. Access the tensor through `bits<T>()`.
template <typename Body>
auto DispatchBySize(DataType type, Body&& body) {
  if (type == DataType::kString) return body.template operator()<String>();
  if (IsIn(type, kHandleTypes)) return body.template operator()<Variant>();
  switch (DataTypeSize(type)) {
    case 1:
      return body.template operator()<uint8_t>();
    case 2:
      return body.template operator()<uint16_t>();
    case 4:
      return body.template operator()<uint32_t>();
    case 8:
      return body.template operator()<uint64_t>();
    default:
      return body.template operator()<Complex128>();
  }
}

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TYPE_DISPATCH_H_
