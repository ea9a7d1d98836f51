// Loops over text, a vector at a time. A loop over the bytes of a line would
// spend as long on the mispredicted branch at its end as on the bytes.

#ifndef HEADRACE_KERNELS_STRINGS_ASCII_LOOPS_H_
#define HEADRACE_KERNELS_STRINGS_ASCII_LOOPS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace headrace {

// A set of ASCII characters.
struct AsciiSet {
  // These require c < 128.
  void Add(uint8_t c) { rows[c & 15] |= 1 << (c >> 4); }
  bool Contains(uint8_t c) const { return (rows[c & 15] >> (c >> 4) & 1) != 0; }

  // For each low half of a byte, a bit for each high half.
  std::array<uint8_t, 16> rows = {};
};

// These write as many bytes to `out` as `text` has, leave those that are not
// ASCII as they are, and return whether there were none.
bool ChangeAsciiCase(std::string_view text, bool to_upper, char* out);
bool ReplaceAscii(std::string_view text, const AsciiSet& members,
                  char replacement, char* out);

// Bit i is set if `text` has a byte i that is not ASCII white space.
inline constexpr size_t kWordBitsSize = 64;
uint64_t WordBits(std::string_view text);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_STRINGS_ASCII_LOOPS_H_
