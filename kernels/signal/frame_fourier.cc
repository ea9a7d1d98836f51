// A real signal of n samples is read as n / 2 complex numbers. These are
// transformed by butterflies of 2 to 5 points, and the result is untangled into
// the spectra of the even and the odd samples, which one more butterfly joins.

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

// Each round moves an entry's row and column by one bit.
HWY_INLINE void Transpose(Floats (&rows)[kLanes]) {
  HWY_UNROLL(4)
  for (int round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
    HWY_UNROLL(8)
    for (int i = 0; i < kLanes / 2; ++i) {
      const Floats a = rows[i], b = rows[i + kLanes / 2];
      next[2 * i] = hn::InterleaveWholeLower(kFloats, a, b);
      next[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, a, b);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

// Spare lanes repeat the last of the `count` frames.
void Spread(absl::Span<const int> places, const float* frames, int64_t count,
            int64_t width, float* work) {
  const int64_t used = std::min<int64_t>(width, places.size());
  const auto sample = [&](int64_t lane, int64_t i) {
    return frames + std::min(lane, count - 1) * width + i;
  };
  int64_t i = 0;
  for (; i + kLanes <= used; i += kLanes) {
    Floats rows[kLanes];
    HWY_UNROLL(16)
    for (int j = 0; j < kLanes; ++j) rows[j] = hn::LoadU(kFloats, sample(j, i));
    Transpose(rows);
    HWY_UNROLL(16)
    for (int j = 0; j < kLanes; ++j) {
      hn::Store(rows[j], kFloats, work + places[i + j] * kLanes);
    }
  }
  for (; i < used; ++i) {
    for (int j = 0; j < kLanes; ++j)
      work[places[i] * kLanes + j] = *sample(j, i);
  }
  for (; i < std::ssize(places); ++i) {
    hn::Store(hn::Zero(kFloats), kFloats, work + places[i] * kLanes);
  }
}

HWY_INLINE Point Bin(absl::Span<const Complex> roots, const float* work,
                     int k) {
  const int points = roots.size() / 2;
  const Point a = Load(work, k == points ? 0 : k);
  const Point b = Load(work, k == 0 ? 0 : points - k);
  const Point even = {hn::Add(a.real, b.real), hn::Sub(a.imag, b.imag)};
  const Point odd = {hn::Add(a.imag, b.imag), hn::Sub(b.real, a.real)};
  return Scaled(Plus(even, Times(odd, roots[k])), 0.5f);
}

void Untangle(absl::Span<const Complex> roots, const float* work, int64_t count,
              Complex* spectra) {
  const int bins = roots.size() / 2 + 1;
  int k = 0;
  for (; kLanes > 1 && k + kLanes / 2 <= bins; k += kLanes / 2) {
    Floats rows[kLanes];
    HWY_UNROLL(8)
    for (int j = 0; j < kLanes / 2; ++j) {
      const Point bin = Bin(roots, work, k + j);
      rows[2 * j] = bin.real;
      rows[2 * j + 1] = bin.imag;
    }
    Transpose(rows);
    HWY_UNROLL(16)
    for (int j = 0; j < kLanes; ++j) {
      if (j >= count) continue;
      hn::StoreU(rows[j], kFloats,
                 reinterpret_cast<float*>(spectra + j * bins + k));
    }
  }
  for (; k < bins; ++k) {
    const Point bin = Bin(roots, work, k);
    Complex lanes[kLanes];
    hn::StoreInterleaved2(bin.real, bin.imag, kFloats,
                          reinterpret_cast<float*>(lanes));
    for (int64_t j = 0; j < count; ++j) spectra[j * bins + k] = lanes[j];
  }
}

}  // namespace

void TransformFrames(absl::Span<const int> places,
                     absl::Span<const int> radices,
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
    Spread(places, frames + first * width, lanes, width, work);
    int span = 1;
    for (const int radix : radices) {
      if (radix == 2) Join<2>(roots, span, work);
      if (radix == 3) Join<3>(roots, span, work);
      if (radix == 4) Join<4>(roots, span, work);
      if (radix == 5) Join<5>(roots, span, work);
      span *= radix;
    }
    Untangle(roots, work, lanes, spectra + first * (length / 2 + 1));
  }
}

}  // namespace headrace::spectral::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::spectral {

namespace {

constexpr int kRadices[] = {5, 4, 3, 2};

}  // namespace

bool FrameFourier::Supports(int64_t length) {
  if (length < 4 || length > 4096 || length % 2 != 0) return false;
  for (const int radix : kRadices) {
    while (length % radix == 0) length /= radix;
  }
  return length == 1;
}

FrameFourier::FrameFourier(int length) {
  const int points = length / 2;
  int rest = points;
  for (const int radix : kRadices) {
    for (; rest % radix == 0; rest /= radix) radices_.push_back(radix);
  }
  // Complex numbers go to the reverse of their index's digits.
  for (int i = 0; i < points; ++i) {
    int place = 0;
    int digits = i;
    for (auto radix = radices_.rbegin(); radix != radices_.rend(); ++radix) {
      place = place * *radix + digits % *radix;
      digits /= *radix;
    }
    places_.insert(places_.end(), {2 * place, 2 * place + 1});
  }
  for (int k = 0; k < points; ++k) {
    roots_.emplace_back(std::polar(1.0, -2 * std::numbers::pi * k / length));
  }
  for (int k = 0; k < points; ++k) roots_.push_back(-roots_[k]);
}

HWY_EXPORT(TransformFrames);
void FrameFourier::Forward(const float* frames, int64_t count, int64_t width,
                           std::complex<float>* spectra) {
  HWY_DYNAMIC_DISPATCH(TransformFrames)
  (places_, radices_, roots_, work_, frames, count, width, spectra);
}

}  // namespace headrace::spectral
#endif  // HWY_ONCE
