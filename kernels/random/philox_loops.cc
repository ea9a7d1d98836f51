// Each 64-bit lane works on a block of its own. A word is the lower half of a
// lane; the upper half is never read, so no step needs to clear it.

#include "headrace/kernels/random/philox_loops.h"

#include <algorithm>
#include <cstddef>
#include <numbers>

#include "headrace/kernels/random/philox_draws.h"
#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/random/philox_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::sampling::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<uint64_t> kLanes;
constexpr hn::ScalableTag<uint32_t> kHalves;
constexpr hn::ScalableTag<float> kFloats;
using Lanes = hn::Vec<decltype(kLanes)>;

// Words are converted while they are still in the nearest cache.
constexpr size_t kChunk = 1024;

HWY_INLINE Lanes Product(Lanes words, uint32_t factor) {
  return hn::MulEven(hn::BitCast(kHalves, words), hn::Set(kHalves, factor));
}

HWY_INLINE Lanes Join(Lanes low, Lanes high) {
  return hn::BitCast(kLanes,
                     hn::OddEven(hn::BitCast(kHalves, hn::ShiftLeft<32>(high)),
                                 hn::BitCast(kHalves, low)));
}

// Writes as many blocks as kWays vectors have lanes. The vectors take turns, to
// hide the latency of the multiplications. Requires that the counter's lower
// half does not wrap around meanwhile.
template <int kWays>
HWY_INLINE void WriteBlocks(const Philox& philox, uint32_t* out) {
  const size_t lanes = hn::Lanes(kLanes);
  Lanes x[kWays][4];
  for (int way = 0; way < kWays; ++way) {
    x[way][0] = hn::Iota(kLanes, philox.counter_low + way * lanes);
    x[way][1] = hn::ShiftRight<32>(x[way][0]);
    x[way][2] = hn::Set(kLanes, philox.counter_high);
    x[way][3] = hn::ShiftRight<32>(x[way][2]);
  }
  Lanes k0 = hn::Set(kLanes, philox.key);
  Lanes k1 = hn::ShiftRight<32>(k0);
  for (int round = 0; round < Philox::kRounds; ++round) {
    for (Lanes* words : x) {
      const Lanes a = Product(words[0], Philox::kMultipliers[0]);
      const Lanes b = Product(words[2], Philox::kMultipliers[1]);
      words[0] = hn::Xor3(hn::ShiftRight<32>(b), words[1], k0);
      words[1] = b;
      words[2] = hn::Xor3(hn::ShiftRight<32>(a), words[3], k1);
      words[3] = a;
    }
    k0 = hn::Add(k0, hn::Set(kLanes, Philox::kKeySteps[0]));
    k1 = hn::Add(k1, hn::Set(kLanes, Philox::kKeySteps[1]));
  }
  for (const Lanes* words : x) {
    uint64_t pairs[2 * hn::MaxLanes(kLanes)];
    hn::StoreInterleaved2(Join(words[0], words[1]), Join(words[2], words[3]),
                          kLanes, pairs);
    hwy::CopyBytes(pairs, out, 4 * lanes * sizeof(uint32_t));
    out += 4 * lanes;
  }
}

void FillWords(const Philox& philox, absl::Span<uint32_t> out) {
  // As many as fit in the registers.
  constexpr int kWays = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
  const size_t lanes = hn::Lanes(kLanes);
  const size_t blocks = out.size() / 4;
  size_t block = 0;
  if (Skip(philox, blocks).counter_high == philox.counter_high) {
    for (; block + kWays * lanes <= blocks; block += kWays * lanes) {
      WriteBlocks<kWays>(Skip(philox, block), &out[4 * block]);
    }
    for (; block + lanes <= blocks; block += lanes) {
      WriteBlocks<1>(Skip(philox, block), &out[4 * block]);
    }
  }
  PhiloxReader rest(Skip(philox, block));
  for (uint32_t& word : out.subspan(4 * block)) word = rest.Next();
}

void FillUnitFloats(const Philox& philox, absl::Span<float> out) {
  uint32_t words[kChunk];
  for (size_t first = 0; first < out.size(); first += kChunk) {
    const size_t size = std::min(kChunk, out.size() - first);
    FillWords(Skip(philox, first / 4), {words, size});
    float* const values = &out[first];
    for (size_t i = 0; i < size; ++i) values[i] = Unit<float>(words[i]);
  }
}

// No vector unit divides integers. The remainder is the high word of `bound`
// times the quotient's fraction (Lemire, Kaser and Kurz, 2019).
void FillRange(const Philox& philox, uint32_t low, uint32_t bound,
               absl::Span<uint32_t> out) {
  const uint64_t reciprocal = ~uint64_t{0} / bound + 1;
  for (size_t first = 0; first < out.size(); first += kChunk) {
    const absl::Span<uint32_t> chunk = out.subspan(first, kChunk);
    FillWords(Skip(philox, first / 4), chunk);
    for (uint32_t& word : chunk) {
      const uint64_t fraction = reciprocal * word;
      const uint64_t carry = (fraction & 0xffffffff) * bound >> 32;
      word = low + Philox::High((fraction >> 32) * bound + carry);
    }
  }
}

void FillNormal(const Philox& philox, absl::Span<float> out) {
  const size_t lanes = hn::Lanes(kFloats);
  uint32_t words[kChunk];
  HWY_ALIGN float radii[kChunk / 2];
  HWY_ALIGN float angles[kChunk / 2];
  float values[kChunk];
  for (size_t first = 0; first < out.size(); first += kChunk) {
    const size_t size = std::min(kChunk, out.size() - first);
    const size_t pairs = hwy::RoundUpTo(hwy::DivCeil(size, 2), lanes);
    FillWords(Skip(philox, first / 4), {words, 2 * pairs});
    for (size_t i = 0; i < pairs; ++i) {
      radii[i] = std::max<float>(Unit<float>(words[2 * i]), kLeastUnit);
      angles[i] = 2 * std::numbers::pi * Unit<float>(words[2 * i + 1]);
    }
    for (size_t i = 0; i < pairs; i += lanes) {
      const auto log = hn::Log(kFloats, hn::Load(kFloats, radii + i));
      const auto radius = hn::Sqrt(hn::Mul(log, hn::Set(kFloats, -2)));
      const auto angle = hn::Load(kFloats, angles + i);
      hn::StoreInterleaved2(hn::Mul(hn::Sin(kFloats, angle), radius),
                            hn::Mul(hn::Cos(kFloats, angle), radius), kFloats,
                            values + 2 * i);
    }
    std::copy_n(values, size, &out[first]);
  }
}

}  // namespace headrace::sampling::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::sampling {

HWY_EXPORT(FillWords);
void FillWords(const Philox& philox, absl::Span<uint32_t> out) {
  HWY_DYNAMIC_DISPATCH(FillWords)(philox, out);
}

HWY_EXPORT(FillUnitFloats);
void FillUnitFloats(const Philox& philox, absl::Span<float> out) {
  HWY_DYNAMIC_DISPATCH(FillUnitFloats)(philox, out);
}

HWY_EXPORT(FillRange);
void FillRange(const Philox& philox, uint32_t low, uint32_t bound,
               absl::Span<uint32_t> out) {
  HWY_DYNAMIC_DISPATCH(FillRange)(philox, low, bound, out);
}

HWY_EXPORT(FillNormal);
void FillNormal(const Philox& philox, absl::Span<float> out) {
  HWY_DYNAMIC_DISPATCH(FillNormal)(philox, out);
}

}  // namespace headrace::sampling
#endif  // HWY_ONCE
