// A real signal of n samples is read as n / 2 complex numbers. These are
// transformed by butterflies of 2 to 7 points, and the result is untangled into
// the spectra of the even and the odd samples, which one more butterfly joins.

#include "headrace/kernels/signal/frame_fourier.h"

#include <algorithm>

#include "absl/types/span.h"
#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/signal/frame_fourier.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "headrace/kernels/signal/butterflies-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::spectral::HWY_NAMESPACE {
namespace {

// Spare lanes repeat the last of the `count` frames.
void Spread(absl::Span<const int> places, const float* frames, int64_t count,
            int64_t width, float* work) {
  const int64_t length = 2 * std::ssize(places);
  const int64_t used = std::min(width, length);
  const auto place = [&](int64_t i) {
    return work + (2 * places[i / 2] + i % 2) * kLanes;
  };
  const auto sample = [&](int64_t lane, int64_t i) {
    return frames + std::min(lane, count - 1) * width + i;
  };
  int64_t i = 0;
  for (; i + kLanes <= used; i += kLanes) {
    Floats rows[kLanes];
    HWY_UNROLL(16)
    for (int j = 0; j < kLanes; ++j) rows[j] = hn::LoadU(kFloats, sample(j, i));
    Transpose(kFloats, rows);
    HWY_UNROLL(16)
    for (int j = 0; j < kLanes; ++j) {
      hn::Store(rows[j], kFloats, place(i + j));
    }
  }
  for (; i < used; ++i) {
    for (int j = 0; j < kLanes; ++j) place(i)[j] = *sample(j, i);
  }
  for (; i < length; ++i) {
    hn::Store(hn::Zero(kFloats), kFloats, place(i));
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
    Transpose(kFloats, rows);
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

void TransformFrames(const Butterflies& plan, TileMemory& memory,
                     const float* frames, int64_t count, int64_t width,
                     Complex* spectra) {
  memory.Reserve(plan.points() * sizeof(Point));
  auto* work = reinterpret_cast<float*>(memory.data());
  for (int64_t first = 0; first < count; first += kLanes) {
    const int64_t lanes = std::min(kLanes, count - first);
    Spread(plan.places, frames + first * width, lanes, width, work);
    TransformLanes(plan, work);
    Untangle(plan.roots, work, lanes, spectra + first * (plan.points() + 1));
  }
}

}  // namespace headrace::spectral::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::spectral {

bool FrameFourier::Supports(int64_t length) {
  return length >= 4 && length <= 4096 && length % 2 == 0 &&
         Butterflies::Supports(length);
}

HWY_EXPORT(TransformFrames);
void FrameFourier::Forward(const float* frames, int64_t count, int64_t width,
                           std::complex<float>* spectra) {
  HWY_DYNAMIC_DISPATCH(TransformFrames)
  (plan_, work_, frames, count, width, spectra);
}

}  // namespace headrace::spectral
#endif  // HWY_ONCE
