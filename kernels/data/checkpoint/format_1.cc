#include "headrace/kernels/data/checkpoint/format_1.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/checkpoint/description.h"
#include "headrace/kernels/data/checkpoint/format_1_draws.h"
#include "headrace/kernels/data/checkpoint/format_1_keys.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"

namespace headrace {
namespace {

using OldKeys = absl::flat_hash_map<const DatasetBase*, Format1Key>;

absl::Status OfAnotherPipeline() {
  return FailedPrecondition(
      "the checkpoint is of another pipeline. It has format 1, which does not "
      "say "
      "what differs, so no change can be allowed. The stages, their functions, "
      "arguments and seeds, the names of the files and any values that were "
      "drawn "
      "eagerly must be the same");
}

// A list of files without the "./" that a pattern such as "*.txt" now gives.
absl::StatusOr<Output> WithBareNames(const NodePtr& node) {
  if (!grappler::IsOp(*node, "TensorSliceDataset") ||
      !node->attr("is_files").b() || node->inputs().size() != 1) {
    return Output();
  }
  const std::optional<Tensor>& names = node->input(0).info().constant;
  if (!names || names->dtype() != DataType::kString) return Output();
  std::vector<String> bare;
  for (const String& name : names->flat<String>()) {
    bare.emplace_back(absl::StripPrefix(name.view(), "./"));
  }
  return Output{node->CopyWith({Node::Constant(Tensor::Vector<String>(bare))},
                               node->attrs())};
}

absl::StatusOr<std::shared_ptr<const proto::Description>> DescribeIfSaved(
    const Output& graph, const Checkpoint::Format1& saved) {
  const auto if_any = [](const absl::StatusOr<uint64_t>& key) {
    return key.ok() ? std::optional(*key) : std::nullopt;
  };
  HR_ASSIGN_OR_RETURN(const Output bare,
                      grappler::SweepRecursively(graph, WithBareNames));
  bool is_own = false;
  bool is_elastic = false;
  for (const Output& form : {graph, bare}) {
    is_own |= saved.lasting_key == if_any(KeyOfFormat1(form));
    is_elastic |=
        saved.elastic_key && saved.elastic_key == if_any(ElasticKey(form));
  }
  if (!is_own && !is_elastic) return OfAnotherPipeline();
  HR_ASSIGN_OR_RETURN(proto::Description description, Describe(graph));
  for (proto::Description::Stage& stage : *description.mutable_stages()) {
    for (Fact& fact : *stage.mutable_facts()) {
      if (!is_own && fact.kind() == Fact::RANKS) fact.set_text("another");
    }
  }
  return std::make_shared<const proto::Description>(std::move(description));
}

// There was one key for each stage that drew or had a function, and for each
// cache of random elements. Only a stage's inputs counted towards that.
absl::StatusOr<OldKeys> AssignKeys(const DatasetPtr& dataset,
                                   absl::Span<const Format1Key> keys) {
  OldKeys assigned;
  absl::flat_hash_set<const DatasetBase*> random;
  size_t needed = 0;
  for (const DatasetPtr& stage :
       ArgumentsWithin({dataset}, [](const DatasetBase&) { return true; })) {
    const Node& node = stage->node();
    const auto keeps_draws = [](const DatasetPtr& held) {
      return KeepsDraws(*held);
    };
    if (node.Is(kRandom) ||
        std::ranges::any_of(DatasetsHeldBy(node), keeps_draws) ||
        std::ranges::any_of(stage->inputs(), [&](const DatasetPtr& input) {
          return random.contains(input.get());
        })) {
      random.insert(stage.get());
    }
    if (node.Is(kRandom) || node.function_depth() > 0 || IsCategorical(node) ||
        (node.op().Is(kCaches) && random.contains(stage.get()))) {
      if (needed < keys.size()) assigned[stage.get()] = keys[needed];
      ++needed;
    }
  }
  if (needed != keys.size()) return OfAnotherPipeline();
  return assigned;
}

// Whether its order or values may be others than they were in format 1.
bool Draws(const DatasetPtr& stage) {
  return grappler::AnyNodeWithin(stage->node(), [](const Node& node) {
    return node.op().Is(kRandom | kDrawsFromSeed) ||
           node.attrs().Find(kHadLongBlocksAttr) != nullptr;
  });
}

// The stages before which the division went. This list is that release's, and
// so does not follow the registry.
bool WorkedOnParts(const Node& stage) {
  static constexpr std::string_view kOps[] = {
      "AssertCardinalityDataset",  "BatchDatasetV2",
      "DenseToSparseBatchDataset", "FilterDataset",
      "IgnoreErrorsDataset",       "PaddedBatchDatasetV2",
      "ParallelBatchDataset",      "ParseExampleDatasetV2",
      "RebatchDatasetV2",          "RepeatDataset",
      "ShuffleDatasetV3",          "UnbatchDataset"};
  return stage.op().Is(kInterleaves) ||
         (stage.op().Is(kOneToOne) && stage.op().Is(kMaps | kPassThrough)) ||
         std::ranges::count(kOps, stage.op().name) > 0;
}

}  // namespace

absl::StatusOr<bool> MigrateFormat1(const DatasetPtr& dataset,
                                    Checkpoint& checkpoint) {
  HR_ASSIGN_OR_RETURN(const OldKeys old,
                      AssignKeys(dataset, checkpoint.format_1->keys));
  const bool draws = std::ranges::any_of(DatasetsWithin({dataset}), Draws);
  absl::flat_hash_map<const DatasetBase*, PipelineKeys> of_caches;
  absl::flat_hash_set<const DatasetBase*> seen;
  const auto key_at = [&](const KeyPlace& place) -> absl::StatusOr<StageKey> {
    StageKey key = {.format_1 = draws};
    const auto own = old.find(&place.stage);
    if (own != old.end() && !place.is_held) {
      if (place.stage.Involves(kRandom) && !seen.insert(&place.stage).second) {
        return FailedPrecondition(
            place.stage.node().Describe(),
            " is read both through a cache and past it, which a checkpoint of "
            "format 1 cannot resume. Finish the epoch with the release that "
            "wrote it");
      }
      // A cache's input drew as in the iterator that filled the cache.
      const auto cache =
          place.caches.empty() ? old.end() : old.find(place.caches.back());
      key.entropy = own->second.entropy;
      key.iteration = (cache != old.end() ? cache : own)->second.iteration;
    }
    for (const DatasetBase* cache : place.caches) {
      of_caches[cache].push_back(key);
    }
    return key;
  };
  HR_ASSIGN_OR_RETURN(KeyedGraph keyed, GraphWithKeys(dataset, key_at));
  checkpoint.position.keys = std::move(keyed.keys);
  HR_ASSIGN_OR_RETURN(checkpoint.description,
                      DescribeIfSaved(keyed.graph, *checkpoint.format_1));

  for (const DatasetPtr& stage : StagesWithLineage(dataset)) {
    Lineage::State& state = checkpoint.lineages.emplace_back();
    state.format_1 = draws;
    const auto own = old.find(stage.get());
    if (own == old.end()) continue;
    state.entropy = own->second.entropy;
    // A complete cache had the complement of its iterator's number.
    if (own->second.iterators < 0) {
      state.kept = EncodeKeys(of_caches[stage.get()]);
    } else {
      state.passes[Lineage::kWhole] = own->second.iterators;
    }
  }
  checkpoint.format_1.reset();
  return draws;
}

void KeepDrawsOfFormat1(const DatasetPtr& dataset) {
  for (const DatasetPtr& stage : StagesWithLineage(dataset)) {
    Lineage::State state = stage->lineage().Get();
    state.format_1 = true;
    stage->lineage().Set(std::move(state));
  }
}

absl::StatusOr<DatasetPtr> ShareOfFormat1(const DatasetPtr& dataset,
                                          int64_t count, int64_t index) {
  if (index < 0 || index >= count) {
    return InvalidArgument("there is no share ", index, " of ", count);
  }
  DatasetPtr share = dataset;
  std::vector<DatasetPtr> later;
  while (WorkedOnParts(share->node()) &&
         (share->input().cardinality() < 0 ||
          share->input().cardinality() >= count)) {
    if (!grappler::IsOp(share->node(), "AssertCardinalityDataset")) {
      later.push_back(share);
    }
    share = DatasetPtr(share->inputs()[0]);
  }
  if (share->node().op().Is(kReader) && share->arguments()[0].size() >= count) {
    const absl::Span<const String> all = share->arguments()[0].flat<String>();
    std::vector<String> own;
    for (size_t i = index; i < all.size(); i += count) own.push_back(all[i]);
    std::vector<Tensor> values(share->arguments().begin(),
                               share->arguments().end());
    values[0] = Tensor::Vector<String>(own);
    HR_ASSIGN_OR_RETURN(share, share->WithArguments(std::move(values)));
    count = 1;
    index = 0;
  }
  HR_ASSIGN_OR_RETURN(
      const Output shard,
      grappler::NodeBuilder(grappler::ops::kShard)
          .Set("input_dataset", Node::Constant(DatasetBase::ToTensor(share)))
          .Set("num_shards", count)
          .Set("index", index)
          .Build());
  HR_ASSIGN_OR_RETURN(share, InstantiateDataset(shard));
  for (auto stage = later.rbegin(); stage != later.rend(); ++stage) {
    HR_ASSIGN_OR_RETURN(share, (*stage)->WithInputs({share}));
  }
  return share;
}

}  // namespace headrace
