#include "headrace/kernels/parsing/short_varints.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/parsing/short_varints.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::wire::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kChunkBytes = 1024;
constexpr size_t kMaxLanes = 16;
constexpr size_t kMaxVarintBytes = 4;

// Each lane decodes the varint that would start at its byte, and those where
// one does start are kept. A byte before `bytes` and a vector after them must
// be readable. Returns null if a varint is too long.
int64_t* DecodeChunk(const uint8_t* bytes, size_t size, int64_t* out) {
  const hn::CappedTag<int32_t, kMaxLanes> d;
  const hn::Rebind<uint8_t, decltype(d)> narrow;
  const auto low_bits = hn::Set(d, 0x7f);
  int32_t values[kChunkBytes + kMaxLanes];
  size_t count = 0;
  for (size_t i = 0; i < size; i += hn::Lanes(d)) {
    const auto at = [&](ptrdiff_t offset) HWY_ATTR {
      return hn::PromoteTo(d, hn::LoadU(narrow, bytes + i + offset));
    };
    const auto starts =
        hn::AndNot(hn::Gt(at(-1), low_bits), hn::FirstN(d, size - i));
    auto goes_on = starts;
    auto value = hn::Zero(d);
    for (int k = 0; k < kMaxVarintBytes; ++k) {
      const auto byte = at(k);
      const auto bits = hn::IfThenElseZero(goes_on, hn::And(byte, low_bits));
      value = hn::Or(value, hn::ShiftLeftSame(bits, 7 * k));
      goes_on = hn::And(goes_on, hn::Gt(byte, low_bits));
    }
    if (!hn::AllFalse(d, goes_on)) return nullptr;
    hn::StoreU(hn::Compress(value, starts), d, values + count);
    count += hn::CountTrue(d, starts);
  }
  return std::copy_n(values, count, out);
}

}  // namespace

int64_t* DecodeShortVarints(std::string_view& packed, int64_t* out) {
  constexpr size_t kPadding = kMaxLanes + kMaxVarintBytes;
  uint8_t padded[1 + kChunkBytes + kPadding];
  padded[0] = 0;
  while (!packed.empty()) {
    size_t size = std::min(packed.size(), kChunkBytes);
    while (size > 0 && (packed[size - 1] & 0x80) != 0) --size;
    std::memcpy(padded + 1, packed.data(), size);
    std::memset(padded + 1 + size, 0, kPadding);
    int64_t* const end =
        size > 0 ? DecodeChunk(padded + 1, size, out) : nullptr;
    if (end == nullptr) break;
    out = end;
    packed.remove_prefix(size);
  }
  return out;
}

}  // namespace headrace::wire::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace::wire {

HWY_EXPORT(DecodeShortVarints);
int64_t* DecodeShortVarints(std::string_view& packed, int64_t* out) {
  return HWY_DYNAMIC_DISPATCH(DecodeShortVarints)(packed, out);
}

}  // namespace headrace::wire
#endif  // HWY_ONCE
