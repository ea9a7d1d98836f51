#include "headrace/kernels/strings/ascii_loops.h"

#include <algorithm>

#include "headrace/kernels/simd_targets.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/strings/ascii_loops.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using ByteTag = hn::CappedTag<uint8_t, kWordBitsSize>;
using Bytes = hn::Vec<ByteTag>;
constexpr ByteTag kBytes;

// Lanes beyond the end of the text are zero.
HWY_INLINE Bytes LoadFrom(std::string_view text, size_t offset) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  return hn::LoadN(kBytes, bytes + offset, text.size() - offset);
}

HWY_INLINE hn::Mask<ByteTag> InRange(Bytes bytes, char first, uint8_t count) {
  return hn::Lt(hn::Sub(bytes, hn::Set(kBytes, first)), hn::Set(kBytes, count));
}

template <typename Function>
HWY_INLINE bool Map(std::string_view text, char* out, Function function) {
  Bytes seen = hn::Zero(kBytes);
  for (size_t i = 0; i < text.size(); i += hn::Lanes(kBytes)) {
    const Bytes bytes = LoadFrom(text, i);
    seen = hn::Or(seen, bytes);
    hn::StoreN(function(bytes), kBytes, reinterpret_cast<uint8_t*>(out + i),
               text.size() - i);
  }
  return hn::AllTrue(kBytes, InRange(seen, 0, 128));
}

}  // namespace

bool ChangeAsciiCase(std::string_view text, bool to_upper, char* out) {
  return Map(text, out, [first = to_upper ? 'a' : 'A'](Bytes bytes) HWY_ATTR {
    return hn::Xor(bytes, hn::IfThenElseZero(InRange(bytes, first, 26),
                                             hn::Set(kBytes, 'a' ^ 'A')));
  });
}

bool ReplaceAscii(std::string_view text, const AsciiSet& members,
                  char replacement, char* out) {
  const Bytes rows = hn::LoadDup128(kBytes, members.rows.data());
  const Bytes bits = hn::Dup128VecFromValues(kBytes, 1, 2, 4, 8, 16, 32, 64,
                                             128, 0, 0, 0, 0, 0, 0, 0, 0);
  return Map(text, out, [&](Bytes bytes) HWY_ATTR {
    const Bytes found =
        hn::And(hn::TableLookupBytes(rows, hn::And(bytes, hn::Set(kBytes, 15))),
                hn::TableLookupBytes(bits, hn::ShiftRight<4>(bytes)));
    return hn::IfThenElse(hn::Eq(found, hn::Zero(kBytes)), bytes,
                          hn::Set(kBytes, replacement));
  });
}

uint64_t WordBits(std::string_view text) {
  const size_t size = std::min(text.size(), kWordBitsSize);
  uint64_t words = 0;
  for (size_t i = 0; i < size; i += hn::Lanes(kBytes)) {
    const Bytes bytes = LoadFrom(text, i);
    const auto spaces = hn::Or(hn::Eq(bytes, hn::Set(kBytes, ' ')),
                               InRange(bytes, '\t', '\r' - '\t' + 1));
    words |= hn::BitsFromMask(kBytes,
                              hn::AndNot(spaces, hn::FirstN(kBytes, size - i)))
             << i;
  }
  return words;
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(ChangeAsciiCase);
bool ChangeAsciiCase(std::string_view text, bool to_upper, char* out) {
  return HWY_DYNAMIC_DISPATCH(ChangeAsciiCase)(text, to_upper, out);
}

HWY_EXPORT(ReplaceAscii);
bool ReplaceAscii(std::string_view text, const AsciiSet& members,
                  char replacement, char* out) {
  return HWY_DYNAMIC_DISPATCH(ReplaceAscii)(text, members, replacement, out);
}

HWY_EXPORT(WordBits);
uint64_t WordBits(std::string_view text) {
  return HWY_DYNAMIC_DISPATCH(WordBits)(text);
}

}  // namespace headrace
#endif  // HWY_ONCE
