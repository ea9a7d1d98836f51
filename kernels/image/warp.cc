#include "headrace/kernels/image/warp.h"

#include <algorithm>
#include <limits>

#include "headrace/kernels/simd_targets.h"
#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/warp.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Floats = hn::Vec<Tag>;

// The positions that stand for `x`, along a side of `size` pixels.
HWY_INLINE Floats Fold(Fill fill, Floats x, int64_t size) {
  if (fill == Fill::kConstant) return x;
  const Tag d;
  const Floats zero = hn::Zero(d), one = hn::Set(d, 1);
  const Floats length = hn::Set(d, static_cast<float>(size));
  const Floats last = hn::Set(d, static_cast<float>(size - 1));
  const auto before = hn::Lt(x, zero);
  const auto beyond = hn::Or(before, hn::Gt(x, last));
  if (hn::AllFalse(d, beyond)) return x;
  Floats folded = x;
  if (fill == Fill::kReflect) {
    const Floats period = hn::Add(length, length);
    const Floats rest =
        hn::Sub(x, hn::Mul(period, hn::Trunc(hn::Div(x, period))));
    const Floats from_before =
        hn::IfThenElse(hn::Lt(rest, hn::Neg(length)), hn::Add(rest, period),
                       hn::Sub(hn::Neg(rest), one));
    const Floats from_after = hn::IfThenElse(
        hn::Ge(rest, length), hn::Sub(hn::Sub(period, rest), one), rest);
    folded = hn::IfThenElse(before, from_before, from_after);
  } else if (fill == Fill::kWrap && size > 1) {
    // TensorFlow counts the periods in units of `last`.
    const Floats periods = hn::Neg(hn::Trunc(hn::Div(x, last)));
    const Floats steps = hn::IfThenElse(before, hn::Add(periods, one), periods);
    folded = hn::Add(x, hn::Mul(length, steps));
  }
  // Unlike Min and Max, these keep NaN on every target.
  folded = hn::IfThenElse(hn::Lt(folded, zero), zero, folded);
  folded = hn::IfThenElse(hn::Gt(folded, last), last, folded);
  return hn::IfThenElse(beyond, folded, x);
}

HWY_INLINE Floats Linear(float a, Floats x, float by, float c) {
  const Tag d;
  return hn::Add(hn::Add(hn::Mul(hn::Set(d, a), x), hn::Set(d, by)),
                 hn::Set(d, c));
}

void Project(const Projection& projection, int64_t y, int64_t count,
             float* HWY_RESTRICT xs, float* HWY_RESTRICT ys) {
  const Tag d;
  const hn::RebindToSigned<Tag> integers;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto [t, fill, height, width] = projection;
  const auto row = static_cast<float>(y);
  const bool is_affine = t[6] == 0 && t[7] == 0;
  for (int64_t i = 0; i < count; i += lanes) {
    const Floats x =
        hn::ConvertTo(d, hn::Iota(integers, static_cast<int32_t>(i)));
    Floats u = Linear(t[0], x, t[1] * row, t[2]);
    Floats v = Linear(t[3], x, t[4] * row, t[5]);
    if (!is_affine) {
      Floats k = Linear(t[6], x, t[7] * row, 1);
      k = hn::IfThenElse(hn::Eq(k, hn::Zero(d)),
                         hn::Set(d, std::numeric_limits<float>::quiet_NaN()),
                         k);
      u = hn::Div(u, k);
      v = hn::Div(v, k);
    }
    const auto wanted = static_cast<size_t>(std::min(lanes, count - i));
    hn::StoreN(Fold(fill, u, width), d, xs + i, wanted);
    hn::StoreN(Fold(fill, v, height), d, ys + i, wanted);
  }
}

// A vector holds four channels of one pixel. Where it has fewer, the vector
// reaches into the next pixels, which are overwritten later.
void Interpolate(const float* image, int64_t height, int64_t width,
                 int64_t channels, const float* xs, const float* ys,
                 int64_t count, float* HWY_RESTRICT out,
                 std::vector<int64_t>& rest) {
  constexpr int64_t kBlock = 4;
  constexpr int64_t kMostExact = 1 << 24;
  const hn::Full128<float> d;
  const int64_t stride = width * channels;
  const int64_t reach = (channels + kBlock - 1) / kBlock * kBlock;
  const int64_t last_corner = (height - 1) * stride - channels - reach;
  const int64_t last_start = count * channels - reach;
  const auto right = static_cast<float>(std::min(width - 1, kMostExact));
  const auto bottom = static_cast<float>(std::min(height - 1, kMostExact));
  rest.clear();
  for (int64_t i = 0, start = 0; i < count; ++i, start += channels) {
    const float x = xs[i], y = ys[i];
    const bool is_inside = x >= 0 && x < right && y >= 0 && y < bottom;
    const int64_t left = is_inside ? static_cast<int64_t>(x) : 0;
    const int64_t top = is_inside ? static_cast<int64_t>(y) : 0;
    const int64_t corner = top * stride + left * channels;
    if (HWY_UNLIKELY(!is_inside || corner > last_corner ||
                     start > last_start)) {
      rest.push_back(int64_t{i});
      continue;
    }
    // Later rows of the result will most likely need it. The processor cannot
    // foresee that, since a slanted line has no fixed stride.
    hwy::Prefetch(image + std::min(corner + 3 * stride, last_corner));
    const auto one = hn::Set(d, 1), at_x = hn::Set(d, x), at_y = hn::Set(d, y);
    const auto from_x = hn::Floor(at_x), from_y = hn::Floor(at_y);
    const auto back = hn::Sub(hn::Add(from_x, one), at_x);
    const auto up = hn::Sub(hn::Add(from_y, one), at_y);
    const auto forth = hn::Sub(at_x, from_x), down = hn::Sub(at_y, from_y);
    int64_t c = 0;
    do {
      const float* above = image + corner + c;
      const float* below = above + stride;
      const auto high = hn::Add(hn::Mul(back, hn::LoadU(d, above)),
                                hn::Mul(forth, hn::LoadU(d, above + channels)));
      const auto low = hn::Add(hn::Mul(back, hn::LoadU(d, below)),
                               hn::Mul(forth, hn::LoadU(d, below + channels)));
      hn::StoreU(hn::Add(hn::Mul(up, high), hn::Mul(down, low)), d,
                 out + start + c);
      c += kBlock;
    } while (c < channels);
  }
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

HWY_EXPORT(Project);
HWY_EXPORT(Interpolate);

void ProjectRow(const Projection& projection, int64_t y, int64_t count,
                float* xs, float* ys) {
  HWY_DYNAMIC_DISPATCH(Project)(projection, y, count, xs, ys);
}

void BlendInterior(const float* image, int64_t height, int64_t width,
                   int64_t channels, const float* xs, const float* ys,
                   int64_t count, float* out, std::vector<int64_t>& rest) {
  HWY_DYNAMIC_DISPATCH(Interpolate)
  (image, height, width, channels, xs, ys, count, out, rest);
}

}  // namespace headrace::image
#endif  // HWY_ONCE
