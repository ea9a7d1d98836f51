#include "headrace/kernels/data/sharding/exact_cut.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/sharding/stage_facts.h"

namespace headrace {
namespace {

namespace ops = grappler::ops;
using grappler::IsOp;

// Beyond this many nested batches and zips, the deal stays where it is.
constexpr int kMaxDepth = 8;

int64_t BatchSize(const DatasetBase& batcher) {
  return batcher.arguments("batch_size")[0].scalar<int64_t>();
}

// Moves a take or a skip ahead of a batcher or a zip. Null if it is neither.
absl::StatusOr<DatasetPtr> SelectEarlier(const DatasetBase& selection,
                                         const DatasetBase& stage) {
  const OpDef& op = stage.node().op();
  if (!op.Is(kBatches | kZips) || !(IsOp(selection.node(), ops::kTake) ||
                                    IsOp(selection.node(), ops::kSkip))) {
    return nullptr;
  }
  int64_t count = selection.arguments("count")[0].scalar<int64_t>();
  if (op.Is(kBatches)) count = MultiplyDims(count, BatchSize(stage));
  if (count < 0) return nullptr;
  std::vector<DatasetPtr> inputs;
  for (const DatasetPtr& input : stage.inputs()) {
    HR_ASSIGN_OR_RETURN(inputs.emplace_back(),
                        selection.WithArguments({DatasetBase::ToTensor(input),
                                                 Tensor::Scalar(count)}));
  }
  return stage.WithInputs(inputs);
}

// Whether it picks by position from a global shuffle, which reads by index.
bool IsGloballyShuffled(const DatasetBase* stage) {
  while (stage->node().op().Is(kByPosition) &&
         !stage->node().op().Is(kShuffles)) {
    stage = &stage->input();
  }
  return IsOp(stage->node(), ops::kGlobalShuffle);
}

// A random stage that several inputs read draws anew for each. Copies of it,
// one for each input, would draw alike.
bool InputsShareDraws(const DatasetBase& zip) {
  absl::flat_hash_set<const DatasetBase*> seen;
  for (const DatasetPtr& input : zip.inputs()) {
    for (const DatasetPtr& stage : DatasetsWithin({input})) {
      if (stage->Involves(kRandom) && !seen.insert(stage.get()).second) {
        return true;
      }
    }
  }
  return false;
}

// Whether a function before the cut draws with a seed that the user gave.
bool HasSeededDrawsBeforeCut(const DatasetPtr& dealt) {
  return std::ranges::any_of(
      StagesBeforeCuts(dealt), [](const DatasetPtr& stage) {
        return grappler::AnyNodeWithin(stage->node(), IsSeededDraw);
      });
}

absl::Status CheckRepeatable(const DatasetPtr& dataset) {
  for (const DatasetPtr& stage : DatasetsWithin({dataset})) {
    if (!Generates(stage->node())) continue;
    return FailedPrecondition(
        "cannot divide the results of the generator at ",
        stage->node().Describe(),
        ": it may yield others in each process, and then examples are lost and "
        "repeated. Give each share generators of its own, as in Dataset.range("
        "n).flat_map(lambda i: Dataset.from_generator(f, args=(i,), ...)) with "
        "at least one for each share. Or, if it always yields the same, set "
        "the option experimental_distribute.auto_shard_policy to DATA");
  }
  return absl::OkStatus();
}

absl::StatusOr<DatasetPtr> DealOut(const DatasetPtr& dataset, Deal deal,
                                   bool errors_are_hidden, int depth) {
  HR_ASSIGN_OR_RETURN(const Hoisted hoisted,
                      HoistMaps(dataset, errors_are_hidden));
  const DatasetBase& core = *hoisted.core;
  const OpDef& op = core.node().op();
  const int64_t unit =
      op.Is(kBatches) ? MultiplyDims(deal.unit, BatchSize(core)) : deal.unit;
  DatasetPtr dealt;
  if (depth < kMaxDepth && unit > 0 &&
      (op.Is(kBatches) || (op.Is(kZips) && !InputsShareDraws(core)))) {
    Deal of_inputs = deal;
    of_inputs.unit = unit;
    std::vector<DatasetPtr> inputs;
    for (const DatasetPtr& input : core.inputs()) {
      HR_ASSIGN_OR_RETURN(
          inputs.emplace_back(),
          DealOut(input, of_inputs, errors_are_hidden, depth + 1));
    }
    // Equal seeds pair a zip's inputs only on the same side of the cut.
    if (inputs.size() == 1 ||
        std::ranges::none_of(inputs, HasSeededDrawsBeforeCut)) {
      HR_ASSIGN_OR_RETURN(dealt, core.WithInputs(inputs));
    }
  }
  if (dealt == nullptr) {
    HR_RETURN_IF_ERROR(CheckRepeatable(hoisted.core));
    deal.by_index = IsGloballyShuffled(&core);
    HR_ASSIGN_OR_RETURN(dealt, MakeDeal(hoisted.core, deal));
  }
  return hoisted.On(std::move(dealt));
}

}  // namespace

absl::StatusOr<DatasetPtr> Hoisted::On(DatasetPtr input) const {
  for (const DatasetPtr& map : maps) {
    HR_ASSIGN_OR_RETURN(input, map->WithInputs({input}));
  }
  return input;
}

absl::StatusOr<Hoisted> HoistMaps(const DatasetPtr& dataset,
                                  bool errors_are_hidden) {
  const auto lets_maps_by = [&](const DatasetBase& stage) {
    const OpDef& op = stage.node().op();
    return op.Is(kByPosition) && !IsOp(stage.node(), ops::kGlobalShuffle) &&
           (!errors_are_hidden || op.Is(kRepeats));
  };
  std::vector<DatasetPtr> chain;
  Hoisted hoisted = {dataset};
  while (IsElementwise(*hoisted.core) ? !IsTiedToEarlierDraws(*hoisted.core)
                                      : lets_maps_by(*hoisted.core)) {
    chain.push_back(hoisted.core);
    hoisted.core = chain.back()->inputs()[0];
  }
  for (auto at = chain.rbegin(); at != chain.rend(); ++at) {
    const DatasetPtr& stage = *at;
    if (IsElementwise(*stage)) {
      hoisted.maps.push_back(stage);
      continue;
    }
    HR_ASSIGN_OR_RETURN(DatasetPtr moved, SelectEarlier(*stage, *hoisted.core));
    if (moved == nullptr && stage->inputs()[0] != hoisted.core) {
      HR_ASSIGN_OR_RETURN(moved, stage->WithInputs({hoisted.core}));
    }
    hoisted.core = moved == nullptr ? stage : std::move(moved);
  }
  return hoisted;
}

absl::StatusOr<DatasetPtr> DealOut(const DatasetPtr& dataset, Deal deal,
                                   bool errors_are_hidden) {
  return DealOut(dataset, deal, errors_are_hidden, /*depth=*/0);
}

}  // namespace headrace
