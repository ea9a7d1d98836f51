// Text from users' files, made safe to print and to paste.

#ifndef HEADRACE_CC_CLI_PRINTABLE_H_
#define HEADRACE_CC_CLI_PRINTABLE_H_

#include <string>
#include <string_view>

namespace headrace {

// Escapes what a terminal would obey or hide, and bytes that are not UTF-8.
std::string Printable(std::string_view text);

bool IsUtf8(std::string_view text);

// A printable literal in Python: of `str`, or of `bytes` unless IsUtf8.
std::string PythonLiteral(std::string_view text);

}  // namespace headrace

#endif  // HEADRACE_CC_CLI_PRINTABLE_H_
