// Special functions, from Eigen and the C library.

#include <cmath>
#include <numbers>

#include "headrace/kernels/math/elementwise.h"
#include "unsupported/Eigen/SpecialFunctions"

namespace headrace::math {
namespace {

namespace special = Eigen::numext;

// Each function is compiled once, for double.
template <auto kFunction>
struct InDouble {
  static constexpr bool kCostly = true;

  template <typename T>
  T operator()(T x, auto... y) const {
    return static_cast<T>(kFunction(x, y...));
  }
};

// std::lgamma writes to a global variable.
double LogGamma(double x) {
  int sign;
  return lgamma_r(x, &sign);
}

double Digamma(double x) { return x == 0 ? -HUGE_VAL : special::digamma(x); }

double InverseErf(double x) {
  // Forming (1 - |x|) / 2 loses the digits of a small x, and a step of Newton's
  // method restores them.
  const double size = std::abs(x);
  double y = -special::ndtri((1 - size) / 2) / std::numbers::sqrt2;
  if (size < 0.5) {
    y -= (std::erf(y) - size) * std::exp(y * y) / std::numbers::inv_sqrtpi / 2;
  }
  return std::copysign(y, x);
}

template <auto kFunction>
constexpr auto kUnary = Unary<InDouble<kFunction>, kFloatTypes>;
template <auto kFunction>
constexpr auto kBinary = Binary<InDouble<kFunction>, kFloatTypes>;

HR_REGISTER_OP("Lgamma(x: T) -> (y: T)").With(kUnary<LogGamma>);
HR_REGISTER_OP("Digamma(x: T) -> (y: T)").With(kUnary<Digamma>);
HR_REGISTER_OP("Erfinv(x: T) -> (y: T)").With(kUnary<InverseErf>);
HR_REGISTER_OP("Ndtri(x: T) -> (y: T)").With(kUnary<special::ndtri<double>>);
HR_REGISTER_OP("BesselI0(x: T) -> (y: T)")
    .With(kUnary<special::bessel_i0<double>>);
HR_REGISTER_OP("BesselI0e(x: T) -> (y: T)")
    .With(kUnary<special::bessel_i0e<double>>);
HR_REGISTER_OP("BesselI1(x: T) -> (y: T)")
    .With(kUnary<special::bessel_i1<double>>);
HR_REGISTER_OP("BesselI1e(x: T) -> (y: T)")
    .With(kUnary<special::bessel_i1e<double>>);
HR_REGISTER_OP("Igamma(a: T, x: T) -> (z: T)")
    .With(kBinary<special::igamma<double>>);
HR_REGISTER_OP("Igammac(a: T, x: T) -> (z: T)")
    .With(kBinary<special::igammac<double>>);

}  // namespace
}  // namespace headrace::math
