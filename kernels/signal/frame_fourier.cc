// A real signal of n samples is read as n / 2 complex numbers. These are
// transformed by radix-2 butterflies, and the result is untangled into the
// spectra of the even and the odd samples, which one more butterfly joins.

#include "headrace/kernels/signal/frame_fourier.h"

#include <algorithm>
#include <memory>
#include <numbers>

#include "absl/types/span.h"
#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/signal/frame_fourier.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::spectral::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Complex = std::complex<float>;
using Floats = hn::Vec<hn::ScalableTag<float>>;
constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// One complex number of each frame.
struct Point {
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

void Butterflies(absl::Span<const Complex> roots, float* work) {
  const int points = roots.size() - 1;
  for (int span = 1; span < points; span *= 2) {
    const int step = points / span;
    for (int first = 0; first < points; first += 2 * span) {
      for (int k = 0; k < span; ++k) {
        const Point a = Load(work, first + k);
        const Point b = Times(Load(work, first + k + span), roots[k * step]);
        Store(Plus(a, b), work, first + k);
        Store(Minus(a, b), work, first + k + span);
      }
    }
  }
}

void Untangle(absl::Span<const Complex> roots, const float* work, int64_t count,
              Complex* spectra) {
  const int points = roots.size() - 1;
  const Floats half = hn::Set(kFloats, 0.5f);
  for (int k = 0; k <= points; ++k) {
    const Point a = Load(work, k & (points - 1));
    const Point b = Load(work, -k & (points - 1));
    const Point even = {hn::Add(a.real, b.real), hn::Sub(a.imag, b.imag)};
    const Point odd = {hn::Add(a.imag, b.imag), hn::Sub(b.real, a.real)};
    const Point twice = Plus(even, Times(odd, roots[k]));
    Complex bins[kLanes];
    hn::StoreInterleaved2(hn::Mul(twice.real, half), hn::Mul(twice.imag, half),
                          kFloats, reinterpret_cast<float*>(bins));
    for (int64_t lane = 0; lane < count; ++lane) {
      spectra[lane * roots.size() + k] = bins[lane];
    }
  }
}

}  // namespace

void TransformFrames(absl::Span<const int> places,
                     absl::Span<const Complex> roots,
                     std::vector<float>& memory, const float* frames,
                     int64_t count, int64_t width, Complex* spectra) {
  const int64_t length = places.size();
  memory.resize((length + 1) * kLanes);
  void* start = memory.data();
  size_t space = memory.size() * sizeof(float);
  auto* work = static_cast<float*>(
      std::align(sizeof(Floats), length * sizeof(Floats), start, space));
  for (int64_t first = 0; first < count; first += kLanes) {
    const int64_t lanes = std::min(kLanes, count - first);
    std::fill_n(work, length * kLanes, 0.0f);
    for (int64_t i = 0; i < std::min(width, length); ++i) {
      float* to = work + places[i] * kLanes;
      for (int64_t lane = 0; lane < lanes; ++lane) {
        to[lane] = frames[(first + lane) * width + i];
      }
    }
    Butterflies(roots, work);
    Untangle(roots, work, lanes, spectra + first * roots.size());
  }
}

}  // namespace headrace::spectral::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::spectral {

FrameFourier::FrameFourier(int length) : places_(length) {
  // Complex numbers go to the reverse of their index's bits.
  for (int i = 2; i < length; i += 2) {
    places_[i] = places_[i / 4 * 2] / 2 + (i & 2 ? length / 2 : 0);
  }
  for (int i = 1; i < length; i += 2) places_[i] = places_[i - 1] + 1;
  for (int k = 0; k < length / 2; ++k) {
    roots_.emplace_back(std::polar(1.0, -2 * std::numbers::pi * k / length));
  }
  roots_.emplace_back(-1);
}

HWY_EXPORT(TransformFrames);
void FrameFourier::Forward(const float* frames, int64_t count, int64_t width,
                           std::complex<float>* spectra) {
  HWY_DYNAMIC_DISPATCH(TransformFrames)
  (places_, roots_, work_, frames, count, width, spectra);
}

}  // namespace headrace::spectral
#endif  // HWY_ONCE
