// shuffle | repeat becomes one op, which fills the next epoch's buffer early.
// It runs the same shuffle with the same keys, so the order is unchanged.

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::StatusOr<Output> Fuse(const NodePtr& repeat, Rewriter& rewriter) {
  if (!IsOp(*repeat, ops::kRepeat)) return Output();
  const Node& shuffle = *repeat->input(0).node;
  if (!IsOp(shuffle, ops::kShuffle) || !rewriter.CanAbsorb(shuffle)) {
    return Output();
  }
  // A single pass has no iterator of its own, and so another state.
  if (ConstantArgument(*repeat, "count").value_or(1) == 1) {
    return rewriter.Decline(*repeat, "its count may be 1");
  }
  return NodeBuilder("ShuffleAndRepeatDatasetV2")
      .Like(*repeat)
      .Like(shuffle)
      .DrawLike(shuffle)
      .Build();
}

HR_REGISTER_PASS({.name = "shuffle_and_repeat_fusion",
                  .run = EachNode<Fuse>,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
