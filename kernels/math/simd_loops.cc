#include "headrace/kernels/math/simd_loops.h"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/math/simd_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::math::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
constexpr FloatTag kFloats;
constexpr hn::Rebind<int32_t, FloatTag> kInts;
constexpr hn::Rebind<uint8_t, FloatTag> kBytes;
constexpr hn::Rebind<uint16_t, FloatTag> kShorts;
constexpr hn::Rebind<hwy::float16_t, FloatTag> kFloat16s;
constexpr hn::Rebind<hwy::bfloat16_t, FloatTag> kBFloat16s;

template <typename InTag, typename OutTag, typename Function>
HWY_INLINE void Map(InTag in_tag, OutTag out_tag, const void* input,
                    void* output, size_t size, Function function) {
  const auto* in = static_cast<const hn::TFromD<InTag>*>(input);
  auto* out = static_cast<hn::TFromD<OutTag>*>(output);
  const size_t lanes = hn::Lanes(kFloats);
  size_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    hn::StoreU(function(hn::LoadU(in_tag, in + i)), out_tag, out + i);
  }
  if (const size_t rest = size - i; rest != 0) {
    const auto tail = hn::LoadNOr(hn::Set(in_tag, 1), in_tag, in + i, rest);
    hn::StoreN(function(tail), out_tag, out + i, rest);
  }
}

template <typename Function>
HWY_INLINE void Zip(const void* left, const void* right, void* output,
                    size_t size, Function function) {
  const auto* x = static_cast<const float*>(left);
  const auto* y = static_cast<const float*>(right);
  auto* out = static_cast<float*>(output);
  const size_t lanes = hn::Lanes(kFloats);
  size_t i = 0;
  for (; i + lanes <= size; i += lanes) {
    hn::StoreU(function(hn::LoadU(kFloats, x + i), hn::LoadU(kFloats, y + i)),
               kFloats, out + i);
  }
  if (const size_t rest = size - i; rest != 0) {
    const Floats spare = hn::Set(kFloats, 2);  // Easy for every function.
    hn::StoreN(function(hn::LoadNOr(spare, kFloats, x + i, rest),
                        hn::LoadNOr(spare, kFloats, y + i, rest)),
               kFloats, out + i, rest);
  }
}

// Highway's approximations hold only in [low, high]. Lanes of `x` outside it
// get the result of `exact` instead.
HWY_INLINE Floats Within(float low, float high, Floats x, Floats approximation,
                         float (*exact)(float)) {
  const auto inside = hn::And(hn::Ge(x, hn::Set(kFloats, low)),
                              hn::Le(x, hn::Set(kFloats, high)));
  if (HWY_LIKELY(hn::AllTrue(kFloats, inside))) return approximation;
  HWY_ALIGN float lanes[hn::MaxLanes(kFloats)];
  hn::Store(x, kFloats, lanes);
  for (size_t i = 0; i < hn::Lanes(kFloats); ++i) lanes[i] = exact(lanes[i]);
  return hn::IfThenElse(inside, approximation, hn::Load(kFloats, lanes));
}

// The logarithm is taken in double, since the exponent magnifies its error.
HWY_NOINLINE Floats Power(Floats x, Floats y) {
  const hn::Half<FloatTag> half;
  const hn::Rebind<double, decltype(half)> doubles;
  const Floats zero = hn::Zero(kFloats), size = hn::Abs(x);
  const auto is_whole = hn::Eq(hn::Trunc(y), y);
  const auto is_zero = hn::Eq(x, zero);
  const auto is_plain =
      hn::And(hn::And(hn::IsFinite(x), hn::IsFinite(y)),
              hn::Or(hn::Or(hn::Gt(x, zero), hn::And(is_zero, hn::Gt(y, zero))),
                     hn::And(hn::Lt(x, zero), is_whole)));
  const auto raise = [&](auto base, auto exponent) HWY_ATTR {
    // Beyond this bound a float is zero or infinite.
    const auto bound = hn::Set(doubles, 200);
    const auto log = hn::Mul(hn::Log(doubles, hn::PromoteTo(doubles, base)),
                             hn::PromoteTo(doubles, exponent));
    return hn::DemoteTo(
        half, hn::Exp(doubles, hn::Clamp(log, hn::Neg(bound), bound)));
  };
  const Floats base =
      hn::IfThenElse(hn::AndNot(is_zero, is_plain), size, hn::Set(kFloats, 1));
  const Floats exponent = hn::IfThenElseZero(is_plain, y);
  Floats result = hn::IfThenZeroElse(
      is_zero,
      hn::Combine(
          kFloats,
          raise(hn::UpperHalf(half, base), hn::UpperHalf(half, exponent)),
          raise(hn::LowerHalf(half, base), hn::LowerHalf(half, exponent))));
  const Floats halved = hn::Mul(y, hn::Set(kFloats, 0.5f));
  const auto is_odd = hn::And(is_whole, hn::Ne(hn::Trunc(halved), halved));
  result = hn::IfThenElse(is_odd, hn::CopySign(result, x), result);
  if (HWY_LIKELY(hn::AllTrue(kFloats, is_plain))) return result;
  HWY_ALIGN float xs[hn::MaxLanes(kFloats)], ys[hn::MaxLanes(kFloats)];
  hn::Store(x, kFloats, xs);
  hn::Store(y, kFloats, ys);
  for (size_t i = 0; i < hn::Lanes(kFloats); ++i) xs[i] = powf(xs[i], ys[i]);
  return hn::IfThenElse(is_plain, result, hn::Load(kFloats, xs));
}

// Computes kVectors vectors of SumFloatTaps from element `first`, in registers.
// With only one, it may be cut to `width` lanes.
template <int kVectors>
HWY_INLINE void SumTapsBlock(const float* in, absl::Span<const int64_t> taps,
                             const float* weights, int64_t period, float* out,
                             int64_t first, size_t width) {
  const int64_t lanes = hn::Lanes(kFloats);
  Floats sums[kVectors];
  int64_t phases[kVectors];
  for (int i = 0; i < kVectors; ++i) {
    sums[i] = hn::Zero(kFloats);
    phases[i] = (first + i * lanes) % period;
  }
  for (const int64_t tap : taps) {
    for (int i = 0; i < kVectors; ++i) {
      const float* from = in + tap + first + i * lanes;
      const Floats values = kVectors == 1 ? hn::LoadN(kFloats, from, width)
                                          : hn::LoadU(kFloats, from);
      sums[i] =
          hn::MulAdd(values, hn::LoadU(kFloats, weights + phases[i]), sums[i]);
    }
    weights += period + kMaxLanes;
  }
  for (int i = 0; i < kVectors; ++i) {
    hn::StoreN(sums[i], kFloats, out + first + i * lanes, width);
  }
}

}  // namespace

void AddFloats(const void* x, const void* y, void* out, int64_t size) {
  Zip(x, y, out, size,
      [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); });
}

void SubtractFloats(const void* x, const void* y, void* out, int64_t size) {
  Zip(x, y, out, size,
      [](Floats a, Floats b) HWY_ATTR { return hn::Sub(a, b); });
}

void MultiplyFloats(const void* x, const void* y, void* out, int64_t size) {
  Zip(x, y, out, size,
      [](Floats a, Floats b) HWY_ATTR { return hn::Mul(a, b); });
}

void DivideFloats(const void* x, const void* y, void* out, int64_t size) {
  Zip(x, y, out, size,
      [](Floats a, Floats b) HWY_ATTR { return hn::Div(a, b); });
}

void MinimumFloats(const void* x, const void* y, void* out, int64_t size) {
  Zip(x, y, out, size, [](Floats a, Floats b) HWY_ATTR {
    return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
  });
}

void MaximumFloats(const void* x, const void* y, void* out, int64_t size) {
  Zip(x, y, out, size, [](Floats a, Floats b) HWY_ATTR {
    return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(b)), b, a);
  });
}

void RaiseFloats(const void* x, const void* y, void* out, int64_t size) {
  Zip(x, y, out, size, [](Floats a, Floats b) HWY_ATTR {
    const auto squares = hn::Eq(b, hn::Set(kFloats, 2));
    const auto cubes = hn::Eq(b, hn::Set(kFloats, 3));
    const auto roots = hn::And(hn::Eq(b, hn::Set(kFloats, 0.5f)),
                               hn::Ge(a, hn::Zero(kFloats)));
    Floats easy = hn::Mul(a, a);
    easy = hn::IfThenElse(cubes, hn::Mul(easy, a), easy);
    if (!hn::AllFalse(kFloats, roots))
      easy = hn::IfThenElse(roots, hn::Sqrt(hn::Abs(a)), easy);
    const auto is_easy = hn::Or(hn::Or(squares, cubes), roots);
    return hn::AllTrue(kFloats, is_easy)
               ? easy
               : hn::IfThenElse(is_easy, easy, Power(a, b));
  });
}

void ExpFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size, [](Floats a) HWY_ATTR {
    // Masks and bell curves have many of these.
    const auto vanishes = hn::Lt(a, hn::Set(kFloats, -105));
    a = hn::IfThenZeroElse(vanishes, a);
    return hn::IfThenZeroElse(vanishes,
                              Within(-80, 80, a, hn::Exp(kFloats, a), expf));
  });
}

void ExpDoubles(const void* x, void* out, int64_t size) {
  const hn::ScalableTag<double> doubles;
  const int64_t lanes = hn::Lanes(doubles);
  for (int64_t i = 0; i < size; i += lanes) {
    const size_t count = std::min(lanes, size - i);
    const auto powers =
        hn::LoadN(doubles, static_cast<const double*>(x) + i, count);
    hn::StoreN(hn::Exp(doubles, powers), doubles, static_cast<double*>(out) + i,
               count);
  }
}

void LogFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size, [](Floats a) HWY_ATTR {
    return Within(1e-30f, 1e30f, a, hn::Log(kFloats, a), logf);
  });
}

void Log1pFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size, [](Floats a) HWY_ATTR {
    return Within(0, 1e30f, a, hn::Log1p(kFloats, a), log1pf);
  });
}

void SinFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size, [](Floats a) HWY_ATTR {
    return Within(-1000, 1000, a, hn::Sin(kFloats, a), sinf);
  });
}

void CosFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size, [](Floats a) HWY_ATTR {
    return Within(-1000, 1000, a, hn::Cos(kFloats, a), cosf);
  });
}

// It is t / (t + 2), where t = expm1(2|x|). Highway's takes four times as long,
// since its expm1 serves every range.
void TanhFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size, [](Floats a) HWY_ATTR {
    const auto all = [](float value)
                         HWY_ATTR { return hn::Set(kFloats, value); };
    // From 10 on the result is 1. A NaN stays.
    const Floats twice = hn::IfThenElse(hn::Gt(hn::Abs(a), all(10)), all(20),
                                        hn::Add(hn::Abs(a), hn::Abs(a)));
    // Adding this rounds to a whole n, and leaves the exponent of 2^n in the
    // lowest bits.
    const Floats rounder = all(0x1.8p23f + 127);
    const Floats rounded = hn::MulAdd(twice, all(1.44269504f), rounder);
    const Floats n = hn::Sub(rounded, rounder);
    const Floats power =
        hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, rounded)));
    // twice - n ln 2, in two steps, of which the first is exact.
    const Floats r = hn::NegMulAdd(n, all(-2.12194440e-4f),
                                   hn::NegMulAdd(n, all(0.693359375f), twice));
    Floats series = all(1.0f / 5040);
    for (const float term :
         {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f}) {
      series = hn::MulAdd(series, r, all(term));
    }
    const Floats t = hn::MulAdd(hn::MulAdd(hn::Mul(r, r), series, r), power,
                                hn::Sub(power, all(1)));
    return hn::CopySign(hn::Div(t, hn::Add(t, all(2))), a);
  });
}

void SigmoidFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size, [](Floats a) HWY_ATTR {
    const Floats one = hn::Set(kFloats, 1);
    const Floats b = hn::IfThenElse(hn::Gt(a, hn::Set(kFloats, 80)),
                                    hn::Set(kFloats, -80), hn::Neg(a));
    return hn::Div(one,
                   hn::Add(one, Within(-80, 80, b, hn::Exp(kFloats, b), expf)));
  });
}

void FloorFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size,
      [](Floats a) HWY_ATTR { return hn::Floor(a); });
}

void CeilFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size,
      [](Floats a) HWY_ATTR { return hn::Ceil(a); });
}

void RoundFloats(const void* x, void* out, int64_t size) {
  Map(kFloats, kFloats, x, out, size,
      [](Floats a) HWY_ATTR { return hn::Round(a); });
}

void MagnitudeFloats(const void* x, void* out, int64_t size) {
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<uint64_t, decltype(doubles)> pairs;
  const hn::Rebind<uint32_t, decltype(doubles)> words;
  const hn::Rebind<float, decltype(doubles)> floats;
  const auto square = [&](auto bits) HWY_ATTR {
    const auto part = hn::PromoteTo(
        doubles, hn::BitCast(floats, hn::TruncateTo(words, bits)));
    return part * part;
  };
  const int64_t lanes = hn::Lanes(doubles);
  for (int64_t i = 0; i < size; i += lanes) {
    const size_t count = std::min(lanes, size - i);
    const auto both = hn::BitCast(
        pairs,
        hn::LoadN(kFloats, static_cast<const float*>(x) + 2 * i, 2 * count));
    const auto sum = square(both) + square(hn::ShiftRight<32>(both));
    hn::StoreN(hn::DemoteTo(floats, hn::Sqrt(sum)), floats,
               static_cast<float*>(out) + i, count);
  }
}

void BytesToFloats(const void* x, void* out, int64_t size) {
  Map(kBytes, kFloats, x, out, size, [](auto bytes) HWY_ATTR {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, bytes));
  });
}

void FloatsToBytes(const void* x, void* out, int64_t size) {
  Map(kFloats, kBytes, x, out, size, [](Floats a) HWY_ATTR {
    const auto fits = hn::Lt(hn::Abs(a), hn::Set(kFloats, 0x1p31f));
    const auto whole = hn::ConvertInRangeTo(kInts, hn::IfThenElseZero(fits, a));
    return hn::TruncateTo(kBytes,
                          hn::BitCast(hn::RebindToUnsigned<FloatTag>(), whole));
  });
}

void FloatsToBFloat16s(const void* x, void* out, int64_t size) {
  Map(kFloats, kShorts, x, out, size, [](Floats a) HWY_ATTR {
    return hn::BitCast(kShorts, hn::DemoteTo(kBFloat16s, a));
  });
}

void FloatsToFloat16s(const void* x, void* out, int64_t size) {
  Map(kFloats, kShorts, x, out, size, [](Floats a) HWY_ATTR {
    return hn::BitCast(kShorts, hn::DemoteTo(kFloat16s, a));
  });
}

void Float16sToFloats(const void* x, void* out, int64_t size) {
  Map(kShorts, kFloats, x, out, size, [](auto bits) HWY_ATTR {
    // Where Highway emulates this, it takes infinities and NaN for numbers.
    const Floats a = hn::PromoteTo(kFloats, hn::BitCast(kFloat16s, bits));
    return hn::IfThenElse(hn::Ge(hn::Abs(a), hn::Set(kFloats, 0x1p16f)),
                          hn::Or(a, hn::Inf(kFloats)), a);
  });
}

void SumFloatTaps(const float* in, absl::Span<const int64_t> taps,
                  const float* weights, int64_t period, float* out,
                  int64_t size) {
  static_assert(hn::MaxLanes(kFloats) <= kMaxLanes);
  constexpr int kVectors = 4;
  const int64_t lanes = hn::Lanes(kFloats);
  int64_t i = 0;
  for (; i + kVectors * lanes <= size; i += kVectors * lanes) {
    SumTapsBlock<kVectors>(in, taps, weights, period, out, i, lanes);
  }
  for (; i < size; i += lanes) {
    SumTapsBlock<1>(in, taps, weights, period, out, i,
                    std::min(lanes, size - i));
  }
}

}  // namespace headrace::math::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::math {

#define HR_DISPATCH_BINARY(name)                                     \
  HWY_EXPORT(name);                                                  \
  bool name(const void* x, const void* y, void* out, int64_t size) { \
    HWY_DYNAMIC_DISPATCH(name)(x, y, out, size);                     \
    return true;                                                     \
  }
#define HR_DISPATCH_UNARY(name)                       \
  HWY_EXPORT(name);                                   \
  void name(const void* x, void* out, int64_t size) { \
    HWY_DYNAMIC_DISPATCH(name)(x, out, size);         \
  }

HR_DISPATCH_BINARY(AddFloats)
HR_DISPATCH_BINARY(SubtractFloats)
HR_DISPATCH_BINARY(MultiplyFloats)
HR_DISPATCH_BINARY(DivideFloats)
HR_DISPATCH_BINARY(MinimumFloats)
HR_DISPATCH_BINARY(MaximumFloats)
HR_DISPATCH_BINARY(RaiseFloats)
HR_DISPATCH_UNARY(ExpFloats)
HR_DISPATCH_UNARY(ExpDoubles)
HR_DISPATCH_UNARY(LogFloats)
HR_DISPATCH_UNARY(Log1pFloats)
HR_DISPATCH_UNARY(SinFloats)
HR_DISPATCH_UNARY(CosFloats)
HR_DISPATCH_UNARY(TanhFloats)
HR_DISPATCH_UNARY(SigmoidFloats)
HR_DISPATCH_UNARY(FloorFloats)
HR_DISPATCH_UNARY(CeilFloats)
HR_DISPATCH_UNARY(RoundFloats)
HR_DISPATCH_UNARY(MagnitudeFloats)
HR_DISPATCH_UNARY(BytesToFloats)
HR_DISPATCH_UNARY(FloatsToBytes)
HR_DISPATCH_UNARY(FloatsToBFloat16s)
HR_DISPATCH_UNARY(FloatsToFloat16s)
HR_DISPATCH_UNARY(Float16sToFloats)

HWY_EXPORT(SumFloatTaps);
void SumFloatTaps(const float* in, absl::Span<const int64_t> taps,
                  const float* weights, int64_t period, float* out,
                  int64_t size) {
  HWY_DYNAMIC_DISPATCH(SumFloatTaps)(in, taps, weights, period, out, size);
}

}  // namespace headrace::math
#endif  // HWY_ONCE
