#include "headrace/grappler/asynchrony.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/errors.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace::grappler {

bool ChangesState(const Node& node) {
  return node.Is(kSideEffect) && AnyNodeWithin(node, [](const Node& inner) {
           return inner.op().Is(kSideEffect) && !inner.op().Is(kWriteOnly);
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
      if (graph.NumUses(*input.node) > 1 || (cut && node->op().Is(kRepeats))) {
        return false;
      }
      cut_short[node.get()] = cut || !node->op().Is(kReadsToEnd);
    }
  }
  return true;
}

absl::StatusOr<Output> MakeSequential(const Node& node) {
  if (!node.op().Is(kAsync)) return Output();
  if (IsOp(node, ops::kPrefetch)) {
    if (ConstantArgument(node, "buffer_size") == 0) return Output();
    return NodeBuilder(ops::kPrefetch).Like(node).Set("buffer_size", 0).Build();
  }
  const std::string& op = node.op().sequential_op;
  if (op.empty()) return Output();
  NodeBuilder sequential(op);
  sequential.Like(node);
  if (IsOp(node, ops::kMapAndBatch)) {
    HR_ASSIGN_OR_RETURN(const Output map,
                        NodeBuilder(ops::kMap).Like(node).Build());
    sequential.Set("input_dataset", map);
  }
  return sequential.Build();
}

}  // namespace headrace::grappler
