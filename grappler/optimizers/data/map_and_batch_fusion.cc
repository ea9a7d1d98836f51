// map | batch becomes one op, whose function writes straight into the rows of
// the batch. That op assembles batches as the plain one does, after errors too.

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/titles.h"
#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

absl::Status FuseAll(Rewriter& rewriter) {
  // The datasets of a function are often too short to repay a thread.
  const bool may_start_thread =
      !rewriter.graph().is_function() && MayReadAhead(rewriter.graph());
  return rewriter.Sweep([&](const NodePtr& batch) -> absl::StatusOr<Output> {
    if (!IsOp(*batch, ops::kBatch)) return Output();
    const Node& map = *batch->input(0).node;
    if (!map.op().Is(kMaps) || !rewriter.CanAbsorb(map)) return Output();
    const bool parallel = map.op().Is(kAsync);
    if (parallel && map.attr("use_unbounded_threadpool").b()) {
      return rewriter.Decline(map, "it uses the unbounded thread pool");
    }
    if (!parallel && map.attr("force_synchronous").b()) {
      return rewriter.Decline(map, "it is marked synchronous");
    }
    NodeBuilder fused(ops::kMapAndBatch);
    fused.Like(*batch).Like(map).DrawLike(map);
    fused.Attr(kTitleAttr, StageTitle(*batch))
        .Attr(kMapTitleAttr, StageTitle(map));
    if (HasOwnName(map) || HasOwnName(*batch)) {
      fused.Attr("metadata", batch->attr("metadata"));
    }
    if (HasOwnName(map)) fused.Attr(kMapNameAttr, StageName(map));
    if (!parallel) fused.Set("num_parallel_calls", 1);
    if (!parallel && !may_start_thread) {
      fused.Attr(kSynchronousAttr, true)
          .Attr(kTitleAttr, StageTitle(map) + " + " + StageTitle(*batch));
    }
    return fused.Build();
  });
}

HR_REGISTER_PASS({.name = "map_and_batch_fusion",
                  .run = FuseAll,
                  .traits = kKeepsOutput | kOnByDefault});

}  // namespace
}  // namespace headrace::grappler
