#include "headrace/kernels/strings/unicode.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "headrace/framework/errors.h"
#include "utf8proc.h"

namespace headrace {
namespace {

constexpr int32_t kByteOrderMark = 0xfeff;

constexpr std::pair<std::string_view, Encoding> kEncodings[] = {
    {"ascii", Encoding::kAscii},
    {"usascii", Encoding::kAscii},
    {"latin1", Encoding::kLatin1},
    {"iso88591", Encoding::kLatin1},
    {"utf8", Encoding::kUtf8},
    {"utf16", Encoding::kUtf16},
    {"utf16be", Encoding::kUtf16BigEndian},
    {"utf16le", Encoding::kUtf16LittleEndian},
    {"utf32", Encoding::kUtf32},
    {"utf32be", Encoding::kUtf32BigEndian},
    {"utf32le", Encoding::kUtf32LittleEndian},
};

void AppendBigEndian(uint32_t unit, int size, std::string& out) {
  while (size-- > 0) out += static_cast<char>(unit >> 8 * size);
}

int32_t NextOrReplacement(CharacterReader& reader) {
  const int32_t c = reader.Next();
  return c == kMalformedCharacter ? kReplacementCharacter : c;
}

bool IsCased(int32_t c) {
  const utf8proc_category_t category = utf8proc_category(c);
  return category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LU ||
         category == UTF8PROC_CATEGORY_LT;
}

// Marks, and the punctuation that may stand within a word.
bool IsCaseIgnorable(int32_t c) {
  switch (utf8proc_category(c)) {
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_ME:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_SK:
      return true;
    default:
      return std::u32string_view(U"'.:\u00b7\u0387\u2018\u2019\u2024\u2027")
                 .find(c) != std::u32string_view::npos;
  }
}

bool StartsWithCased(CharacterReader reader) {
  while (!reader.done()) {
    const int32_t c = NextOrReplacement(reader);
    if (!IsCaseIgnorable(c)) return IsCased(c);
  }
  return false;
}

// Appends the decomposition of `c`. The options are utf8proc's.
void Decompose(int32_t c, int options, std::vector<int32_t>& out) {
  // utf8proc knows only the ignorable code points that have been assigned.
  if ((options & UTF8PROC_IGNORE) != 0 &&
      (c == 0x2065 || (c >= 0xfff0 && c <= 0xfff8) || c >> 12 == 0xe0)) {
    return;
  }
  utf8proc_int32_t parts[32];  // The longest has 18.
  const auto count =
      utf8proc_decompose_char(c, parts, std::size(parts),
                              static_cast<utf8proc_option_t>(options), nullptr);
  out.insert(out.end(), parts,
             parts + std::clamp<int64_t>(count, 0, std::size(parts)));
}

// Puts the marks on each letter in their canonical order. utf8proc's own sort
// takes quadratic time, which a long row of marks would bring out.
void OrderMarks(std::vector<int32_t>& characters) {
  const auto class_of = [](int32_t c) {
    return c < 0x300 ? 0 : utf8proc_get_property(c)->combining_class;
  };
  for (auto first = characters.begin(); first != characters.end();) {
    const auto last = std::ranges::find(first, characters.end(), 0, class_of);
    if (last - first > 1) std::ranges::stable_sort(first, last, {}, class_of);
    first = last == first ? last + 1 : last;
  }
}

// Moves decomposed characters to `out`, as UTF-8.
void Finish(std::vector<int32_t>& characters, bool composes, std::string& out) {
  OrderMarks(characters);
  if (composes) {
    characters.resize(utf8proc_normalize_utf32(
        characters.data(), std::ssize(characters),
        static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  }
  for (const int32_t c : characters) AppendCharacter(c, Encoding::kUtf8, out);
  characters.clear();
}

}  // namespace

absl::StatusOr<Encoding> EncodingFromName(std::string_view name) {
  std::string plain = absl::AsciiStrToLower(name);
  std::erase_if(plain, [](char c) { return !absl::ascii_isalnum(c); });
  for (const auto& [candidate, encoding] : kEncodings) {
    if (candidate == plain) return encoding;
  }
  return InvalidArgument(
      "the encoding must be UTF-8, UTF-16, UTF-32, Latin-1 "
      "or ASCII, not '",
      name, "'");
}

CharacterReader::CharacterReader(std::string_view text, Encoding encoding)
    : rest_(text), encoding_(encoding) {
  if (encoding != Encoding::kUtf16 && encoding != Encoding::kUtf32) return;
  const bool wide = encoding == Encoding::kUtf32;
  const size_t size = wide ? 4 : 2;
  encoding_ =
      wide ? Encoding::kUtf32LittleEndian : Encoding::kUtf16LittleEndian;
  if (Peek(size) != kByteOrderMark) {
    encoding_ = wide ? Encoding::kUtf32BigEndian : Encoding::kUtf16BigEndian;
  }
  if (Peek(size) == kByteOrderMark) rest_.remove_prefix(size);
}

int64_t CharacterReader::Peek(size_t size) const {
  if (rest_.size() < size) return -1;
  const bool reversed = encoding_ == Encoding::kUtf16LittleEndian ||
                        encoding_ == Encoding::kUtf32LittleEndian;
  int64_t unit = 0;
  for (size_t i = 0; i < size; ++i) {
    unit = unit << 8 | static_cast<uint8_t>(rest_[reversed ? size - 1 - i : i]);
  }
  return unit;
}

int64_t CharacterReader::Take(size_t size) {
  const int64_t unit = Peek(size);
  rest_.remove_prefix(std::min(size, rest_.size()));
  return unit;
}

int32_t CharacterReader::NextUtf8() {
  const int32_t lead = Take(1);
  if (lead < 0x80) return lead;
  if (lead < 0xc2 || lead > 0xf4) return kMalformedCharacter;
  const int following = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  // These limits exclude overlong forms, surrogates and values above U+10FFFF.
  int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  int high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  int32_t c = lead & (0x3f >> following);
  for (int i = 0; i < following; ++i, low = 0x80, high = 0xbf) {
    if (Peek(1) < low || Peek(1) > high) return kMalformedCharacter;
    c = c << 6 | (Take(1) & 0x3f);
  }
  return c;
}

int32_t CharacterReader::NextUtf16() {
  const int64_t unit = Take(2);
  if (IsScalarValue(unit)) return unit;
  if (unit >> 10 != 0xd800 >> 10) return kMalformedCharacter;
  if (rest_.size() < 2) rest_ = {};
  if (Peek(2) >> 10 != 0xdc00 >> 10) return kMalformedCharacter;
  return 0x10000 + ((unit & 0x3ff) << 10 | (Take(2) & 0x3ff));
}

int32_t CharacterReader::Next() {
  switch (encoding_) {
    case Encoding::kUtf8:
      return NextUtf8();
    case Encoding::kLatin1:
      return Take(1);
    case Encoding::kAscii: {
      const int32_t c = Take(1);
      return c < 0x80 ? c : kMalformedCharacter;
    }
    case Encoding::kUtf16BigEndian:
    case Encoding::kUtf16LittleEndian:
      return NextUtf16();
    default: {
      const int64_t c = Take(4);
      return IsScalarValue(c) ? c : kMalformedCharacter;
    }
  }
}

void AppendCharacter(int32_t c, Encoding encoding, std::string& out) {
  if (encoding == Encoding::kUtf8) {
    utf8proc_uint8_t bytes[4];
    const utf8proc_ssize_t size = utf8proc_encode_char(c, bytes);
    for (int i = 0; i < size; ++i) out.push_back(static_cast<char>(bytes[i]));
  } else if (encoding == Encoding::kUtf32BigEndian) {
    AppendBigEndian(c, 4, out);
  } else if (c < 0x10000) {
    AppendBigEndian(c, 2, out);
  } else {
    AppendBigEndian(0xd800 | (c - 0x10000) >> 10, 2, out);
    AppendBigEndian(0xdc00 | (c & 0x3ff), 2, out);
  }
}

std::string Utf8Lower(std::string_view text) {
  std::string out;
  bool after_cased = false;
  for (CharacterReader reader(text, Encoding::kUtf8); !reader.done();) {
    const int32_t c = NextOrReplacement(reader);
    if (c == U'\u0130') {  // I with a dot keeps the dot.
      out += "i\u0307";
    } else if (c == U'\u03a3' && after_cased && !StartsWithCased(reader)) {
      out += "\u03c2";  // The form of sigma that ends a word.
    } else {
      AppendCharacter(utf8proc_tolower(c), Encoding::kUtf8, out);
    }
    if (!IsCaseIgnorable(c)) after_cased = IsCased(c);
  }
  return out;
}

std::string Utf8Upper(std::string_view text) {
  std::string out;
  for (CharacterReader reader(text, Encoding::kUtf8); !reader.done();) {
    const int32_t c = NextOrReplacement(reader);
    // utf8proc maps one character to one, but a letter whose capital is several
    // (such as a ligature) also folds to those.
    utf8proc_int32_t parts[4];
    int count = utf8proc_decompose_char(c, parts, std::size(parts),
                                        UTF8PROC_CASEFOLD, nullptr);
    if (count < 2 || count > std::ssize(parts) ||
        utf8proc_category(c) == UTF8PROC_CATEGORY_LU) {
      parts[0] = c;
      count = 1;
    }
    for (int i = 0; i < count; ++i) {
      AppendCharacter(utf8proc_toupper(parts[i]), Encoding::kUtf8, out);
    }
  }
  return out;
}

bool IsWhiteSpace(int32_t c) {
  if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
  const utf8proc_category_t category = utf8proc_category(c);
  return c == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string Utf8Normalized(std::string_view text, NormalForm form) {
  const bool composes = form != NormalForm::kNfd && form != NormalForm::kNfkd;
  int options = UTF8PROC_DECOMPOSE;
  if (form != NormalForm::kNfc && form != NormalForm::kNfd) {
    options |= UTF8PROC_COMPAT;
  }
  if (form == NormalForm::kNfkcCasefold) {
    options |= UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  }
  std::string out;
  std::vector<int32_t> characters;
  for (CharacterReader reader(text, Encoding::kUtf8); !reader.done();) {
    const std::string_view rest = text.substr(text.size() - reader.remaining());
    if (const int32_t c = reader.Next(); c != kMalformedCharacter) {
      Decompose(c, options, characters);
    } else {
      Finish(characters, composes, out);
      out += rest.substr(0, rest.size() - reader.remaining());
    }
  }
  Finish(characters, composes, out);
  return out;
}

}  // namespace headrace
