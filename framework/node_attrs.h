// Checks a node's inputs and attributes against its op's signature.

#ifndef HEADRACE_FRAMEWORK_NODE_ATTRS_H_
#define HEADRACE_FRAMEWORK_NODE_ATTRS_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace {

// The most tensors that one list argument may have.
inline constexpr int kMaxArgSize = 1 << 20;

// Adds to `attrs` what the inputs imply and the defaults, then checks them all.
// `arg_sizes` is as in Node::Args.
absl::Status CompleteAttrs(const OpDef& op, absl::Span<const Output> inputs,
                           absl::Span<const int> arg_sizes, AttrMap& attrs);

// How many tensors `arg` stands for, or -1 if `attrs` does not say.
int ArgSize(const ArgDef& arg, const AttrMap& attrs);

// The dtype of each tensor of `args`. `attrs` must be complete.
std::vector<DataType> ArgTypes(absl::Span<const ArgDef> args,
                               const AttrMap& attrs);

// The functions among `attrs`, those in lists included.
std::vector<FunctionPtr> FunctionsIn(const AttrMap& attrs);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_NODE_ATTRS_H_
