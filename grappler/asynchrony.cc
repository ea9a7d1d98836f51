#include "headrace/grappler/asynchrony.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/errors.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace::grappler {
namespace {

// Whether the op goes on until its input ends.
bool ReadsToTheEnd(const Node& node) {
  return node.op().Is(kOneToOne | kPassThrough | kInterleaves) ||
         IsOp(node, ops::kRepeat) || IsOp(node, ops::kFilter) ||
         !Argument(node, "batch_size").empty() ||
         !Argument(node, "buffer_size").empty();
}

bool Repeats(const Node& node) {
  return IsOp(node, ops::kRepeat) ||
         (node.op().Is(kRandom) && !Argument(node, "count").empty());
}

}  // namespace

bool ChangesState(const Node& node) {
  return node.Is(kSideEffect) && AnyNodeWithin(node, [](const Node& inner) {
           return inner.op().Is(kSideEffect) && !IsOp(inner, "PrintV2");
         });
}

bool MayReadAhead(const MutableGraphView& graph) {
  // The nodes that follow the stateful one, and whether it is cut short by
  // then.
  absl::flat_hash_map<const Node*, bool> cut_short;
  for (const NodePtr& node : graph.nodes()) {
    if (ChangesState(*node)) {
      // A function's datasets are made again for each call.
      if (!cut_short.empty() || graph.is_function()) return false;
      cut_short[node.get()] = false;
    }
    for (const Output& input : node->inputs()) {
      const auto before = cut_short.find(input.node.get());
      if (before == cut_short.end()) continue;
      const bool cut = before->second;
      if (graph.NumUses(*input.node) > 1 || (cut && Repeats(*node))) {
        return false;
      }
      cut_short[node.get()] = cut || !ReadsToTheEnd(*node);
    }
  }
  return true;
}

bool BuffersResults(const Node& node) {
  return IsOp(node, ops::kPrefetch) ||
         (node.op().Is(kAsync) && !node.op().Is(kRearranges) &&
          !Argument(node, "num_parallel_calls").empty());
}

absl::StatusOr<Output> MakeSequential(const Node& node) {
  if (!node.op().Is(kAsync)) return Output();
  if (IsOp(node, ops::kPrefetch)) {
    if (ConstantArgument(node, "buffer_size") == 0) return Output();
    return NodeBuilder(ops::kPrefetch).Like(node).Set("buffer_size", 0).Build();
  }
  if (IsOp(node, ops::kMapAndBatch)) {
    HR_ASSIGN_OR_RETURN(const Output map,
                        NodeBuilder(ops::kMap).Like(node).Build());
    return NodeBuilder(ops::kBatch)
        .Like(node)
        .Set("input_dataset", map)
        .Build();
  }
  const std::string_view op = node.op().Is(kMaps)          ? ops::kMap
                              : node.op().Is(kInterleaves) ? ops::kInterleave
                              : IsOp(node, ops::kParallelBatch)  ? ops::kBatch
                              : IsOp(node, ops::kParallelFilter) ? ops::kFilter
                                                                 : "";
  if (op.empty()) return Output();
  return NodeBuilder(op).Like(node).Build();
}

}  // namespace headrace::grappler
