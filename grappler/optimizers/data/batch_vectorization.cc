// The maps and filters whose results reach a batch as runs become one op, which
// calls their functions on runs of elements. Stages that pass runs on, such as
// take or cache, may lie between; the setting `reach` says how many.

#include <utility>
#include <vector>

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/vectorizable_stages.h"

namespace headrace::grappler {
namespace {

constexpr int64_t kMinBatchSize = 8;
constexpr int64_t kGuessedBatchSize = 256;
constexpr int64_t kDefaultReach = 16;

// A shuffle takes apart the runs that a function makes, and a batch has its own
// turn.
bool PassesRuns(const Node& node) {
  return node.op().Is(kPassesRuns) && !node.op().Is(kShuffles | kBatches);
}

// Each function returns the replacement, or an empty Output.
class Search {
 public:
  Search(Rewriter& rewriter, int64_t batch_size)
      : rewriter_(rewriter), batch_size_(batch_size) {}

  absl::StatusOr<Output> InInputs(const Node& node, int64_t reach) {
    std::vector<Output> inputs(node.inputs().begin(), node.inputs().end());
    bool changed = false;
    for (size_t i = 0; i < InputDatasets(node).size(); ++i) {
      HR_ASSIGN_OR_RETURN(Output vectorized, From(*inputs[i].node, reach));
      if (vectorized.node == nullptr) continue;
      inputs[i] = std::move(vectorized);
      changed = true;
    }
    if (!changed) return Output();
    return Output{node.CopyWith(std::move(inputs), node.attrs())};
  }

 private:
  absl::StatusOr<Output> From(const Node& last, int64_t reach) {
    if (reach > 0 && PassesRuns(last) && rewriter_.graph().NumUses(last) == 1) {
      return InInputs(last, reach - 1);
    }
    if (!IsMapOrFilter(last) || !rewriter_.CanAbsorb(last)) return Output();
    const std::vector<VectorizableStage> stages =
        VectorizableStages(last, rewriter_);
    if (stages.empty()) return Output();
    Output input = stages[0].node->input(0);
    if (PassesRuns(*input.node)) {
      HR_ASSIGN_OR_RETURN(Output earlier, From(*input.node, reach));
      if (earlier.node != nullptr) input = std::move(earlier);
    }
    return FuseStages(stages, rewriter_, input, batch_size_);
  }

  Rewriter& rewriter_;
  const int64_t batch_size_;
};

absl::Status VectorizeAll(Rewriter& rewriter) {
  HR_ASSIGN_OR_RETURN(const int64_t reach,
                      rewriter.IntSetting("reach", 0, kDefaultReach));
  const MutableGraphView& graph = rewriter.graph();
  // When an element fails, the rest of its run has been read already.
  const bool may_read_ahead = MayReadAhead(graph);
  const auto waiting = NodesThatWait(graph);
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (!IsOp(*node, ops::kBatch) && !IsOp(*node, ops::kPaddedBatch)) {
      return Output();
    }
    const int64_t size =
        ConstantArgument(*node, "batch_size").value_or(kGuessedBatchSize);
    if (size >= kMinBatchSize && may_read_ahead) {
      // Many stages pass on only single elements of an input that waits.
      const bool waits = waiting.contains(&graph.visited_original());
      return Search(rewriter, size).InInputs(*node, waits ? 0 : reach);
    }
    if (!IsMapOrFilter(*node->input(0).node)) return Output();
    return rewriter.Decline(
        *node, may_read_ahead ? "its batches are too small to gain"
                              : "reading ahead could disturb a callback");
  });
}

HR_REGISTER_PASS({.name = "batch_vectorization",
                  .run = VectorizeAll,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState,
                  .settings = {"reach"}});

}  // namespace
}  // namespace headrace::grappler
