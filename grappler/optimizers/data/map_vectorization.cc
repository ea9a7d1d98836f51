// A chain of maps and filters that no batch follows, as before a shuffle or
// before bucketing, becomes one op that calls their functions on runs of
// elements, and yields the results one by one.

#include <algorithm>
#include <vector>

#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/optimizers/data/vectorizable_stages.h"

namespace headrace::grappler {
namespace {

// Stacking an element, and taking each of its results out of the run, cost
// about as much as this many calls of small ops.
constexpr int64_t kCallsPerElement = 2;
constexpr int64_t kCallsPerResult = 2;

bool EndsChain(const Node& stage, const MutableGraphView& graph) {
  const absl::Span<const Node* const> consumers = graph.Consumers(stage);
  return graph.NumUses(stage) != 1 || consumers.empty() ||
         !IsMapOrFilter(*consumers[0]);
}

absl::StatusOr<Output> Fuse(const Node& last, Rewriter& rewriter) {
  const std::vector<VectorizableStage> stages =
      VectorizableStages(last, rewriter);
  if (stages.empty()) return Output();
  if (IsMapOrFilter(*stages[0].node->input(0).node)) {
    return rewriter.Decline(last, "it is better fused with the stage before");
  }
  const ElementSpec* results = last.output(0).spec.element.get();
  if (results == nullptr) return Output();
  int64_t saved = -kCallsPerElement - kCallsPerResult * std::ssize(*results);
  bool has_costly_calls = false;
  for (const auto& [node, cost] : stages) {
    saved += cost.batched - cost.looped;
    has_costly_calls |= cost.has_costly_calls;
  }
  if (saved < 0 && !has_costly_calls) {
    return rewriter.Decline(last, "it has too few ops to gain");
  }
  return FuseStages(stages, rewriter, stages[0].node->input(0),
                    /*batch_size=*/0);
}

absl::Status FuseAll(Rewriter& rewriter) {
  const MutableGraphView& graph = rewriter.graph();
  if (std::ranges::none_of(graph.nodes(), [](const NodePtr& node) {
        return IsMapOrFilter(*node);
      })) {
    return absl::OkStatus();
  }
  const bool may_read_ahead = MayReadAhead(graph);
  const auto waiting = NodesThatWait(graph);
  const auto indexed = NodesReadByIndex(graph.nodes());
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    const Node* original = &graph.visited_original();
    if (!IsMapOrFilter(*node) || !EndsChain(*original, graph) ||
        indexed.contains(original)) {
      return Output();
    }
    if (may_read_ahead && !waiting.contains(original)) {
      return Fuse(*node, rewriter);
    }
    return rewriter.Decline(*node, "reading ahead could disturb a callback");
  });
}

HR_REGISTER_PASS({.name = "map_vectorization",
                  .run = FuseAll,
                  .traits = kKeepsOutput | kOnByDefault | kShapesState});

}  // namespace
}  // namespace headrace::grappler
