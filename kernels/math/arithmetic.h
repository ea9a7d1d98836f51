// The basic arithmetic on elements. Integers wrap, and NaN propagates.

#ifndef HEADRACE_KERNELS_MATH_ARITHMETIC_H_
#define HEADRACE_KERNELS_MATH_ARITHMETIC_H_

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "headrace/kernels/math/elementwise.h"
#include "headrace/kernels/math/simd_loops.h"

namespace headrace::math {

// `x` in a type whose sums and products cannot overflow.
template <typename T>
auto Wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(
        x);
  } else {
    return x;
  }
}

struct Add {
  static constexpr BinaryLoop kFloatLoop = AddFloats;
  template <typename T>
  T operator()(T x, T y) const {
    return Wrapping(x) + Wrapping(y);
  }
  String operator()(const String& x, const String& y) const;
};

struct Subtract {
  static constexpr BinaryLoop kFloatLoop = SubtractFloats;
  template <typename T>
  T operator()(T x, T y) const {
    return Wrapping(x) - Wrapping(y);
  }
};

struct Multiply {
  static constexpr BinaryLoop kFloatLoop = MultiplyFloats;
  template <typename T>
  T operator()(T x, T y) const {
    return Wrapping(x) * Wrapping(y);
  }
};

struct Negate {
  template <typename T>
  T operator()(T x) const {
    return -Wrapping(x);
  }
};

struct Minimum {
  static constexpr BinaryLoop kFloatLoop = MinimumFloats;
  template <typename T>
  T operator()(T x, T y) const {
    return y < x || y != y ? y : x;
  }
};

struct Maximum {
  static constexpr BinaryLoop kFloatLoop = MaximumFloats;
  template <typename T>
  T operator()(T x, T y) const {
    return x < y || y != y ? y : x;
  }
};

// The ways to fold many numbers into one.
enum class Fold { kSum, kProduct, kMinimum, kMaximum };

// The loop of Add, Multiply, Minimum or Maximum. It never returns false.
absl::StatusOr<BinaryLoop> FindFoldLoop(Fold fold, DataType dtype);

}  // namespace headrace::math

#endif  // HEADRACE_KERNELS_MATH_ARITHMETIC_H_
