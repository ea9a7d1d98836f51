// Measures each edge: puts a LatencyStats, tagged "record_latency_<name>",
// behind every dataset that has at most one consumer and is not measured yet.

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace headrace::grappler {
namespace {

constexpr std::string_view kLatencyStats = "LatencyStatsDataset";

absl::Status MeasureAll(Rewriter& rewriter) {
  absl::flat_hash_map<std::string, int> repeats;
  return rewriter.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
    const auto consumers = rewriter.graph().Consumers(*node);
    if (!node->op().Is(kDataset) || IsOp(*node, kLatencyStats) ||
        (consumers.size() == 1 && IsOp(*consumers[0], kLatencyStats))) {
      return Output();
    }
    if (consumers.size() > 1) {
      return rewriter.Decline(*node, "it has a second consumer");
    }
    const AttrValue* stored = node->attrs().Find(kNameAttr);
    std::string tag = absl::StrCat("record_latency_",
                                   stored ? stored->s() : StageName(*node));
    if (const int repeat = repeats[tag]++; repeat > 0)
      absl::StrAppend(&tag, "_", repeat);
    return NodeBuilder(kLatencyStats)
        .Set("input_dataset", {node})
        .Set("tag", Node::Constant(Tensor::Scalar(tag)))
        .Build();
  });
}

HR_REGISTER_PASS({.name = "latency_all_edges",
                  .run = MeasureAll,
                  .traits = kKeepsOutput | kMainGraphOnly});

}  // namespace
}  // namespace headrace::grappler
