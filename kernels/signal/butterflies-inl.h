// Fourier transforms of as many signals as a vector has lanes.

// Highway includes this once for each instruction set.
#if defined(HEADRACE_KERNELS_SIGNAL_BUTTERFLIES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef HEADRACE_KERNELS_SIGNAL_BUTTERFLIES_INL_H_
#undef HEADRACE_KERNELS_SIGNAL_BUTTERFLIES_INL_H_
#else
#define HEADRACE_KERNELS_SIGNAL_BUTTERFLIES_INL_H_
#endif

#include <complex>
#include <numbers>

#include "absl/types/span.h"
#include "headrace/kernels/signal/butterflies.h"
#include "headrace/kernels/transpose-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::spectral::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using headrace::HWY_NAMESPACE::Transpose;

using Complex = std::complex<float>;
using Floats = hn::Vec<hn::ScalableTag<float>>;
constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// One complex number of each signal.
struct Point {
  // GCC compiles an implicit constructor for the baseline instruction set.
  HWY_INLINE Point() {}  // NOLINT(modernize-use-equals-default)
  HWY_INLINE Point(Floats real, Floats imag) : real(real), imag(imag) {}

  Floats real;
  Floats imag;
};

HWY_INLINE Point Load(const float* work, int index) {
  return {hn::Load(kFloats, work + 2 * index * kLanes),
          hn::Load(kFloats, work + (2 * index + 1) * kLanes)};
}

HWY_INLINE void Store(Point point, float* work, int index) {
  hn::Store(point.real, kFloats, work + 2 * index * kLanes);
  hn::Store(point.imag, kFloats, work + (2 * index + 1) * kLanes);
}

HWY_INLINE Point Plus(Point a, Point b) {
  return {hn::Add(a.real, b.real), hn::Add(a.imag, b.imag)};
}

HWY_INLINE Point Minus(Point a, Point b) {
  return {hn::Sub(a.real, b.real), hn::Sub(a.imag, b.imag)};
}

HWY_INLINE Point Times(Point a, Complex factor) {
  const Floats real = hn::Set(kFloats, factor.real());
  const Floats imag = hn::Set(kFloats, factor.imag());
  return {hn::NegMulAdd(a.imag, imag, hn::Mul(a.real, real)),
          hn::MulAdd(a.real, imag, hn::Mul(a.imag, real))};
}

HWY_INLINE Point Scaled(Point a, float factor) {
  const Floats each = hn::Set(kFloats, factor);
  return {hn::Mul(a.real, each), hn::Mul(a.imag, each)};
}

// Makes `low` a - ib, and `high` a + ib.
HWY_INLINE void Cross(Point a, Point b, Point& low, Point& high) {
  low = {hn::Add(a.real, b.imag), hn::Sub(a.imag, b.real)};
  high = {hn::Sub(a.real, b.imag), hn::Add(a.imag, b.real)};
}

// The transforms of a few points, in place.
HWY_INLINE void Butterfly(Point (&x)[2]) {
  const Point sum = Plus(x[0], x[1]);
  x[1] = Minus(x[0], x[1]);
  x[0] = sum;
}

HWY_INLINE void Butterfly(Point (&x)[3]) {
  constexpr float kSine = std::numbers::sqrt3_v<float> / 2;
  const Point sum = Plus(x[1], x[2]);
  Cross(Minus(x[0], Scaled(sum, 0.5f)), Scaled(Minus(x[1], x[2]), kSine), x[1],
        x[2]);
  x[0] = Plus(x[0], sum);
}

HWY_INLINE void Butterfly(Point (&x)[4]) {
  const Point even = Plus(x[0], x[2]);
  const Point odd = Plus(x[1], x[3]);
  Cross(Minus(x[0], x[2]), Minus(x[1], x[3]), x[1], x[3]);
  x[0] = Plus(even, odd);
  x[2] = Minus(even, odd);
}

HWY_INLINE void Butterfly(Point (&x)[5]) {
  // Of a fifth of a turn, and of two fifths.
  constexpr float kCos1 = 0.309016994f, kSin1 = 0.951056516f;
  constexpr float kCos2 = -0.809016994f, kSin2 = 0.587785252f;
  const Point sum1 = Plus(x[1], x[4]), gap1 = Minus(x[1], x[4]);
  const Point sum2 = Plus(x[2], x[3]), gap2 = Minus(x[2], x[3]);
  Cross(Plus(x[0], Plus(Scaled(sum1, kCos1), Scaled(sum2, kCos2))),
        Plus(Scaled(gap1, kSin1), Scaled(gap2, kSin2)), x[1], x[4]);
  Cross(Plus(x[0], Plus(Scaled(sum1, kCos2), Scaled(sum2, kCos1))),
        Minus(Scaled(gap1, kSin2), Scaled(gap2, kSin1)), x[2], x[3]);
  x[0] = Plus(x[0], Plus(sum1, sum2));
}

HWY_INLINE void Butterfly(Point (&x)[7]) {
  // Of each number of sevenths of a turn.
  constexpr float kCos[] = {1,
                            0.623489802f,
                            -0.222520934f,
                            -0.900968868f,
                            -0.900968868f,
                            -0.222520934f,
                            0.623489802f};
  constexpr float kSin[] = {0,
                            0.781831482f,
                            0.974927912f,
                            0.433883739f,
                            -0.433883739f,
                            -0.974927912f,
                            -0.781831482f};
  const Point sums[] = {Plus(x[1], x[6]), Plus(x[2], x[5]), Plus(x[3], x[4])};
  const Point gaps[] = {Minus(x[1], x[6]), Minus(x[2], x[5]),
                        Minus(x[3], x[4])};
  HWY_UNROLL(3)
  for (int k = 1; k <= 3; ++k) {
    const auto weigh = [k](const Point* terms, const float* factors) HWY_ATTR {
      return Plus(Plus(Scaled(terms[0], factors[k]),
                       Scaled(terms[1], factors[2 * k % 7])),
                  Scaled(terms[2], factors[3 * k % 7]));
    };
    Cross(Plus(x[0], weigh(sums, kCos)), weigh(gaps, kSin), x[k], x[7 - k]);
  }
  x[0] = Plus(Plus(x[0], sums[0]), Plus(sums[1], sums[2]));
}

// Joins each kRadix transforms of `span` points into one.
template <int kRadix>
void Join(absl::Span<const Complex> roots, int span, float* work) {
  const int points = roots.size() / 2;
  const int step = roots.size() / (kRadix * span);
  for (int first = 0; first < points; first += kRadix * span) {
    for (int k = 0; k < span; ++k) {
      Point x[kRadix];
      for (int j = 0; j < kRadix; ++j) {
        x[j] = Load(work, first + k + j * span);
        if (j > 0 && k > 0) x[j] = Times(x[j], roots[j * k * step]);
      }
      Butterfly(x);
      for (int j = 0; j < kRadix; ++j) Store(x[j], work, first + k + j * span);
    }
  }
}

// Transforms the points in `work`, each of which was put at its place.
inline void TransformLanes(const Butterflies& plan, float* work) {
  int span = 1;
  for (const int radix : plan.radices) {
    if (radix == 2) Join<2>(plan.roots, span, work);
    if (radix == 3) Join<3>(plan.roots, span, work);
    if (radix == 4) Join<4>(plan.roots, span, work);
    if (radix == 5) Join<5>(plan.roots, span, work);
    if (radix == 7) Join<7>(plan.roots, span, work);
    span *= radix;
  }
}

}  // namespace headrace::spectral::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // HEADRACE_KERNELS_SIGNAL_BUTTERFLIES_INL_H_
