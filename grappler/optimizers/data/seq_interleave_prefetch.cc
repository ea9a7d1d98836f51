// A parallel interleave that must keep its order becomes a sequential one over
// prefetched datasets. The order is the same, and every open dataset reads
// ahead.

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::StatusOr<Output> Rewrite(const NodePtr& node, Rewriter& rewriter) {
  if (!node->op().Is(kInterleaves) || !node->op().Is(kBuffers)) return Output();
  if (node->attr("deterministic") != "true") {
    return rewriter.Decline(*node, "it is not marked deterministic");
  }
  Function::Args args = node->attr("f").function()->ToArgs();
  if (!IsOp(*args.results[0].node, ops::kPrefetch)) {
    HR_ASSIGN_OR_RETURN(args.results[0], AutoPrefetch(args.results[0]));
  }
  HR_ASSIGN_OR_RETURN(FunctionPtr f, Function::Create(std::move(args)));
  return NodeBuilder(ops::kInterleave)
      .Like(*node)
      .Attr("f", std::move(f))
      .Build();
}

HR_REGISTER_PASS({.name = "seq_interleave_prefetch",
                  .run = EachNode<Rewrite>,
                  .traits = kKeepsOutput | kNeedsAutotune});

}  // namespace
}  // namespace headrace::grappler
