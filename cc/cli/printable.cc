#include "headrace/cc/cli/printable.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "utf8proc.h"

namespace headrace {
namespace {

// Removes the first character, or else the first byte and returns -1.
utf8proc_int32_t TakeCharacter(std::string_view& text) {
  utf8proc_int32_t code;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                       std::ssize(text), &code);
  text.remove_prefix(size > 0 ? size : 1);
  return size > 0 ? code : -1;
}

bool IsVisible(utf8proc_int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_CF &&
         category != UTF8PROC_CATEGORY_ZL && category != UTF8PROC_CATEGORY_ZP;
}

std::string Escape(std::string_view text, bool as_bytes) {
  std::string out;
  while (!text.empty()) {
    const std::string_view start = text;
    const utf8proc_int32_t code = TakeCharacter(text);
    const std::string_view bytes = start.substr(0, start.size() - text.size());
    if (code < 0 || (code < 0x80 ? !IsVisible(code) : as_bytes)) {
      for (const unsigned char byte : bytes)
        absl::StrAppendFormat(&out, "\\x%02x", byte);
    } else if (IsVisible(code)) {
      out += bytes;
    } else {
      absl::StrAppendFormat(&out, "\\U%08x", code);
    }
  }
  return out;
}

}  // namespace

std::string Printable(std::string_view text) {
  return Escape(text, /*as_bytes=*/false);
}

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    if (TakeCharacter(text) < 0) return false;
  }
  return true;
}

std::string PythonLiteral(std::string_view text) {
  const bool as_bytes = !IsUtf8(text);
  const std::string quoted =
      absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}});
  return (as_bytes ? "b\"" : "\"") + Escape(quoted, as_bytes) + "\"";
}

}  // namespace headrace
