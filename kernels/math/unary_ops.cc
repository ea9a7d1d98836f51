// Functions of one number.

#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>

#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/arithmetic.h"
#include "headrace/kernels/math/elementwise.h"
#include "headrace/kernels/math/simd_loops.h"

namespace headrace::math {
namespace {

// Registers the op `name`, which computes the expression in `x`, a T.
#define HR_UNARY_OP(name, input, output, types, traits, ...)  \
  struct name##Function : traits {                            \
    template <typename T>                                     \
    T operator()(T x) const {                                 \
      return __VA_ARGS__;                                     \
    }                                                         \
  };                                                          \
  HR_REGISTER_OP(#name "(" #input ": T) -> (" #output ": T)") \
      .With(Unary<name##Function, types>)

#define HR_FUNCTION(name, ...) HR_UNARY_OP(name, x, y, __VA_ARGS__)
#define HR_ACTIVATION(name, ...) \
  HR_UNARY_OP(name, features, activations, __VA_ARGS__)

struct Plain {};
struct Costly {
  static constexpr bool kCostly = true;
};
// The same two, with a vector loop for float.
template <UnaryLoop kLoop>
struct PlainBy {
  static constexpr UnaryLoop kFloatLoop = kLoop;
};
template <UnaryLoop kLoop>
struct CostlyBy : Costly, PlainBy<kLoop> {};

template <typename T>
T Sign(T x) {
  return x != x ? x : T((x > 0) - (x < 0));
}
template <typename T>
std::complex<T> Sign(std::complex<T> x) {
  return x == T(0) ? x : x / std::abs(x);
}

// Halves go to the even neighbor.
template <typename T>
T Round(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    return std::rint(x);
  }
}

template <typename T>
T Abs(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x < 0 ? Negate()(x) : x;
  } else {
    return std::abs(x);
  }
}

template <typename T>
T Expm1(T x) {
  return std::expm1(x);
}
template <typename T>
std::complex<T> Expm1(std::complex<T> x) {
  return T(2) * std::exp(x / T(2)) * std::sinh(x / T(2));
}

template <typename T>
T Log1p(T x) {
  return std::log1p(x);
}
template <typename T>
std::complex<T> Log1p(std::complex<T> x) {
  return std::log(T(1) + x);
}

HR_REGISTER_OP("Neg(x: T) -> (y: T)")
    .With(Unary<Negate, kSignedTypes | kInexactTypes>);
HR_FUNCTION(Abs, kRealTypes, Plain, Abs(x));
HR_FUNCTION(Sign, kSignedTypes | kInexactTypes, Plain, Sign(x));
HR_FUNCTION(Square, kNumberTypes, Plain, Multiply()(x, x));
HR_FUNCTION(Round, kRealTypes, PlainBy<RoundFloats>, Round(x));
HR_FUNCTION(Rint, kFloatTypes, PlainBy<RoundFloats>, std::rint(x));
HR_FUNCTION(Floor, kFloatTypes, PlainBy<FloorFloats>, std::floor(x));
HR_FUNCTION(Ceil, kFloatTypes, PlainBy<CeilFloats>, std::ceil(x));
HR_FUNCTION(Reciprocal, kInexactTypes, Plain, T(1) / x);
HR_FUNCTION(Sqrt, kInexactTypes, Plain, std::sqrt(x));
HR_FUNCTION(Rsqrt, kInexactTypes, Plain, T(1) / std::sqrt(x));
HR_FUNCTION(Exp, kInexactTypes, CostlyBy<ExpFloats>, std::exp(x));
HR_FUNCTION(Log, kInexactTypes, CostlyBy<LogFloats>, std::log(x));
HR_FUNCTION(Log1p, kInexactTypes, CostlyBy<Log1pFloats>, Log1p(x));
HR_FUNCTION(Expm1, kInexactTypes, Costly, Expm1(x));
HR_FUNCTION(Sin, kInexactTypes, CostlyBy<SinFloats>, std::sin(x));
HR_FUNCTION(Cos, kInexactTypes, CostlyBy<CosFloats>, std::cos(x));
HR_FUNCTION(Tan, kInexactTypes, Costly, std::tan(x));
HR_FUNCTION(Asin, kInexactTypes, Costly, std::asin(x));
HR_FUNCTION(Acos, kInexactTypes, Costly, std::acos(x));
HR_FUNCTION(Atan, kInexactTypes, Costly, std::atan(x));
HR_FUNCTION(Sinh, kInexactTypes, Costly, std::sinh(x));
HR_FUNCTION(Cosh, kInexactTypes, Costly, std::cosh(x));
HR_FUNCTION(Tanh, kInexactTypes, CostlyBy<TanhFloats>, std::tanh(x));
HR_FUNCTION(Asinh, kInexactTypes, Costly, std::asinh(x));
HR_FUNCTION(Acosh, kInexactTypes, Costly, std::acosh(x));
HR_FUNCTION(Atanh, kInexactTypes, Costly, std::atanh(x));
HR_FUNCTION(Sigmoid, kInexactTypes, CostlyBy<SigmoidFloats>,
            T(1) / (T(1) + std::exp(-x)));
HR_FUNCTION(Erf, kFloatTypes, Costly, std::erf(x));
HR_FUNCTION(Erfc, kFloatTypes, Costly, std::erfc(x));
HR_UNARY_OP(Conj, input, output, kComplexTypes, Plain, std::conj(x));

HR_ACTIVATION(Relu, kRealTypes, Plain, Maximum()(x, T(0)));
HR_ACTIVATION(Relu6, kRealTypes, Plain, Minimum()(Maximum()(x, T(0)), T(6)));
HR_ACTIVATION(Elu, kFloatTypes, Costly, x < 0 ? std::expm1(x) : x);
HR_ACTIVATION(Softplus, kFloatTypes, Costly,
              Maximum()(x, T(0)) + std::log1p(std::exp(-std::abs(x))));
HR_ACTIVATION(Softsign, kFloatTypes, Plain, x / (1 + std::abs(x)));

struct IsNan {
  bool operator()(auto x) const { return std::isnan(x); }
};
struct IsInf {
  bool operator()(auto x) const { return std::isinf(x); }
};
struct IsFinite {
  bool operator()(auto x) const { return std::isfinite(x); }
};

HR_REGISTER_OP("IsNan(x: T) -> (y: bool)").With(Unary<IsNan, kFloatTypes>);
HR_REGISTER_OP("IsInf(x: T) -> (y: bool)").With(Unary<IsInf, kFloatTypes>);
HR_REGISTER_OP("IsFinite(x: T) -> (y: bool)")
    .With(Unary<IsFinite, kFloatTypes>);

struct RealPart {
  auto operator()(auto x) const { return x.real(); }
};
struct ImaginaryPart {
  auto operator()(auto x) const { return x.imag(); }
};
struct Magnitude {
  double operator()(Complex128 x) const { return std::abs(x); }
};
absl::StatusOr<UnaryLoop> FindMagnitude(DataType dtype) {
  return dtype == DataType::kComplex64 ? MagnitudeFloats
                                       : MapUnary<Magnitude, Complex128>;
}
struct Angle {
  auto operator()(auto x) const { return std::arg(x); }
};

template <UnaryFinder kFind>
void ComplexToReal(OpBuilder& op) {
  DefineUnary(op, kComplexTypes, kFind);
  op.Attr("T: complex = complex64")
      .Attr("Tout: {float32, float64} = float32")
      .Shape([](InferenceContext& c) {
        const DataType out = c.attr("Tout").type();
        if (2 * DataTypeSize(out) == DataTypeSize(c.input_dtype(0))) {
          return UnchangedShape(c);
        }
        return AsTypeError(InvalidArgument("the parts of a ", c.input_dtype(0),
                                           " are not ", out));
      });
}

HR_REGISTER_OP("Real(input: T) -> (output: Tout)")
    .With(ComplexToReal<FindUnary<RealPart, kComplexTypes>>);
HR_REGISTER_OP("Imag(input: T) -> (output: Tout)")
    .With(ComplexToReal<FindUnary<ImaginaryPart, kComplexTypes>>);
HR_REGISTER_OP("Angle(input: T) -> (output: Tout)")
    .With(ComplexToReal<FindUnary<Angle, kComplexTypes>>);
HR_REGISTER_OP("ComplexAbs(x: T) -> (y: Tout)")
    .With(ComplexToReal<FindMagnitude>);

}  // namespace
}  // namespace headrace::math
