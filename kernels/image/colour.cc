#include "headrace/kernels/image/colour.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <type_traits>

#include "absl/container/fixed_array.h"
#include "headrace/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/colour.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <typename V>
HWY_INLINE V Splat(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <typename V>
HWY_INLINE V ClampToUnit(V x) {
  return hn::Clamp(x, Splat<V>(0), Splat<V>(1));
}

// Calls `map(a, b, c)` to change a vector of each channel in place, and stores
// the first `kOut` of them. The last pixels go through the same instructions.
template <int kOut, typename T, typename Map>
HWY_INLINE void ForEachPixel(absl::Span<const T> in, T* out, const Map& map) {
  const hn::ScalableTag<T> d;
  const auto step = [&](const T* from, T* to) HWY_ATTR {
    Vector<T> a, b, c;
    hn::LoadInterleaved3(d, from, a, b, c);
    map(a, b, c);
    if constexpr (kOut == 3) {
      hn::StoreInterleaved3(a, b, c, d, to);
    } else {
      hn::StoreU(a, d, to);
    }
  };
  const size_t pixels = in.size() / 3;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= pixels; i += hn::Lanes(d)) {
    step(in.data() + 3 * i, out + kOut * i);
  }
  T rest[3 * hn::MaxLanes(d)] = {};
  std::copy(in.begin() + 3 * i, in.end(), rest);
  step(rest, rest);
  std::copy_n(rest, kOut * (pixels - i), out + kOut * i);
}

// In sixths of a turn, from -1 to 5. That of gray is 0.
template <typename V>
HWY_INLINE V Hue(V r, V g, V b, V high, V range) {
  const V rise =
      hn::IfThenElse(r == high, g - b, hn::IfThenElse(g == high, b - r, r - g));
  const V base = hn::IfThenZeroElse(
      r == high, hn::IfThenElse(g == high, Splat<V>(2), Splat<V>(4)));
  return hn::IfThenElseZero(range > Splat<V>(0), base + rise / range);
}

// The colour of a hue from 0 to 6 whose channels span [low, low + range].
template <typename V>
HWY_INLINE void FromHue(V hue, V low, V range, V& r, V& g, V& b) {
  const V two = Splat<V>(2);
  r = low + range * ClampToUnit(hn::Abs(hue - Splat<V>(3)) - Splat<V>(1));
  g = low + range * ClampToUnit(two - hn::Abs(hue - two));
  b = low + range * ClampToUnit(two - hn::Abs(hue - Splat<V>(4)));
}

template <typename V>
HWY_INLINE V Saturation(V high, V range) {
  return hn::IfThenElseZero(high > Splat<V>(0), range / high);
}

template <typename T>
void Map(ColourMap map, T amount, absl::Span<const T> in, T* out) {
  using V = Vector<T>;
  const V zero = Splat<V>(0), six = Splat<V>(6);
  switch (map) {
    case ColourMap::kRgbToHsv:
      return ForEachPixel<3>(in, out, [&](V& r, V& g, V& b) HWY_ATTR {
        const V high = hn::Max(hn::Max(r, g), b);
        const V range = high - hn::Min(hn::Min(r, g), b);
        const V turns = Hue(r, g, b, high, range) * Splat<V>(1.0 / 6);
        r = hn::IfThenElse(turns < zero, turns + Splat<V>(1), turns);
        g = Saturation(high, range);
        b = high;
      });
    case ColourMap::kHsvToRgb:
      return ForEachPixel<3>(in, out, [&](V& h, V& s, V& v) HWY_ATTR {
        FromHue(h * six, (Splat<V>(1) - s) * v, s * v, h, s, v);
      });
    case ColourMap::kTurnHue: {
      const V shift = Splat<V>(6 * (amount - std::floor(double{amount})));
      return ForEachPixel<3>(in, out, [&](V& r, V& g, V& b) HWY_ATTR {
        const V high = hn::Max(hn::Max(r, g), b);
        const V low = hn::Min(hn::Min(r, g), b);
        V hue = Hue(r, g, b, high, high - low) + shift;
        hue = hn::IfThenElse(hue < zero, hue + six,
                             hn::IfThenElse(hue < six, hue, hue - six));
        FromHue(hue, low, high - low, r, g, b);
      });
    }
    case ColourMap::kScaleSaturation:
      return ForEachPixel<3>(in, out, [&](V& r, V& g, V& b) HWY_ATTR {
        const V high = hn::Max(hn::Max(r, g), b);
        const V range = high - hn::Min(hn::Min(r, g), b);
        // Every channel's distance from the highest changes by one factor.
        const V new_range =
            ClampToUnit(Saturation(high, range) * Splat<V>(amount)) * high;
        const V factor = hn::IfThenElseZero(range > zero, new_range / range);
        r = high - (high - r) * factor;
        g = high - (high - g) * factor;
        b = high - (high - b) * factor;
      });
  }
}

template <typename T>
void Mix(absl::Span<const T> matrix, absl::Span<const T> in, T* out) {
  using V = Vector<T>;
  const size_t columns = matrix.size() / 3;
  T weights[3][3] = {};
  for (size_t i = 0; i < matrix.size(); ++i) {
    weights[i % columns][i / columns] = matrix[i];
  }
  const auto dot = [](const T* w, V a, V b, V c) HWY_ATTR {
    return a * Splat<V>(w[0]) + b * Splat<V>(w[1]) + c * Splat<V>(w[2]);
  };
  const auto mix = [&](V& a, V& b, V& c) HWY_ATTR {
    const V first = dot(weights[0], a, b, c), second = dot(weights[1], a, b, c);
    c = dot(weights[2], a, b, c);
    a = first;
    b = second;
  };
  columns == 1 ? ForEachPixel<1>(in, out, mix) : ForEachPixel<3>(in, out, mix);
}

template <typename T>
void Stretch(absl::Span<const T> in, size_t channels, T factor, T* out) {
  // A run is whole pixels and whole vectors of any length, so the sums are the
  // same on every CPU.
  const size_t run = 32 * channels;
  const size_t whole = in.size() / run * run;
  const hn::CappedTag<double, 32> wide;
  const hn::CappedTag<T, 32> d;
  absl::FixedArray<double, 128> sums(run, 0.0);
  for (size_t i = 0; i < whole; i += run) {
    for (size_t j = 0; j < run; j += hn::Lanes(wide)) {
      auto sum = hn::LoadU(wide, &sums[j]);
      const auto x = hn::LoadU(hn::Rebind<T, decltype(wide)>(), &in[i + j]);
      if constexpr (std::is_same_v<T, double>) {
        sum += x;
      } else {
        sum += hn::PromoteTo(wide, x);
      }
      hn::StoreU(sum, wide, &sums[j]);
    }
  }
  for (size_t i = whole; i < in.size(); ++i) sums[i - whole] += in[i];
  for (size_t j = channels; j < run; ++j) sums[j % channels] += sums[j];
  absl::FixedArray<T, 128> means(run);
  for (size_t j = 0; j < run; ++j) {
    means[j] = sums[j % channels] * channels / in.size();
  }
  for (size_t i = 0; i < whole; i += run) {
    for (size_t j = 0; j < run; j += hn::Lanes(d)) {
      const auto mean = hn::LoadU(d, &means[j]);
      hn::StoreU((hn::LoadU(d, &in[i + j]) - mean) * hn::Set(d, factor) + mean,
                 d, out + i + j);
    }
  }
  for (size_t i = whole; i < in.size(); ++i) {
    out[i] = (in[i] - means[i - whole]) * factor + means[i - whole];
  }
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

void MapColours(ColourMap map, float amount, absl::Span<const float> in,
                float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Map<float>)(map, amount, in, out);
}

void MapColours(ColourMap map, double amount, absl::Span<const double> in,
                double* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Map<double>)(map, amount, in, out);
}

void MixChannels(absl::Span<const float> matrix, absl::Span<const float> in,
                 float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Mix<float>)(matrix, in, out);
}

void MixChannels(absl::Span<const double> matrix, absl::Span<const double> in,
                 double* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Mix<double>)(matrix, in, out);
}

void StretchContrast(absl::Span<const float> in, size_t channels, float factor,
                     float* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Stretch<float>)(in, channels, factor, out);
}

void StretchContrast(absl::Span<const double> in, size_t channels,
                     double factor, double* out) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Stretch<double>)(in, channels, factor, out);
}

}  // namespace headrace::image
#endif  // HWY_ONCE
