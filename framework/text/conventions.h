// The shorthands of the text form, on which its parser and printer agree.

#ifndef HEADRACE_FRAMEWORK_TEXT_CONVENTIONS_H_
#define HEADRACE_FRAMEWORK_TEXT_CONVENTIONS_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace::text {

// The newest version of each dataset op goes by a short name, such as
// "parallel_map" for ParallelMapDatasetV2. Other ops go by their own.
std::string ShortName(const OpDef& op);
absl::StatusOr<const OpDef*> FindOp(std::string_view name);

// The value of a dataset's argument when it is left out, if it may be.
std::optional<Tensor> DefaultArgument(const OpDef& op, const ArgDef& arg);

// The dtype of a literal that is of `natural` dtype by itself, as `arg`.
// `sibling` is the dtype of a tensor that shares its type attribute, if any.
DataType LiteralType(const OpDef& op, const ArgDef& arg, DataType natural,
                     DataType sibling);

// The parameters of a function that gives no types for them, in a node with
// these inputs: the first input's element, then the captures.
std::optional<ElementSpec> ImpliedParameters(const OpDef& op,
                                             const Output* first,
                                             absl::Span<const Output> captures);

inline constexpr std::string_view kCaptures = "other_arguments";

}  // namespace headrace::text

#endif  // HEADRACE_FRAMEWORK_TEXT_CONVENTIONS_H_
