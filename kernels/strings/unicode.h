// Unicode's encodings and case mappings.

#ifndef HEADRACE_KERNELS_STRINGS_UNICODE_H_
#define HEADRACE_KERNELS_STRINGS_UNICODE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace headrace {

inline constexpr int32_t kReplacementCharacter = 0xfffd;
inline constexpr int32_t kMalformedCharacter = -1;

enum class Encoding {
  kAscii,
  kLatin1,
  kUtf8,
  kUtf16,  // In the order of its byte order mark, or else big-endian.
  kUtf16BigEndian,
  kUtf16LittleEndian,
  kUtf32,
  kUtf32BigEndian,
  kUtf32LittleEndian,
};

// Ignores case and punctuation.
absl::StatusOr<Encoding> EncodingFromName(std::string_view name);

// Whether `c` is a code point and no surrogate.
constexpr bool IsScalarValue(int64_t c) {
  return (c >= 0 && c < 0xd800) || (c > 0xdfff && c <= 0x10ffff);
}

// Reads the characters of a string, which must outlast it.
class CharacterReader {
 public:
  CharacterReader(std::string_view text, Encoding encoding);

  bool done() const { return rest_.empty(); }
  // The bytes that have not been read.
  size_t remaining() const { return rest_.size(); }

  // Requires !done(). Gives kMalformedCharacter for each longest run of bytes
  // that starts like a character but is none.
  int32_t Next();

 private:
  int32_t NextUtf8();
  int32_t NextUtf16();
  // The code unit at the front; -1 if it is cut off.
  int64_t Peek(size_t size) const;
  int64_t Take(size_t size);

  std::string_view rest_;
  Encoding encoding_;
};

// Requires IsScalarValue(c), and UTF-8 or a big-endian encoding.
void AppendCharacter(int32_t c, Encoding encoding, std::string& out);

// Full case mappings of UTF-8, for no language in particular. What is malformed
// becomes kReplacementCharacter.
std::string Utf8Lower(std::string_view text);
std::string Utf8Upper(std::string_view text);

// Whether `c` has the property White_Space.
bool IsWhiteSpace(int32_t c);

enum class NormalForm { kNfc, kNfd, kNfkc, kNfkd, kNfkcCasefold };

// What is malformed stays as it is.
std::string Utf8Normalized(std::string_view text, NormalForm form);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_STRINGS_UNICODE_H_
