// Three passes that give a sequential stage its parallel form, with AUTOTUNE
// threads and the order kept. Random draws are keyed by position, so they are
// no obstacle; side effects are. So is a callback that has none, since that
// does not make it safe to call from several threads.

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::Status Parallelize(Rewriter& rewriter, std::string_view sequential,
                         std::string_view parallel) {
  const bool may_read_ahead = MayReadAhead(rewriter.graph());
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (!IsOp(*node, sequential)) return Output();
    if (node->Is(kSideEffect)) {
      return rewriter.Decline(*node, "its function has side effects");
    }
    if (node->Is(kBlocking)) {
      return rewriter.Decline(*node, "its callback may not be thread-safe");
    }
    if (const AttrValue* forced = node->attrs().Find("force_synchronous");
        forced != nullptr && forced->b()) {
      return rewriter.Decline(*node, "it is marked synchronous");
    }
    if (!may_read_ahead) {
      return rewriter.Decline(*node, "reading ahead could disturb a callback");
    }
    NodeBuilder builder(parallel);
    builder.Like(*node).Set("num_parallel_calls", kAutoTune);
    if (node->function_depth() > 0) builder.Attr("deterministic", "true");
    return builder.Build();
  });
}

constexpr PassTraits kTraits = kKeepsOutput | kNeedsAutotune | kMainGraphOnly;

absl::Status ParallelizeMaps(Rewriter& rewriter) {
  return Parallelize(rewriter, ops::kMap, ops::kParallelMap);
}
HR_REGISTER_PASS({.name = "map_parallelization",
                  .run = ParallelizeMaps,
                  .traits = kTraits | kOnByDefault});

absl::Status ParallelizeBatches(Rewriter& rewriter) {
  return Parallelize(rewriter, ops::kBatch, ops::kParallelBatch);
}
HR_REGISTER_PASS({.name = "batch_parallelization",
                  .run = ParallelizeBatches,
                  .traits = kTraits});

absl::Status ParallelizeFilters(Rewriter& rewriter) {
  return Parallelize(rewriter, ops::kFilter, ops::kParallelFilter);
}
HR_REGISTER_PASS({.name = "filter_parallelization",
                  .run = ParallelizeFilters,
                  .traits = kTraits});

}  // namespace
}  // namespace headrace::grappler
