// A transpose or a reversal next to a cast moves the narrower of the two types.
// Casts cannot fail and treat each element alike, so nothing else changes. A
// cast that moves up may also join the loop of the ops before it.

#include <utility>

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

bool Reorders(const Node& node) {
  return IsOp(node, "Transpose") || IsOp(node, "ReverseV2");
}

// How many bytes a cast adds to each element, or 0 if the node is none.
int Growth(const Node& node) {
  if (!IsOp(node, "Cast")) return 0;
  const DataType from = node.input(0).dtype(), to = node.output(0).spec.dtype;
  if (!IsIn(from, kPlainTypes) || !IsIn(to, kPlainTypes)) return 0;
  return static_cast<int>(DataTypeSize(to)) -
         static_cast<int>(DataTypeSize(from));
}

absl::StatusOr<Output> WithInput(const Node& node, Output input) {
  return NodeBuilder(node.op().name)
      .Like(node)
      .Set(node.op().inputs[0].name, std::move(input))
      .Build();
}

absl::StatusOr<Output> Swap(const NodePtr& node, Rewriter& rewriter) {
  if ((!Reorders(*node) && !IsOp(*node, "Cast")) || node->output(0).constant)
    return Output();
  const Node& first = *node->input(0).node;
  const bool gains = (Reorders(first) && Growth(*node) < 0) ||
                     (Growth(first) > 0 && Reorders(*node));
  // The graph has no record of a cast that this sweep has moved.
  if (!gains ||
      (rewriter.graph().NumUses(first) != 0 && !rewriter.CanAbsorb(first)))
    return Output();
  HR_ASSIGN_OR_RETURN(Output middle, WithInput(*node, first.input(0)));
  return WithInput(first, std::move(middle));
}

HR_REGISTER_PASS({.name = "narrow_copies",
                  .run = EachNode<Swap>,
                  .traits = kKeepsOutput | kOnByDefault});

}  // namespace

}  // namespace headrace::grappler
