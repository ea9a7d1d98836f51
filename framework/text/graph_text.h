// A text form of graphs, for tests and for people:
//
//   small = range(9) | filter(fn(x) { Less(x, 4) });
//   zip({small, small}) | map(fn(x, y) { z = Mul(x, y); z, x }) | batch(2)
//
// - A graph is bindings, each ending in `;`, and then its result.
// - A call gives the op's inputs in order and its attributes as `name=value`.
//   Those that have a default may be left out. `a | b(c)` is `b(a, c)`.
// - A dataset op goes by its name in snake case, without "Dataset" or version.
//   `range(n)` starts at 0, and `name="..."` names a stage.
// - A list argument is in braces, and may be left out if it is empty. `v:1` is
//   the second output of `v`.
// - A literal takes the dtype that its place needs, and is otherwise int64 or
//   float32. `uint8([1, 2])` gives a dtype, and `uint8([], [0, 3])` a shape.
// - A function is `fn(parameters) { statements; results }`. A statement that
//   binds no name runs for its effect. Parameters are those of the op's input
//   and captures, unless they have types, as in `fn(x: float32[?,3])`.

#ifndef HEADRACE_FRAMEWORK_TEXT_GRAPH_TEXT_H_
#define HEADRACE_FRAMEWORK_TEXT_GRAPH_TEXT_H_

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// An error gives the line and column.
absl::StatusOr<Output> ParseGraph(std::string_view text);

// The inverse of TensorSpec::ToString.
absl::StatusOr<TensorSpec> ParseTensorSpec(std::string_view text);

struct PrintOptions {
  // Puts each stage and statement on a line of its own.
  bool multiline = false;
  // A larger constant is shown by its type alone, and cannot be parsed back.
  // Nor can one that holds a callback or another value that is no array.
  int64_t max_values = 16;
  // Likewise, a function of more lines is shown by a count of its ops.
  int64_t max_function_lines = std::numeric_limits<int64_t>::max();
};

// Graphs that differ only in how they were written print alike.
std::string PrintGraph(const Output& graph, const PrintOptions& options = {});

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_TEXT_GRAPH_TEXT_H_
