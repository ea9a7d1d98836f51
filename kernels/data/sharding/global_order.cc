#include "headrace/kernels/data/sharding/global_order.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/seeds.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/mutable_graph_view.h"

namespace headrace {
namespace {

namespace ops = grappler::ops;
using grappler::ConstantArgument;
using grappler::IsOp;

// Result k of a stage begins at global position offset + k * stride.
struct Numbering {
  bool sharded = false;
  uint64_t offset = 0;
  uint64_t stride = 1;
};

// Whether a shard after `node` can still pick from the global order by index.
bool KeepsWholeOrder(const Node& node) {
  const OpDef& op = node.op();
  return (op.Is(kOneToOne) && op.Is(kMaps | kPassThrough)) ||
         (op.Is(kRepeats) && !op.Is(kShuffles));
}

bool HasShard(const Output& graph) {
  return std::ranges::any_of(
      SortedNodes({graph.node}),
      [](const NodePtr& node) { return node->op().Is(kShards); });
}

}  // namespace

std::optional<int64_t> ResultsPerResult(const Node& node) {
  if (node.op().Is(kOneToOne | kPassThrough)) return 1;
  if (!node.op().Is(kBatches)) return std::nullopt;
  return ConstantArgument(node, "batch_size");
}

std::optional<int64_t> HostsOf(const Node& node) {
  if (!node.op().Is(kShards) || !ConstantArgument(node, "index")) return {};
  const std::optional<int64_t> hosts = ConstantArgument(node, "num_shards");
  return hosts > 0 ? hosts : std::nullopt;
}

absl::Status CheckGlobalShard(const Node& shard) {
  const Node* node = shard.input(0).node.get();
  while (KeepsWholeOrder(*node)) node = node->input(0).node.get();
  if (!IsOp(*node, ops::kGlobalShuffle)) {
    return FailedPrecondition(
        "the shard follows ", node->Describe(),
        ", and only maps and repeat() may stand between a global_shuffle and "
        "it. for_rank() has no such limit");
  }
  if (node->attrs().Find(kEntropyAttr) != nullptr) {
    return FailedPrecondition(
        "the global_shuffle has no seed, so each host has an order of its own");
  }
  return absl::OkStatus();
}

absl::StatusOr<Output> BindGlobalShards(const Output& graph, int64_t start) {
  if (!graph.node->Is(kDataset) || !HasShard(graph)) return graph;
  grappler::MutableGraphView view(graph);
  absl::flat_hash_map<const Node*, Numbering> numberings;
  HR_RETURN_IF_ERROR(
      view.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
        const Node& original = view.visited_original();
        if (IsOp(*node, ops::kGlobalShuffle)) {
          numberings[&original] = {};
          return Output();
        }
        if (!node->op().Is(kDataset) || node->inputs().empty()) return Output();
        const auto found = numberings.find(original.input(0).node.get());
        if (found == numberings.end()) return Output();
        const Numbering input = found->second;
        if (!input.sharded) {
          if (KeepsWholeOrder(*node)) numberings[&original] = input;
          const std::optional<int64_t> hosts = HostsOf(*node);
          if (!hosts) return Output();
          const uint64_t first =
              static_cast<uint64_t>(start) + *ConstantArgument(*node, "index");
          numberings[&original] = {true, first, static_cast<uint64_t>(*hosts)};
          return grappler::NodeBuilder(ops::kGlobalShard)
              .Like(*node)
              .Set("first", static_cast<int64_t>(first))
              .Set("stride", *hosts)
              .Build();
        }
        const std::optional<int64_t> ratio = ResultsPerResult(*node);
        if (!ratio) return Output();
        numberings[&original] = {true, input.offset, input.stride * *ratio};
        if (node->function_depth() == 0) return Output();
        return grappler::WithAttr(
            *node, kNumberingAttr,
            std::vector<AttrValue>{static_cast<int64_t>(input.offset),
                                   static_cast<int64_t>(input.stride)});
      }));
  return view.results()[0];
}

}  // namespace headrace
