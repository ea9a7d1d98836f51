// Functions of two numbers, beyond the basic arithmetic.

#include <cmath>
#include <complex>
#include <concepts>
#include <string_view>

#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/arithmetic.h"
#include "headrace/kernels/math/elementwise.h"
#include "headrace/kernels/math/simd_loops.h"

namespace headrace::math {
namespace {

struct Power {
  static constexpr bool kCostly = true;
  static constexpr std::string_view kError =
      "an integer cannot be raised to a negative power";
  static bool Accepts(auto y) { return y >= 0; }
  static constexpr BinaryLoop kFloatLoop = RaiseFloats;

  template <typename T>
  T operator()(T x, T y) const {
    return y == T(2) ? x * x : std::pow(x, y);
  }
  template <std::integral T>
  T operator()(T x, T y) const {
    T result = 1;
    for (; y != 0; y >>= 1, x = Multiply()(x, x)) {
      if (y & 1) result = Multiply()(result, x);
    }
    return result;
  }
};

struct SquaredDifference {
  template <typename T>
  T operator()(T x, T y) const {
    const T difference = Subtract()(x, y);
    return Multiply()(difference, difference);
  }
  template <typename T>
  std::complex<T> operator()(std::complex<T> x, std::complex<T> y) const {
    return std::norm(x - y);
  }
};

struct DivideOrZero {
  template <typename T>
  T operator()(T x, T y) const {
    return y == T(0) ? T(0) : x / y;
  }
};

struct MultiplyOrZero {
  template <typename T>
  T operator()(T x, T y) const {
    return y == T(0) ? T(0) : x * y;
  }
};

struct XOverY {
  template <typename T>
  T operator()(T x, T y) const {
    return x == T(0) ? T(0) : x / y;
  }
};

struct XLogY {
  static constexpr bool kCostly = true;
  template <typename T>
  T operator()(T x, T y) const {
    return x == T(0) ? T(0) : x * std::log(y);
  }
};

struct XLog1pY {
  static constexpr bool kCostly = true;
  template <typename T>
  T operator()(T x, T y) const {
    return x == T(0) ? T(0) : x * std::log1p(y);
  }
};

struct Atan2 {
  static constexpr bool kCostly = true;
  auto operator()(auto y, auto x) const { return std::atan2(y, x); }
};

struct NextAfter {
  static constexpr bool kCostly = true;
  auto operator()(auto x, auto y) const { return std::nextafter(x, y); }
};

struct MakeComplex {
  auto operator()(auto real, auto imag) const {
    return std::complex(real, imag);
  }
};

HR_REGISTER_OP("Pow(x: T, y: T) -> (z: T)")
    .With(Binary<Power, kSignedTypes | kInexactTypes>);
HR_REGISTER_OP("SquaredDifference(x: T, y: T) -> (z: T)")
    .With(Binary<SquaredDifference, kIndexTypes | kInexactTypes>);
HR_REGISTER_OP("DivNoNan(x: T, y: T) -> (z: T)")
    .With(Binary<DivideOrZero, kInexactTypes>);
HR_REGISTER_OP("MulNoNan(x: T, y: T) -> (z: T)")
    .With(Binary<MultiplyOrZero, kInexactTypes>);
HR_REGISTER_OP("Xdivy(x: T, y: T) -> (z: T)")
    .With(Binary<XOverY, kInexactTypes>);
HR_REGISTER_OP("Xlogy(x: T, y: T) -> (z: T)")
    .With(Binary<XLogY, kInexactTypes>);
HR_REGISTER_OP("Xlog1py(x: T, y: T) -> (z: T)")
    .With(Binary<XLog1pY, kFloatTypes>);
HR_REGISTER_OP("Atan2(y: T, x: T) -> (z: T)").With(Binary<Atan2, kFloatTypes>);
HR_REGISTER_OP("NextAfter(x1: T, x2: T) -> (output: T)")
    .With(Binary<NextAfter, kWideFloatTypes>);

HR_REGISTER_OP("Complex(real: T, imag: T) -> (out: Tout)")
    .With(Binary<MakeComplex, kWideFloatTypes>)
    .Attr("T: {float32, float64} = float32")
    .Attr("Tout: complex = complex64")
    .Shape([](InferenceContext& c) {
      const DataType out = c.attr("Tout").type();
      if (DataTypeSize(out) == 2 * DataTypeSize(c.input_dtype(0))) {
        return BroadcastShape(c);
      }
      return AsTypeError(InvalidArgument("the parts of a ", out, " are not ",
                                         c.input_dtype(0)));
    });

}  // namespace
}  // namespace headrace::math
