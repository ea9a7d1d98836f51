// The `headrace` command. The Bazel target and the wheel both call this.

#ifndef HEADRACE_CC_CLI_CLI_H_
#define HEADRACE_CC_CLI_CLI_H_

#include <iosfwd>
#include <string>

#include "absl/types/span.h"

namespace headrace {

// `arguments` does not include the program's name. Returns the exit status: 0,
// 1 after an error, or 2 if the arguments are wrong.
int RunCommand(absl::Span<const std::string> arguments, std::istream& in,
               std::ostream& out, std::ostream& errors);

}  // namespace headrace

#endif  // HEADRACE_CC_CLI_CLI_H_
