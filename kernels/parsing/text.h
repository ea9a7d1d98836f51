// What the ops that read text have in common.

#ifndef HEADRACE_KERNELS_PARSING_TEXT_H_
#define HEADRACE_KERNELS_PARSING_TEXT_H_

#include <algorithm>
#include <charconv>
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

// The start of `text`, escaped and in quotes, for a message.
inline std::string Quoted(std::string_view text) {
  constexpr size_t kLimit = 80;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLimit)),
                      text.size() > kLimit ? "\"..." : "\"");
}

// Reads all of `text` but the white space around it. An integer must fit; a
// float that does not becomes infinite.
template <typename T>
bool ParseNumber(std::string_view text, T& value) {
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
