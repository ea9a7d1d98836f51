// Two passes that end the pipeline in a limit on its threads.

#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

// A limit that is there already wins. A final Model stays last.
absl::Status AppendLimit(Rewriter& rewriter, std::string_view op,
                         std::string_view argument, int64_t value) {
  for (const NodePtr& node : rewriter.graph().nodes()) {
    if (!IsOp(*node, op)) continue;
    rewriter.Decline(*node, "it sets the limit already");
    return absl::OkStatus();
  }
  const Output last = rewriter.graph().results()[0];
  const bool ends_in_model = IsOp(*last.node, ops::kModel);
  HR_ASSIGN_OR_RETURN(
      const Output limit,
      NodeBuilder(op)
          .Set("input_dataset", ends_in_model ? last.node->input(0) : last)
          .Set(argument, value)
          .Build());
  if (!ends_in_model) return rewriter.SetResult(limit);
  return rewriter.SetResult(NodeBuilder(ops::kModel)
                                .Like(*last.node)
                                .Set("input_dataset", limit)
                                .Build());
}

absl::Status DisableIntraOpParallelism(Rewriter& rewriter) {
  return AppendLimit(rewriter, ops::kIntraOpLimit, "max_intra_op_parallelism",
                     1);
}

absl::Status UsePrivateThreadPool(Rewriter& rewriter) {
  return AppendLimit(rewriter, ops::kPrivatePool, "num_threads", 0);
}

HR_REGISTER_PASS({.name = "disable_intra_op_parallelism",
                  .run = DisableIntraOpParallelism,
                  .traits = kKeepsOutput | kMainGraphOnly});

HR_REGISTER_PASS({.name = "use_private_thread_pool",
                  .run = UsePrivateThreadPool,
                  .traits = kKeepsOutput | kMainGraphOnly});

}  // namespace
}  // namespace headrace::grappler
