// Leaves buffer sizes to the tuner: a prefetch's size becomes its least, and
// each parallel stage gets a prefetch behind it.

#include <algorithm>

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::StatusOr<Output> Tune(const NodePtr& node, Rewriter& rewriter) {
  if (!node->op().Is(kBuffers)) return Output();
  if (!IsOp(*node, ops::kPrefetch)) {
    const auto consumers = rewriter.graph().Consumers(*node);
    const bool buffered = std::ranges::any_of(consumers, [](const Node* next) {
      return IsOp(*next, ops::kPrefetch);
    });
    return buffered ? Output() : AutoPrefetch({node});
  }
  const std::optional<int64_t> size = ConstantArgument(*node, "buffer_size");
  if (!size) return rewriter.Decline(*node, "its size is not a constant");
  if (*size < 0) return Output();
  return NodeBuilder(ops::kPrefetch)
      .Like(*node)
      .Set("buffer_size", kAutoTune)
      .Attr("buffer_size_min", *size)
      .Build();
}

HR_REGISTER_PASS({.name = "autotune_buffer_sizes",
                  .run = EachNode<Tune>,
                  .traits = kKeepsOutput | kNeedsAutotune});

}  // namespace
}  // namespace headrace::grappler
