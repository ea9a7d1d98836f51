#ifndef HEADRACE_FRAMEWORK_COMPILER_CONSTANT_FOLDING_H_
#define HEADRACE_FRAMEWORK_COMPILER_CONSTANT_FOLDING_H_

#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace {

// Records the values of `node`'s outputs in `outputs`, if the op is a pure
// function of inputs that are known. A missing kernel, an error or a large
// result means "not folded": the error then comes when the node runs.
void FoldConstants(const Node& node, absl::Span<ValueInfo> outputs);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPILER_CONSTANT_FOLDING_H_
