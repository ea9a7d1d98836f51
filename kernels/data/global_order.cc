#include "headrace/kernels/data/global_order.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/random.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/mutable_graph_view.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"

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
  return (node.op().Is(kOneToOne) && node.op().Is(kMaps | kPassThrough)) ||
         IsOp(node, ops::kRepeat);
}

// How many of its input's results make one of the node's, if that is fixed.
std::optional<int64_t> ResultsPerResult(const Node& node) {
  if (node.op().Is(kOneToOne) || IsOp(node, "AssertCardinalityDataset")) {
    return 1;
  }
  return ConstantArgument(node, "batch_size");
}

// The number of hosts, unless the node is no shard or that is left open.
std::optional<int64_t> HostsOf(const Node& node) {
  if (!IsOp(node, ops::kShard) || !ConstantArgument(node, "index")) return {};
  const std::optional<int64_t> hosts = ConstantArgument(node, "num_shards");
  return hosts > 0 ? hosts : std::nullopt;
}

// The key of one stage, whatever its input and its batch size.
absl::StatusOr<uint64_t> KeyOfStage(const Node& stage) {
  std::vector<Output> inputs(stage.inputs().begin(), stage.inputs().end());
  inputs[0] = Node::Parameter(inputs[0].info());
  NodePtr alone = stage.CopyWith(inputs, stage.attrs());
  HR_ASSIGN_OR_RETURN(const Output sequential,
                      grappler::MakeSequential(*alone));
  if (sequential.node != nullptr) alone = sequential.node;
  const ArgRange size = alone->input_range("batch_size");
  if (size.size == 0) return LastingKey({alone});
  inputs.assign(alone->inputs().begin(), alone->inputs().end());
  inputs[size.begin] = Node::Constant(Tensor::Scalar(int64_t{1}));
  return LastingKey({alone->CopyWith(std::move(inputs), alone->attrs())});
}

absl::Status CheckShardInput(const Node& shard) {
  const Node* node = shard.input(0).node.get();
  while (KeepsWholeOrder(*node)) node = node->input(0).node.get();
  if (!IsOp(*node, ops::kGlobalShuffle)) {
    return FailedPrecondition(
        "the shard follows ", node->Describe(),
        ", and only maps and repeat() may stand between a global_shuffle and "
        "it");
  }
  if (ConstantArgument(*node, "seed") == 0 &&
      ConstantArgument(*node, "seed2") == 0) {
    return FailedPrecondition(
        "the global_shuffle has no seed, so each host has an order of its own");
  }
  return absl::OkStatus();
}

}  // namespace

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

absl::StatusOr<ElasticPipeline> AsElastic(const Output& graph) {
  if (!HasShard(graph)) return FailedPrecondition("it has no shard");
  ElasticPipeline pipeline = {.positions_per_step = 1};
  const Node* node = graph.node.get();
  for (; !HostsOf(*node); node = node->input(0).node.get()) {
    const std::optional<int64_t> ratio = ResultsPerResult(*node);
    if (!ratio) {
      return FailedPrecondition(
          node->Describe(),
          " follows the shard, which only maps, batch() and prefetch() may");
    }
    pipeline.positions_per_step =
        MultiplyDims(pipeline.positions_per_step, *ratio);
    if (node->op().Is(kPassThrough)) continue;
    HR_ASSIGN_OR_RETURN(const uint64_t key, KeyOfStage(*node));
    pipeline.key = MixKeys(pipeline.key, key);
  }
  HR_RETURN_IF_ERROR(CheckShardInput(*node));
  pipeline.positions_per_step =
      MultiplyDims(pipeline.positions_per_step, *HostsOf(*node));
  if (pipeline.positions_per_step <= 0) {
    return FailedPrecondition("its batches are too large");
  }
  HR_ASSIGN_OR_RETURN(const uint64_t source, LastingKey(node->input(0)));
  pipeline.key = MixKeys(pipeline.key, source);
  HR_ASSIGN_OR_RETURN(const proto::Options options, grappler::OptionsOf(graph));
  for (const std::string& choice : ChoicesThatChangeOutput(options)) {
    HR_ASSIGN_OR_RETURN(const uint64_t key, HashTensor(Tensor::Scalar(choice)));
    pipeline.key = MixKeys(pipeline.key, key);
  }
  return pipeline;
}

bool HasShard(const Output& graph) {
  return std::ranges::any_of(
      SortedNodes({graph.node}),
      [](const NodePtr& node) { return IsOp(*node, ops::kShard); });
}

}  // namespace headrace
