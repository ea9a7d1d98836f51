// What the ops that read text have in common.

#ifndef HEADRACE_KERNELS_PARSING_TEXT_H_
#define HEADRACE_KERNELS_PARSING_TEXT_H_

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace headrace {

inline constexpr std::string_view kUtf8ByteOrderMark = "\xef\xbb\xbf";

// Whether `text` starts with a UTF-16 byte order mark, or has as many NULs as
// Latin script in UTF-16 does. Only a guess, for explaining an error.
inline bool LooksLikeUtf16(std::string_view text) {
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
         std::ranges::count(text, '\0') * 3 > std::ssize(text);
}

// The offset of the first of `wanted` in `text` at or after `from`, or else the
// size of `text`. Testing eight bytes at once spares a branch on each, which
// would be mispredicted at the end of every field.
template <typename... Chars>
size_t FindAnyOf(std::string_view text, size_t from, Chars... wanted) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kOnes = 0x0101010101010101;
  // The lowest bit of the result is in the lowest byte that is zero.
  const auto zeros = [](uint64_t x) { return (x - kOnes) & ~x & kOnes << 7; };
  for (uint64_t word; from + sizeof(word) <= text.size();
       from += sizeof(word)) {
    std::memcpy(&word, text.data() + from, sizeof(word));
    const uint64_t hits =
        (zeros(word ^ kOnes * static_cast<uint8_t>(wanted)) | ...);
    if (hits != 0) return from + std::countr_zero(hits) / 8;
  }
  while (from < text.size() && ((text[from] != wanted) && ...)) ++from;
  return from;
}

// The start of `text`, escaped and in quotes, for a message.
inline std::string Quoted(std::string_view text) {
  constexpr size_t kLimit = 80;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLimit)),
                      text.size() > kLimit ? "\"..." : "\"");
}

// From 1 to 8 bytes, in the low end of a word.
inline uint64_t LoadShort(std::string_view text) {
  const size_t size = text.size();
  if (size < sizeof(uint32_t)) {
    const auto byte = [&](size_t i) {
      return uint64_t{static_cast<uint8_t>(text[i])} << 8 * i;
    };
    return byte(0) | byte(size / 2) | byte(size - 1);
  }
  uint32_t first, last;
  std::memcpy(&first, text.data(), sizeof(first));
  std::memcpy(&last, text.data() + size - sizeof(last), sizeof(last));
  return first | uint64_t{last} << 8 * (size - sizeof(last));
}

// Reads a decimal of up to seven digits, such as "-12.5". Its digits and its
// power of ten are then exact floats, so their quotient is rounded correctly.
// It takes all bytes at once, since a loop's end would be mispredicted.
inline bool ParseShortDecimal(std::string_view text, float& value) {
  static constexpr float kPowers[] = {1,    1e1f, 1e2f, 1e3f,
                                      1e4f, 1e5f, 1e6f, 1e7f};
  constexpr uint64_t kOnes = 0x0101010101010101;
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative);
  if (text.empty() || text.size() > std::size(kPowers)) return false;
  // A byte for each digit, with the last at the top and zeros before the first.
  uint64_t digits = (LoadShort(text) ^ kOnes * '0') << 8 * (8 - text.size());
  const uint64_t others = (digits | (digits + kOnes * (0x80 - 10))) & kOnes
                                                                          << 7;
  int decimals = 0;
  if (others != 0) {
    const int point = std::countr_zero(others) - 7;
    if (!std::has_single_bit(others) || text.size() == 1 ||
        (digits >> point & 0xff) != ('.' ^ '0')) {
      return false;
    }
    const uint64_t before = (uint64_t{1} << point) - 1;
    digits = (digits & before) << 8 | (digits & ~before << 8);
    decimals = 7 - point / 8;
  } else if (text.size() == std::size(kPowers)) {
    return false;
  }
  digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
  digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
  const auto whole = static_cast<int32_t>(digits * 10000 + (digits >> 32));
  value = std::bit_cast<float>(
      std::bit_cast<uint32_t>(static_cast<float>(whole) / kPowers[decimals]) |
      uint32_t{is_negative} << 31);
  return true;
}

// Reads all of `text` but the white space around it. An integer must fit; a
// float that does not becomes infinite.
template <typename T>
bool ParseNumber(std::string_view text, T& value) {
  if constexpr (std::is_same_v<T, float>) {
    if (ParseShortDecimal(text, value)) return true;
  }
  // This is faster, but takes no white space, plus sign or hexadecimal.
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end) return true;
  if constexpr (std::is_same_v<T, float>) {
    return absl::SimpleAtof(text, &value);
  } else if constexpr (std::is_same_v<T, double>) {
    return absl::SimpleAtod(text, &value);
  } else {
    return absl::SimpleAtoi(text, &value);
  }
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_PARSING_TEXT_H_
