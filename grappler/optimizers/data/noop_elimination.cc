// Removes stages that yield just what their input does, errors included.

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

bool IsNoOp(const Node& node) {
  if (!node.Is(kDataset)) return false;
  if (node.op().Is(kMaps)) {
    return !HasCaptures(node) && IsIdentity(*node.attr("f").function());
  }
  if (IsOp(node, ops::kShard)) {
    return ConstantArgument(node, "num_shards") == 1 &&
           ConstantArgument(node, "index") == 0 &&
           !node.attr("require_non_empty").b();
  }
  const std::optional<int64_t> count = ConstantArgument(node, "count");
  return count && ((IsOp(node, "TakeDataset") && *count < 0) ||
                   (IsOp(node, "SkipDataset") && *count == 0) ||
                   (IsOp(node, ops::kRepeat) && *count == 1));
}

absl::StatusOr<Output> Eliminate(const NodePtr& node, Rewriter&) {
  return IsNoOp(*node) ? node->input(0) : Output();
}

HR_REGISTER_PASS({.name = "noop_elimination",
                  .run = EachNode<Eliminate>,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
