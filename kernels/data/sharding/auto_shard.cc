// Gives worker `index` of `num_workers` the share that TensorFlow's policies
// would: by files, by elements, or where the user left a hint. The cut is a
// plain shard, before which all workers draw alike (runtime/key_source.h).

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "headrace/grappler/optimizers/data/pass.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/sharding/division.h"
#include "headrace/kernels/data/sharding/stage_facts.h"

namespace headrace::grappler {
namespace {

using Policy = proto::AutoShardPolicy;

struct Share {
  int64_t workers;
  int64_t index;
  int64_t replicas;

  absl::StatusOr<Output> Of(const Output& dataset) const {
    return NodeBuilder(ops::kShard)
        .Set("input_dataset", dataset)
        .Set("num_shards", workers)
        .Set("index", index)
        .Attr("require_non_empty", true)
        .Build();
  }
};

// `stages` run from the last back. Returns them on top of `input` instead.
absl::StatusOr<Output> Restack(absl::Span<const Node* const> stages,
                               Output input) {
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    HR_ASSIGN_OR_RETURN(input, NodeBuilder((*stage)->op().name)
                                   .Like(**stage)
                                   .Set("input_dataset", input)
                                   .Build());
  }
  return input;
}

// Shuffles move behind the shard, since each worker would draw another order
// and so the shares would overlap.
absl::StatusOr<Output> ShardNames(const Output& names, const Share& share) {
  std::vector<NodePtr> shuffles;
  MutableGraphView ordered(names);
  HR_RETURN_IF_ERROR(
      ordered.Sweep([&](const NodePtr& node) -> absl::StatusOr<Output> {
        if (!node->op().Is(kShuffles)) return Output();
        shuffles.push_back(node);
        if (!node->op().Is(kRepeats)) return node->input(0);
        return NodeBuilder(ops::kRepeat).Like(*node).Build();
      }));
  HR_ASSIGN_OR_RETURN(Output sharded, share.Of(ordered.results()[0]));
  for (const NodePtr& shuffle : shuffles) {
    HR_ASSIGN_OR_RETURN(
        sharded,
        NodeBuilder(IsOp(*shuffle, ops::kGlobalShuffle) ? ops::kGlobalShuffle
                                                        : ops::kShuffle)
            .Like(*shuffle)
            .Set("input_dataset", sharded)
            .Set("seed_generator", Node::Constant(Tensor::Resource(nullptr)))
            .Build());
  }
  return sharded;
}

// A memory cache that follows a new shard would hold another worker's share.
absl::StatusOr<Output> WithOwnCache(const Node& node) {
  if (!node.op().Is(kCaches)) return Output();
  return NodeBuilder(node.op().name)
      .Like(node)
      .Set("cache", Node::Constant(Tensor::Resource(nullptr)))
      .Build();
}

// A reader of a tensor of names becomes a flat_map over a share of them.
absl::StatusOr<Output> ShardReader(const Node& reader, const Share& share) {
  HR_ASSIGN_OR_RETURN(const Output names, NamesOf(reader));
  HR_ASSIGN_OR_RETURN(const Output sharded, share.Of(names));
  return ReadEach(reader, sharded, /*batch_size=*/1);
}

absl::Status ShardByFile(Rewriter& rewriter, const Share& share) {
  const MutableGraphView& graph = rewriter.graph();
  absl::flat_hash_set<const Node*> reached = {graph.results()[0].node.get()};
  for (auto at = graph.nodes().rbegin(); at != graph.nodes().rend(); ++at) {
    const Node& node = **at;
    if (!reached.contains(&node) || ReadsFiles(node)) continue;
    const std::vector<Output> inputs = InputDatasets(node);
    if (inputs.empty()) {
      return NotFound("cannot shard by file, since ", node.Describe(),
                      " reads none");
    }
    // A selector that picks among the other inputs is no data.
    const size_t skipped = node.op().Is(kHasSelector) ? 1 : 0;
    for (size_t i = skipped; i < inputs.size(); ++i)
      reached.insert(inputs[i].node.get());
  }
  return rewriter.SweepAll([&](const NodePtr& node) -> absl::StatusOr<Output> {
    if (!reached.contains(&graph.visited_original())) return Output();
    if (IsOp(*node, "AssertCardinalityDataset")) return node->input(0);
    if (!ReadsFiles(*node)) return WithOwnCache(*node);
    if (node->op().Is(kReader)) return ShardReader(*node, share);
    HR_ASSIGN_OR_RETURN(const Output names, ShardNames(node->input(0), share));
    return Restack({node.get()}, names);
  });
}

absl::Status ShardByData(Rewriter& rewriter, const Share& share) {
  std::vector<const Node*> trailing;
  Output last = rewriter.graph().results()[0];
  while (IsOp(*last.node, ops::kPrefetch) || IsOp(*last.node, ops::kOptions)) {
    trailing.push_back(last.node.get());
    last = Output(last.node->input(0));
  }
  if (IsOp(*last.node, "RebatchDatasetV2")) {
    if (share.replicas < 1) {
      return InvalidArgument("sharding a rebatched dataset needs num_replicas");
    }
    HR_ASSIGN_OR_RETURN(last, NodeBuilder("RebatchDataset")
                                  .Like(*last.node)
                                  .Set("num_replicas", share.replicas)
                                  .Build());
  }
  HR_ASSIGN_OR_RETURN(const Output sharded, share.Of(last));
  return rewriter.SetResult(Restack(trailing, sharded));
}

absl::Status ShardByHint(Rewriter& rewriter, const Share& share) {
  return rewriter.SweepAll([&](const NodePtr& node) -> absl::StatusOr<Output> {
    const bool is_hint =
        IsOp(*node, ops::kShard) && ConstantArgument(*node, "num_shards") == -1;
    return is_hint ? share.Of(node->input(0)) : WithOwnCache(*node);
  });
}

// By name or by number. Without the setting, the pipeline's options say.
absl::StatusOr<Policy> ReadPolicy(const Rewriter& rewriter) {
  const std::optional<std::string_view> text =
      rewriter.Setting("auto_shard_policy");
  if (!text) {
    HR_ASSIGN_OR_RETURN(const proto::Options options,
                        OptionsOf(rewriter.graph().results()[0]));
    return options.distribute_options().auto_shard_policy();
  }
  if (Policy policy; proto::AutoShardPolicy_Parse(*text, &policy))
    return policy;
  if (int number; absl::SimpleAtoi(*text, &number) &&
                  proto::AutoShardPolicy_IsValid(number)) {
    return static_cast<Policy>(number);
  }
  return InvalidArgument(
      "auto_shard_policy must be AUTO, FILE, DATA, HINT or OFF, not '", *text,
      "'");
}

absl::Status AutoShard(Rewriter& rewriter) {
  Share share;
  HR_ASSIGN_OR_RETURN(share.workers, rewriter.IntSetting("num_workers", 1));
  HR_ASSIGN_OR_RETURN(share.index, rewriter.IntSetting("index", 0));
  HR_ASSIGN_OR_RETURN(share.replicas,
                      rewriter.IntSetting("num_replicas", 0, 0));
  if (share.index >= share.workers) {
    return InvalidArgument("index must be below ", share.workers, ", not ",
                           share.index);
  }
  HR_ASSIGN_OR_RETURN(const Policy policy, ReadPolicy(rewriter));
  if (policy == Policy::HINT) return ShardByHint(rewriter, share);
  if (policy == Policy::OFF || share.workers == 1) return absl::OkStatus();
  if (policy == Policy::DATA) return ShardByData(rewriter, share);
  const absl::Status status = ShardByFile(rewriter, share);
  return policy != Policy::FILE && absl::IsNotFound(status)
             ? ShardByData(rewriter, share)
             : status;
}

HR_REGISTER_PASS({.name = "auto_shard",
                  .run = AutoShard,
                  .traits = kMainGraphOnly,
                  .settings = {"num_workers", "index", "num_replicas",
                               "auto_shard_policy"}});

}  // namespace
}  // namespace headrace::grappler
