// The syntax tree of the text form, which knows nothing of ops.

#ifndef HEADRACE_FRAMEWORK_TEXT_SYNTAX_H_
#define HEADRACE_FRAMEWORK_TEXT_SYNTAX_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/tensor_spec.h"

namespace headrace::text {

struct Syntax {
  enum class Kind {
    kNumber,    // `text`
    kString,    // `text`, unescaped
    kName,      // `text`, with `spec` if it is a parameter that has a type
    kArray,     // [items]
    kList,      // {items}
    kCall,      // text(items)
    kPipe,      // items[0] | items[1] | ...
    kFunction,  // fn(parameters) { statements; items }
  };

  Kind kind = Kind::kName;
  size_t offset = 0;
  std::string text;
  std::string label;  // What stands before `=`.
  int output = 0;     // What stands after `:`.
  std::vector<Syntax> items;
  std::vector<Syntax> parameters;
  std::vector<Syntax> statements;
  std::optional<TensorSpec> spec;
};

// The whole text, as a function without parameters.
absl::StatusOr<Syntax> ParseSyntax(std::string_view source);

// Puts the line and column of `offset` before the message, unless it has them.
absl::Status Locate(const absl::Status& status, std::string_view source,
                    size_t offset);

}  // namespace headrace::text

#endif  // HEADRACE_FRAMEWORK_TEXT_SYNTAX_H_
