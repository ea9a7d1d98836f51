#include "headrace/kernels/array/channel_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "headrace/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/array/channel_copy.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A vector has no more pixels than this, and a line has at least as many.
constexpr int64_t kMinPixels = 32;

// Writes interleaved pixels by one permutation for as many whole ones as a
// vector holds. Each store overwrites what the one before had left over.
template <typename T, int kChannels>
void PermutePixels(const T* from, T* to, CopyAxis pixels, CopyAxis channels) {
  const hn::CappedTag<T, kMinPixels> d;
  const int64_t lanes = hn::Lanes(d);
  const int64_t step = lanes / kChannels;
  // The lane that has the first channel of the first pixel.
  const int64_t origin = (pixels.from_stride < 0 ? lanes - kChannels : 0) +
                         (channels.from_stride < 0 ? kChannels - 1 : 0);
  const auto offset = [&](int64_t i) {
    return i / kChannels * pixels.from_stride +
           i % kChannels * channels.from_stride;
  };
  T order[kMinPixels] = {};
  for (int64_t i = 0; i < step * kChannels; ++i) order[i] = origin + offset(i);
  const auto indices = hn::IndicesFromVec(d, hn::LoadU(d, order));

  const int64_t stride = std::abs(pixels.from_stride);
  int64_t pixel = 0;
  for (; step > 0 && (pixels.size - pixel) * stride >= lanes; pixel += step) {
    const auto some = hn::LoadU(d, from + pixel * pixels.from_stride - origin);
    hn::StoreU(hn::TableLookupLanes(some, indices), d, to + pixel * kChannels);
  }
  for (int64_t i = pixel * kChannels; i < pixels.size * kChannels; ++i) {
    std::memcpy(to + i, from + offset(i), sizeof(T));
  }
}

template <typename T, int kChannels>
void CopyPixels(const char* source, char* target, CopyAxis pixels,
                CopyAxis channels) {
  // Interleaving takes many more instructions for these.
  if constexpr (sizeof(T) == 4) {
    if (pixels.to_stride != 1 &&
        (pixels.from_stride != 1 || channels.from_stride == 0)) {
      return PermutePixels<T, kChannels>(reinterpret_cast<const T*>(source),
                                         reinterpret_cast<T*>(target), pixels,
                                         channels);
    }
  }
  const hn::CappedTag<T, kMinPixels> d;
  const int64_t lanes = hn::Lanes(d);
  const bool mirrors = pixels.from_stride < 0;
  const bool swaps = channels.from_stride < 0;
  for (int64_t next = 0; next < pixels.size; next += lanes) {
    // The last vector overlaps the one before it.
    const int64_t first = std::min(next, pixels.size - lanes);
    const T* from = reinterpret_cast<const T*>(source) +
                    (mirrors ? first + lanes - 1 : first) * pixels.from_stride;
    T* to = reinterpret_cast<T*>(target) + first * pixels.to_stride;
    hn::Vec<decltype(d)> a, b, c, e = hn::Zero(d);
    if (pixels.from_stride == 1) {
      a = hn::LoadU(d, from);
      b = hn::LoadU(d, from + channels.from_stride);
      c = hn::LoadU(d, from + 2 * channels.from_stride);
      if (kChannels == 4) e = hn::LoadU(d, from + 3 * channels.from_stride);
    } else if constexpr (kChannels == 3) {
      hn::LoadInterleaved3(d, swaps ? from - 2 : from, a, b, c);
      if (swaps) std::swap(a, c);
    } else {
      hn::LoadInterleaved4(d, swaps ? from - 3 : from, a, b, c, e);
      if (swaps) std::swap(a, e);
      if (swaps) std::swap(b, c);
    }
    if (mirrors) {
      a = hn::Reverse(d, a);
      b = hn::Reverse(d, b);
      c = hn::Reverse(d, c);
      e = hn::Reverse(d, e);
    }
    if (pixels.to_stride == 1) {
      hn::StoreU(a, d, to);
      hn::StoreU(b, d, to + channels.to_stride);
      hn::StoreU(c, d, to + 2 * channels.to_stride);
      if (kChannels == 4) hn::StoreU(e, d, to + 3 * channels.to_stride);
    } else if constexpr (kChannels == 3) {
      hn::StoreInterleaved3(a, b, c, d, to);
    } else {
      hn::StoreInterleaved4(a, b, c, e, d, to);
    }
  }
}

void CopyAnyPixels(int64_t width, const char* from, char* to, CopyAxis pixels,
                   CopyAxis channels) {
  const bool three = channels.size == 3;
  const auto copy =
      width == 1 ? (three ? CopyPixels<uint8_t, 3> : CopyPixels<uint8_t, 4>)
      : width == 2
          ? (three ? CopyPixels<uint16_t, 3> : CopyPixels<uint16_t, 4>)
          : (three ? CopyPixels<uint32_t, 3> : CopyPixels<uint32_t, 4>);
  copy(from, to, pixels, channels);
}

}  // namespace
}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(CopyAnyPixels);

bool CanCopyChannels(int64_t width, CopyAxis pixels, CopyAxis channels) {
  const bool reads_pixels = std::abs(pixels.from_stride) == channels.size &&
                            std::abs(channels.from_stride) == 1;
  const bool writes_pixels =
      pixels.to_stride == channels.size && channels.to_stride == 1;
  return width <= 4 && (channels.size == 3 || channels.size == 4) &&
         pixels.size >= HWY_STATIC_DISPATCH(kMinPixels) &&
         (reads_pixels ? writes_pixels || pixels.to_stride == 1
                       : writes_pixels && pixels.from_stride == 1);
}

void CopyChannels(int64_t width, const char* from, char* to, CopyAxis pixels,
                  CopyAxis channels) {
  HWY_DYNAMIC_DISPATCH(CopyAnyPixels)(width, from, to, pixels, channels);
}

}  // namespace headrace
#endif  // HWY_ONCE
