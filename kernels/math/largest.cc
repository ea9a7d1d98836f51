// The maxima of k groups are k values, so nothing below the least of them is
// wanted. That leaves few candidates, which are ranked without a branch.

#include "headrace/kernels/math/largest.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/math/largest.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::math::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<int32_t> kKeys;
constexpr int32_t kLeastKey = std::numeric_limits<int32_t>::min();
// The most lanes of a vector. Buffers have room for one past their end.
constexpr size_t kSlack = 16;
static_assert(hn::MaxLanes(kKeys) <= kSlack);
// Ranking takes quadratic time.
constexpr size_t kMaxRanked = 256;

// Sets ranks[i] to how many keys go before key i.
void Rank(const int32_t* keys, size_t size, int32_t* ranks) {
  const size_t lanes = hn::Lanes(kKeys);
  for (size_t i = 0; i < size; i += lanes) {
    const auto own = hn::LoadU(kKeys, keys + i);
    const auto places = hn::Iota(kKeys, static_cast<int32_t>(i));
    auto rank = hn::Zero(kKeys);
    for (size_t j = 0; j < size; ++j) {
      const auto other = hn::Set(kKeys, keys[j]);
      const auto is_earlier =
          hn::Lt(hn::Set(kKeys, static_cast<int32_t>(j)), places);
      const auto goes_before =
          hn::Or(hn::Gt(other, own), hn::And(is_earlier, hn::Eq(other, own)));
      rank = hn::MaskedAddOr(rank, goes_before, rank, hn::Set(kKeys, 1));
    }
    hn::StoreU(rank, kKeys, ranks + i);
  }
}

// A key that at least `k` of them reach.
int32_t Threshold(absl::Span<const int32_t> keys, size_t k) {
  const size_t groups = hwy::RoundUpTo(2 * k, kSlack);
  if (groups > kMaxRanked || keys.size() < 2 * groups) return kLeastKey;
  int32_t maxima[kMaxRanked], ranks[kMaxRanked];
  for (size_t i = 0; i < groups; i += hn::Lanes(kKeys)) {
    auto most = hn::LoadU(kKeys, &keys[i]);
    for (size_t first = groups; first + groups <= keys.size();
         first += groups) {
      most = hn::Max(most, hn::LoadU(kKeys, &keys[first + i]));
    }
    hn::StoreU(most, kKeys, maxima + i);
  }
  Rank(maxima, groups, ranks);
  int32_t threshold = std::numeric_limits<int32_t>::max();
  const auto wanted = static_cast<int32_t>(k);
  for (size_t i = 0; i < groups; ++i) {
    const int32_t key = maxima[i];
    threshold =
        std::min(threshold,
                 ranks[i] < wanted ? key : std::numeric_limits<int32_t>::max());
  }
  return threshold;
}

void FindLargest(absl::Span<const int32_t> keys, absl::Span<int32_t> positions,
                 std::vector<int32_t>& candidates,
                 std::vector<int64_t>& pairs) {
  if (keys.size() <= kSlack) {
    int32_t own[kSlack], ranks[kSlack], ordered[kSlack];
    for (size_t i = 0; i < kSlack; i += hn::Lanes(kKeys)) {
      const size_t first = std::min(i, keys.size());
      hn::StoreU(hn::LoadN(kKeys, keys.data() + first, keys.size() - first),
                 kKeys, own + i);
    }
    Rank(own, keys.size(), ranks);
    for (int32_t i = 0; i < std::ssize(keys); ++i) ordered[ranks[i]] = i;
    for (size_t i = 0; i < positions.size(); ++i) positions[i] = ordered[i];
    return;
  }
  candidates.resize(2 * (keys.size() + kSlack));
  int32_t* const kept = candidates.data();
  int32_t* const places = kept + keys.size() + kSlack;
  const auto threshold = hn::Set(kKeys, Threshold(keys, positions.size()));
  const size_t lanes = hn::Lanes(kKeys);
  size_t count = 0;
  for (size_t i = 0; i < keys.size(); i += lanes) {
    const size_t left = std::min(lanes, keys.size() - i);
    const auto some = left == lanes ? hn::LoadU(kKeys, &keys[i])
                                    : hn::LoadN(kKeys, &keys[i], left);
    const auto passes =
        hn::And(hn::Ge(some, threshold), hn::FirstN(kKeys, left));
    hn::StoreU(hn::Compress(some, passes), kKeys, kept + count);
    hn::StoreU(hn::Compress(hn::Iota(kKeys, static_cast<int32_t>(i)), passes),
               kKeys, places + count);
    count += hn::CountTrue(kKeys, passes);
  }
  if (count <= kMaxRanked) {
    int32_t ranks[kMaxRanked], ordered[kMaxRanked];
    Rank(kept, count, ranks);
    for (size_t i = 0; i < count; ++i) ordered[ranks[i]] = places[i];
    std::copy_n(ordered, positions.size(), positions.begin());
    return;
  }
  pairs.resize(count);
  for (size_t i = 0; i < count; ++i)
    pairs[i] = int64_t{~kept[i]} << 32 | places[i];
  const auto end = pairs.begin() + std::ssize(positions);
  std::nth_element(pairs.begin(), end, pairs.end());
  std::sort(pairs.begin(), end);
  for (size_t i = 0; i < positions.size(); ++i)
    positions[i] = static_cast<int32_t>(pairs[i]);
}

// Integers that are ordered as the floats are.
void MakeKeys(absl::Span<const float> values, int32_t* keys) {
  const hn::ScalableTag<float> floats;
  const size_t lanes = hn::Lanes(floats);
  for (size_t i = 0; i < values.size(); i += lanes) {
    const size_t left = std::min(lanes, values.size() - i);
    const auto x = hn::LoadN(floats, &values[i], left);
    const auto size = hn::BitCast(kKeys, hn::Abs(x));
    const auto key =
        hn::IfThenElse(hn::RebindMask(kKeys, hn::Lt(x, hn::Zero(floats))),
                       hn::Neg(size), size);
    hn::StoreU(hn::IfThenElse(
                   hn::RebindMask(kKeys, hn::IsNaN(x)),
                   hn::Set(kKeys, std::numeric_limits<int32_t>::max()), key),
               kKeys, keys + i);
  }
}

}  // namespace
}  // namespace headrace::math::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::math {

HWY_EXPORT(FindLargest);
HWY_EXPORT(MakeKeys);

void LargestFinder::Find(absl::Span<const float> values,
                         absl::Span<int32_t> positions) {
  keys_.resize(values.size() + HWY_STATIC_DISPATCH(kSlack));
  HWY_DYNAMIC_DISPATCH(MakeKeys)(values, keys_.data());
  Find(absl::MakeConstSpan(keys_).first(values.size()), positions);
}

void LargestFinder::Find(absl::Span<const int32_t> values,
                         absl::Span<int32_t> positions) {
  if (positions.empty()) return;
  HWY_DYNAMIC_DISPATCH(FindLargest)(values, positions, candidates_, pairs_);
}

}  // namespace headrace::math
#endif  // HWY_ONCE
