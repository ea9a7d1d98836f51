// The maps and filters before a batch become one op with it, which calls their
// functions on runs of elements.

#include <vector>

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/vectorizable_stages.h"

namespace headrace::grappler {
namespace {

constexpr int64_t kMinBatchSize = 8;

absl::StatusOr<Output> Fuse(const Node& batch, Rewriter& rewriter) {
  if (HasOwnName(batch)) {
    return rewriter.Decline(batch, "a named stage stays apart in reports");
  }
  if (ConstantArgument(batch, "batch_size").value_or(kMinBatchSize) <
      kMinBatchSize) {
    return rewriter.Decline(batch, "its batches are too small to gain");
  }
  const Node& last = *batch.input(0).node;
  if (!rewriter.CanAbsorb(last)) return Output();
  const std::vector<VectorizableStage> stages =
      VectorizableStages(last, rewriter);
  if (stages.empty()) return Output();
  NodeBuilder fused(IsOp(batch, ops::kBatch) ? "_VectorizedBatchDataset"
                                             : "_VectorizedPaddedBatchDataset");
  return FuseStages(stages, rewriter, fused.Like(batch));
}

absl::Status FuseAll(Rewriter& rewriter) {
  // When an element fails, the rest of its run has been read already.
  const bool may_read_ahead = MayReadAhead(rewriter.graph());
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (!(IsOp(*node, ops::kBatch) || IsOp(*node, ops::kPaddedBatch)) ||
        !IsMapOrFilter(*node->input(0).node)) {
      return Output();
    }
    if (may_read_ahead) return Fuse(*node, rewriter);
    return rewriter.Decline(*node, "reading ahead could disturb a callback");
  });
}

HR_REGISTER_PASS({.name = "batch_vectorization",
                  .run = FuseAll,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
