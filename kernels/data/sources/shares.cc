#include "headrace/kernels/data/sources/shares.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/random.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace {
namespace {

namespace ops = grappler::ops;
using grappler::IsOp;

// It holds only of the whole, so a division that comes before it drops it.
constexpr std::string_view kAssertCardinality = "AssertCardinalityDataset";

// Whether running the stage on each part of its input yields, in all, the
// examples that it yields of the whole, though in other orders and batches.
bool WorksOnParts(const Node& stage) {
  static constexpr std::string_view kOps[] = {
      ops::kBatch,           ops::kFilter,
      ops::kPaddedBatch,     ops::kParallelBatch,
      ops::kRepeat,          ops::kShuffle,
      kAssertCardinality,    "DenseToSparseBatchDataset",
      "IgnoreErrorsDataset", "ParseExampleDatasetV2",
      "RebatchDatasetV2",    "UnbatchDataset"};
  return stage.op().Is(kInterleaves) ||
         (stage.op().Is(kOneToOne) && stage.op().Is(kMaps | kPassThrough)) ||
         std::ranges::count(kOps, stage.op().name) > 0;
}

bool HasFewerThan(const DatasetBase& dataset, int64_t count) {
  return dataset.cardinality() >= 0 && dataset.cardinality() < count;
}

Output WithFirstInput(const Node& node, Output input) {
  std::vector<Output> inputs(node.inputs().begin(), node.inputs().end());
  inputs[0] = std::move(input);
  return {node.CopyWith(std::move(inputs), node.attrs())};
}

// `graph` is that of `dataset`.
absl::StatusOr<Output> Divide(const DatasetBase& dataset, Output graph,
                              int64_t count, int64_t index) {
  if (dataset.node().op().Is(kReader) &&
      dataset.arguments()[0].size() >= count) {
    const absl::Span<const String> all = dataset.arguments()[0].flat<String>();
    std::vector<String> own;
    for (size_t i = index; i < all.size(); i += count) own.push_back(all[i]);
    graph = WithFirstInput(*graph.node,
                           Node::Constant(Tensor::Vector<String>(own)));
    // This shard keeps everything, but shows Keyed where the shares part.
    count = 1;
    index = 0;
  }
  return grappler::NodeBuilder(ops::kShard)
      .Set("input_dataset", graph)
      .Set("num_shards", count)
      .Set("index", index)
      .Build();
}

// Every dataset that `last` reads, each after its inputs, and `last`.
std::vector<const DatasetBase*> Stages(const DatasetBase& last) {
  std::vector<const DatasetBase*> stages;
  absl::flat_hash_set<const DatasetBase*> seen = {&last};
  std::vector<std::pair<const DatasetBase*, size_t>> path = {{&last, 0}};
  while (!path.empty()) {
    auto& [stage, next] = path.back();
    if (next == stage->inputs().size()) {
      stages.push_back(stage);
      path.pop_back();
    } else if (const DatasetBase* input = stage->inputs()[next++].get();
               seen.insert(input).second) {
      path.emplace_back(input, 0);
    }
  }
  return stages;
}

using StageSet = absl::flat_hash_set<const DatasetBase*>;

bool IsShard(const DatasetBase& stage) {
  return IsOp(stage.node(), ops::kShard);
}

bool IsCache(const DatasetBase& stage) {
  static constexpr std::string_view kOps[] = {
      "CacheDatasetV2", "_SnapshotDataset", "_SnapshotFileDataset"};
  return std::ranges::count(kOps, stage.node().op().name) > 0;
}

// The stages that a marked one reads, directly or through others.
StageSet Before(absl::Span<const DatasetBase* const> stages,
                bool (*is_marked)(const DatasetBase&)) {
  StageSet before;
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    if (!is_marked(**stage) && !before.contains(*stage)) continue;
    for (const DatasetPtr& input : (*stage)->inputs()) {
      before.insert(input.get());
    }
  }
  return before;
}

// The stages that come after a shard and before none.
StageSet AfterShards(absl::Span<const DatasetBase* const> stages) {
  StageSet after;
  for (const DatasetBase* stage : stages) {
    for (const DatasetPtr& input : stage->inputs()) {
      if (IsShard(*input) || after.contains(input.get())) after.insert(stage);
    }
  }
  const StageSet before = Before(stages, IsShard);
  absl::erase_if(after, [&](const DatasetBase* stage) {
    return IsShard(*stage) || before.contains(stage);
  });
  return after;
}

}  // namespace

absl::StatusOr<DatasetPtr> ShareOf(const DatasetPtr& dataset, int64_t count,
                                   int64_t index) {
  if (index < 0 || index >= count) {
    return InvalidArgument("there is no share ", index, " of ", count);
  }
  const DatasetBase* divided = dataset.get();
  Output graph = ValueToGraph(DatasetBase::ToTensor(dataset));
  std::vector<NodePtr> later;
  while (WorksOnParts(divided->node()) &&
         !HasFewerThan(divided->input(), count)) {
    const NodePtr stage = graph.node;
    if (!IsOp(*stage, kAssertCardinality)) later.push_back(stage);
    graph = stage->input(0);
    divided = &divided->input();
  }
  HR_ASSIGN_OR_RETURN(graph, Divide(*divided, graph, count, index));
  for (auto stage = later.rbegin(); stage != later.rend(); ++stage) {
    graph = WithFirstInput(**stage, std::move(graph));
  }
  return InstantiateDataset(graph);
}

int64_t CountParts(const DatasetBase& dataset) {
  const DatasetBase* stage = &dataset;
  while (stage->cardinality() != kInfiniteCardinality &&
         WorksOnParts(stage->node())) {
    stage = &stage->input();
  }
  return stage->node().op().Is(kReader) ? stage->arguments()[0].size()
                                        : stage->cardinality();
}

absl::StatusOr<DatasetPtr> Keyed(const DatasetPtr& dataset, uint64_t seed,
                                 uint64_t epoch, uint64_t share) {
  HR_ASSIGN_OR_RETURN(
      DatasetPtr copy,
      InstantiateDataset(ValueToGraph(DatasetBase::ToTensor(dataset))));
  const std::vector<const DatasetBase*> stages = Stages(*copy);
  const StageSet own = AfterShards(stages);
  // Processes may fill their caches in different epochs, and must still agree.
  const StageSet cached = Before(stages, IsCache);
  for (size_t i = 0; i < stages.size(); ++i) {
    const uint64_t key =
        MixKeys(MixKeys(seed, cached.contains(stages[i]) ? 0 : epoch),
                own.contains(stages[i]) ? share + 1 : 0);
    DatasetBase::Lineage& lineage = stages[i]->lineage();
    if (IsCache(*stages[i])) {  // The copy shares it with the original.
      lineage.iterators = ~int64_t{0};
      continue;
    }
    lineage.entropy = MixKeys(seed, i) | 1;  // Zero stands for undrawn.
    // It counts up from here, within what a checkpoint accepts as a count.
    lineage.iterators = static_cast<int64_t>(key >> 5);
  }
  return copy;
}

}  // namespace headrace
