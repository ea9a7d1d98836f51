#include "headrace/kernels/image/jpeg_pixels.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "headrace/framework/first_use.h"
#include "headrace/kernels/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/image/jpeg_pixels.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace headrace::image::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using ShortTag = hn::CappedTag<int16_t, BlockGroup::kWidth>;
using Shorts = hn::Vec<ShortTag>;
constexpr ShortTag kShorts;
constexpr hn::RebindToUnsigned<ShortTag> kUnsignedShorts;
constexpr hn::Repartition<int32_t, ShortTag> kInts;
constexpr hn::Repartition<int64_t, ShortTag> kLongs;
constexpr hn::Repartition<uint8_t, ShortTag> kBytes;
constexpr hn::Rebind<uint8_t, ShortTag> kHalfBytes;

HWY_INLINE Shorts Splat(int16_t value) { return hn::Set(kShorts, value); }

// x * factor / 256, rounded down.
HWY_INLINE Shorts Times(Shorts x, int16_t factor) {
  return hn::MulHigh(hn::ShiftLeft<2>(x), Splat(factor * 64));
}

// Arai, Agui and Nakajima's inverse transform of eight points.
HWY_INLINE void Transform(Shorts (&v)[8]) {
  const Shorts sum04 = v[0] + v[4], difference04 = v[0] - v[4];
  const Shorts sum26 = v[2] + v[6];
  const Shorts turned26 = Times(v[2] - v[6], 362) - sum26;
  const Shorts even[] = {sum04 + sum26, difference04 + turned26,
                         difference04 - turned26, sum04 - sum26};

  const Shorts sum17 = v[1] + v[7], difference17 = v[1] - v[7];
  const Shorts sum53 = v[5] + v[3], difference53 = v[5] - v[3];
  const Shorts shared = Times(difference53 + difference17, 473);
  Shorts odd[4];
  odd[0] = sum17 + sum53;
  odd[1] = Times(difference53, -413) - difference53 + shared - odd[0];
  odd[2] = Times(sum17 - sum53, 362) - odd[1];
  odd[3] = shared - Times(difference17, 277) - odd[2];

  HWY_UNROLL(4)
  for (int i = 0; i < 4; ++i) {
    v[i] = even[i] + odd[i];
    v[7 - i] = even[i] - odd[i];
  }
}

// Interleaves the lanes of D in rows that are kDistance apart.
template <int kDistance, typename D>
HWY_INLINE void InterleaveRows(D d, const Shorts (&in)[8], Shorts (&out)[8]) {
  HWY_UNROLL(4)
  for (int i = 0; i < 4; ++i) {
    const int first = i / kDistance * 2 * kDistance + i % kDistance;
    const auto a = hn::BitCast(d, in[first]);
    const auto b = hn::BitCast(d, in[first + kDistance]);
    out[2 * i] = hn::BitCast(kShorts, hn::InterleaveLower(d, a, b));
    out[2 * i + 1] = hn::BitCast(kShorts, hn::InterleaveUpper(d, a, b));
  }
}

// Each 128 bits of the vectors hold one block.
HWY_INLINE void Transpose(const Shorts (&in)[8], Shorts (&out)[8]) {
  Shorts pairs[8], quads[8];
  InterleaveRows<1>(kShorts, in, pairs);
  InterleaveRows<2>(kInts, pairs, quads);
  InterleaveRows<4>(kLongs, quads, out);
}

void TransformGroups(absl::Span<BlockGroup> groups,
                     const Multipliers& multipliers, uint8_t* out,
                     size_t stride) {
  for (BlockGroup& group : groups) {
    for (size_t x = 0; x < BlockGroup::kWidth; x += hn::Lanes(kShorts)) {
      Shorts rows[8], columns[8];
      HWY_UNROLL(8)
      for (size_t y = 0; y < 8; ++y) {
        int16_t* row = group.values + y * BlockGroup::kWidth + x;
        rows[y] = hn::Load(kShorts, row) *
                  hn::LoadDup128(kShorts, multipliers.values + 8 * y);
        hn::Store(hn::Zero(kShorts), kShorts, row);
      }
      Transform(rows);
      Transpose(rows, columns);
      Transform(columns);
      Transpose(columns, rows);
      HWY_UNROLL(8)
      for (size_t y = 0; y < 8; ++y) {
        const Shorts samples = hn::ShiftRight<5>(rows[y]) + Splat(128);
        hn::StoreU(hn::DemoteTo(kHalfBytes, samples), kHalfBytes,
                   out + y * stride + x);
      }
    }
    out += BlockGroup::kWidth;
  }
}

// The samples of a vector of bytes, at even and at odd places.
struct Split {
  Shorts even, odd;
};

HWY_INLINE Split LoadSplit(const uint8_t* in) {
  const auto pairs = hn::BitCast(kUnsignedShorts, hn::LoadU(kBytes, in));
  return {hn::BitCast(kShorts, pairs) & Splat(0xff),
          hn::BitCast(kShorts, hn::ShiftRight<8>(pairs))};
}

HWY_INLINE auto Join(Shorts even, Shorts odd) {
  const Shorts low = Splat(0), high = Splat(255);
  return hn::BitCast(kBytes, hn::Clamp(even, low, high) |
                                 hn::ShiftLeft<8>(hn::Clamp(odd, low, high)));
}

HWY_INLINE Shorts Weigh(Shorts near, Shorts far) {
  return near * Splat(3) + far;
}

// The chroma of the pixels from `x` on. Neighbours round in opposite ways.
template <bool kHalfWidth, bool kHalfHeight>
HWY_INLINE Split Upsample(const uint8_t* near, const uint8_t* far, size_t x,
                          bool odd_row) {
  if constexpr (kHalfWidth) {
    const auto column = [&](int offset) HWY_ATTR {
      const auto load = [&](const uint8_t* row) HWY_ATTR {
        return hn::PromoteTo(kShorts,
                             hn::LoadU(kHalfBytes, row + x / 2 + offset));
      };
      return kHalfHeight ? Weigh(load(near), load(far)) : load(near);
    };
    constexpr int kShift = kHalfHeight ? 4 : 2;
    const Shorts centre = column(0);
    return {hn::ShiftRight<kShift>(Weigh(centre, column(-1)) +
                                   Splat(kHalfHeight ? 8 : 1)),
            hn::ShiftRight<kShift>(Weigh(centre, column(1)) +
                                   Splat(kHalfHeight ? 7 : 2))};
  } else if constexpr (kHalfHeight) {
    const Split a = LoadSplit(near + x), b = LoadSplit(far + x);
    const Shorts bias = Splat(odd_row ? 2 : 1);
    return {hn::ShiftRight<2>(Weigh(a.even, b.even) + bias),
            hn::ShiftRight<2>(Weigh(a.odd, b.odd) + bias)};
  } else {
    return LoadSplit(near + x);
  }
}

struct Rgb {
  Shorts r, g, b;
};

// JFIF's matrix. Its entries, less a whole number, have 16 fractional bits.
HWY_INLINE Rgb Convert(Shorts y, Shorts cb, Shorts cr) {
  cb -= Splat(128);
  cr -= Splat(128);
  const auto rounded = [](Shorts x, int16_t factor) HWY_ATTR {
    return hn::ShiftRight<1>(hn::MulHigh(x + x, Splat(factor)) + Splat(1));
  };
  const auto green = [](Shorts pairs) HWY_ATTR {
    const Shorts factors = hn::OddEven(Splat(18734), Splat(-22554));
    return hn::BitCast(kShorts, hn::WidenMulPairwiseAdd(kInts, pairs, factors) +
                                    hn::Set(kInts, 1 << 15));
  };
  return {
      y + cr + rounded(cr, 26345),
      y - cr +
          hn::InterleaveOdd(kShorts, green(hn::InterleaveEven(kShorts, cb, cr)),
                            green(hn::InterleaveOdd(kShorts, cb, cr))),
      y + cb + cb + rounded(cb, -14942)};
}

template <bool kHalfWidth, bool kHalfHeight>
void ConvertSampled(YccRow row, size_t width, uint8_t* out) {
  for (size_t x = 0; x < width; x += hn::Lanes(kBytes)) {
    const Split y = LoadSplit(row.luma + x);
    const Split cb = Upsample<kHalfWidth, kHalfHeight>(row.near[0], row.far[0],
                                                       x, row.odd_row);
    const Split cr = Upsample<kHalfWidth, kHalfHeight>(row.near[1], row.far[1],
                                                       x, row.odd_row);
    const Rgb even = Convert(y.even, cb.even, cr.even);
    const Rgb odd = Convert(y.odd, cb.odd, cr.odd);
    hn::StoreInterleaved3(Join(even.r, odd.r), Join(even.g, odd.g),
                          Join(even.b, odd.b), kBytes, out + 3 * x);
  }
}

void ConvertRow(const YccRow& row, size_t width, uint8_t* out) {
  if (row.half_width) {
    return row.half_height ? ConvertSampled<true, true>(row, width, out)
                           : ConvertSampled<true, false>(row, width, out);
  }
  return row.half_height ? ConvertSampled<false, true>(row, width, out)
                         : ConvertSampled<false, false>(row, width, out);
}

void RepeatGray(const uint8_t* gray, size_t width, uint8_t* out) {
  for (size_t x = 0; x < width; x += hn::Lanes(kBytes)) {
    const auto samples = hn::LoadU(kBytes, gray + x);
    hn::StoreInterleaved3(samples, samples, samples, kBytes, out + 3 * x);
  }
}

// The sums of runs of kWidth bytes.
template <int kWidth>
HWY_INLINE auto LoadSums(const uint8_t* in) {
  if constexpr (kWidth == 1) {
    return hn::PromoteTo(kUnsignedShorts, hn::LoadU(kHalfBytes, in));
  } else if constexpr (kWidth == 2) {
    return hn::SumsOf2(hn::LoadU(kBytes, in));
  } else if constexpr (kWidth == 4) {
    return hn::SumsOf4(hn::LoadU(kBytes, in));
  } else {
    return hn::SumsOf8(hn::LoadU(kBytes, in));
  }
}

template <int kWidth>
void AverageOfWidth(const uint8_t* in, size_t stride, int height, size_t count,
                    uint8_t* out) {
  const hn::DFromV<decltype(LoadSums<kWidth>(in))> d;
  const hn::Rebind<uint8_t, decltype(d)> bytes;
  const unsigned area = kWidth * height;
  for (size_t x = 0; x < count; x += hn::Lanes(d)) {
    auto sums = hn::Set(d, area / 2);
    for (int y = 0; y < height; ++y) {
      sums += LoadSums<kWidth>(in + y * stride + x * kWidth);
    }
    const auto means = hn::ShiftRightSame(sums, std::countr_zero(area));
    hn::StoreU(hn::TruncateTo(bytes, means), bytes, out + x);
  }
}

void Average(const uint8_t* in, size_t stride, int height, unsigned width,
             size_t count, uint8_t* out) {
  constexpr std::array kByWidth = {AverageOfWidth<1>, AverageOfWidth<2>,
                                   AverageOfWidth<4>, AverageOfWidth<8>};
  kByWidth[std::countr_zero(width)](in, stride, height, count, out);
}

}  // namespace
}  // namespace headrace::image::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::image {

void Multipliers::Assign(std::span<const uint16_t, 64> quantizers) {
  // With 14 fractional bits, of which the products keep two.
  const std::array<int64_t, 64>& scales = OnFirstUse([] {
    const auto factor = [](int k) {
      return k == 0 ? 1
                    : std::numbers::sqrt2 * std::cos(k * std::numbers::pi / 16);
    };
    std::array<int64_t, 64> factors;
    for (int i = 0; i < 64; ++i) {
      factors[i] = std::lround(factor(i / 8) * factor(i % 8) * (1 << 14));
    }
    return factors;
  });
  for (int i = 0; i < 64; ++i) {
    values[i] =
        static_cast<int16_t>((quantizers[i] * scales[i] + (1 << 11)) >> 12);
  }
}

HWY_EXPORT(TransformGroups);
void InverseTransform(absl::Span<BlockGroup> groups,
                      const Multipliers& multipliers, uint8_t* out,
                      size_t stride) {
  HWY_DYNAMIC_DISPATCH(TransformGroups)(groups, multipliers, out, stride);
}

HWY_EXPORT(ConvertRow);
void YccToRgb(const YccRow& row, size_t width, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(ConvertRow)(row, width, out);
}

HWY_EXPORT(RepeatGray);
void GrayToRgb(const uint8_t* gray, size_t width, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(RepeatGray)(gray, width, out);
}

HWY_EXPORT(Average);
void AverageBoxes(const uint8_t* in, size_t stride, int box_height,
                  int box_width, size_t count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(Average)(in, stride, box_height, box_width, count, out);
}

}  // namespace headrace::image
#endif  // HWY_ONCE
