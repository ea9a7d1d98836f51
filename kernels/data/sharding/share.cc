#include "headrace/kernels/data/sharding/share.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/warnings.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"
#include "headrace/kernels/data/runtime/stages.h"
#include "headrace/kernels/data/sharding/division.h"
#include "headrace/kernels/data/sharding/exact_cut.h"
#include "headrace/kernels/data/sharding/lanes.h"
#include "headrace/kernels/data/sharding/stage_facts.h"

namespace headrace {
namespace {

absl::Status Check(const ShareOptions& options) {
  if (options.rank < 0 || options.rank >= options.world_size) {
    return InvalidArgument("there is no rank ", options.rank,
                           " with a world_size of ", options.world_size);
  }
  if (options.worker < 0 || options.worker >= options.workers) {
    return InvalidArgument("there is no worker ", options.worker, " among ",
                           options.workers);
  }
  if (options.world_size > kMaxLanes / options.workers ||
      options.lanes > kMaxLanes) {
    return InvalidArgument("a pipeline has at most ", kMaxLanes, " lanes");
  }
  const int64_t shares = options.world_size * options.workers;
  if (options.lanes && (*options.lanes < 1 || *options.lanes % shares != 0)) {
    return InvalidArgument(
        "lanes must be a multiple of ", shares, ", which is world_size",
        options.workers > 1 ? " times the number of workers" : "", ", not ",
        *options.lanes);
  }
  return absl::OkStatus();
}

// Whether `node` keeps just the part of this rank. It fails if it seems to be a
// division among other ranks, since a second one would lose examples.
absl::StatusOr<bool> KeepsRank(const Node& node, const ShareOptions& options) {
  int64_t count = 1;
  int64_t index = 0;
  const std::optional<Lanes> lanes = LanesOf(node);
  if (lanes) {
    count = lanes->ranks;
    index = lanes->first % std::max<int64_t>(count, 1);
  } else if (node.op().Is(kShards)) {
    count = grappler::ConstantArgument(node, "num_shards").value_or(1);
    index = grappler::ConstantArgument(node, "index").value_or(options.rank);
  }
  if (count <= 1) return false;
  if (count == options.world_size && index == options.rank) return true;
  const std::string doubt = absl::StrCat(
      node.Describe(), " keeps shard ", index, " of ", count,
      ", and dividing that among ", options.world_size,
      " ranks loses examples unless all of them keep the same shard. Leave "
      "the dividing to one of the two. To pick a subset, use enumerate() and "
      "filter()");
  if (lanes || options.world_size % count == 0)
    return FailedPrecondition(doubt);
  if (count % options.world_size == 0) WarnOnce(doubt);
  return false;
}

// Whether all of the dataset's examples are this rank's already.
absl::StatusOr<bool> IsDivided(const DatasetPtr& dataset,
                               const ShareOptions& options) {
  absl::flat_hash_set<const DatasetBase*> divided;
  const auto is_divided = [&](const DatasetPtr& part) {
    return divided.contains(part.get());
  };
  for (DatasetPtr& stage : DatasetsWithin({dataset})) {
    absl::StatusOr<bool> keeps = false;
    const auto look = [&](const Node& node) {
      keeps = KeepsRank(node, options);
      return !keeps.ok() || *keeps;
    };
    // The arguments of a stage that a function made are no constants.
    std::vector<Output> values;
    for (const Tensor& value : stage->arguments()) {
      values.push_back(Node::Constant(value));
    }
    grappler::AnyNodeWithin(
        *stage->node().CopyWith(std::move(values), stage->node().attrs()),
        look);
    HR_RETURN_IF_ERROR(keeps.status());
    const OpDef& op = stage->node().op();
    const std::vector<DatasetPtr> parts = PartsOf(*stage);
    const auto data =
        absl::MakeConstSpan(parts).subspan(op.Is(kHasSelector) ? 1 : 0);
    if (!*keeps && std::ranges::none_of(data, is_divided)) continue;
    const bool joins = op.Is(kMixes) || stage->inputs().empty() ||
                       (stage->inputs().size() > 1 && IsSeparable(*stage));
    if (!*keeps && joins && !std::ranges::all_of(data, is_divided)) {
      return FailedPrecondition(
          stage->node().Describe(),
          " joins datasets of which only some are sharded by rank. Shard all "
          "of them, or none");
    }
    divided.insert(stage.get());
  }
  return is_divided(dataset);
}

// The last stages, which buffer or configure. They serve all lanes together.
Hoisted Ending(const DatasetPtr& dataset) {
  Hoisted ending = {dataset};
  while (IsElementwise(*ending.core) &&
         ending.core->node().op().Is(kPassThrough)) {
    ending.maps.push_back(ending.core);
    ending.core = ending.maps.back()->inputs()[0];
  }
  std::ranges::reverse(ending.maps);
  return ending;
}

int64_t CardinalityOf(const Lanes& lanes, const Division& division) {
  if (!division.counts) {
    return division.lane->cardinality() == kInfiniteCardinality
               ? kInfiniteCardinality
               : kUnknownCardinality;
  }
  const auto [each, spread] = *division.counts;
  int64_t total = 0;
  for (const int64_t lane : lanes.Own()) {
    total += each + spread / lanes.count + (lane < spread % lanes.count);
  }
  return total;
}

void WarnOfUnequalSteps(const DatasetBase& dataset, const Lanes& lanes,
                        const Division& division) {
  if (lanes.cardinality == kInfiniteCardinality ||
      CountParts(dataset) == kInfiniteCardinality ||
      (division.counts && division.counts->spread % lanes.ranks == 0)) {
    return;
  }
  WarnOnce(absl::StrCat(
      "The ranks' shares of ", dataset.node().Describe(),
      " may differ in their number of steps, since ",
      dataset.cardinality() < 0
          ? "its length is unknown"
          : absl::StrCat("its ", dataset.cardinality(),
                         " elements cannot be spread evenly"),
      ". A job that waits for all ranks at each step would hang. For equal "
      "steps, ",
      dataset.cardinality() < 0
          ? "call repeat() and stop after a set number"
          : "divide a dataset of batches that have drop_remainder"));
}

}  // namespace

absl::StatusOr<bool> IsDividedAmong(const DatasetPtr& dataset, int64_t rank,
                                    int64_t world_size) {
  if (world_size <= 1) return false;
  return IsDivided(dataset, {.rank = rank, .world_size = world_size});
}

absl::StatusOr<DatasetPtr> ShareOf(const DatasetPtr& dataset,
                                   ShareOptions options) {
  HR_RETURN_IF_ERROR(Check(options));
  const int64_t ranks = options.world_size;
  if (ranks > 1) {
    HR_ASSIGN_OR_RETURN(const bool is_divided, IsDivided(dataset, options));
    if (is_divided) {
      if (options.lanes) *options.lanes /= ranks;
      options.rank = 0;
      options.world_size = 1;
    }
  }
  const int64_t shares = options.world_size * options.workers;
  Lanes lanes = {.count = options.lanes.value_or(shares),
                 .first = options.rank + options.world_size * options.worker,
                 .stride = shares,
                 .ranks = options.world_size,
                 .seed = options.seed};
  const Hoisted ending = Ending(dataset);
  HR_ASSIGN_OR_RETURN(
      const Division division,
      Divide(ending.core, {.lanes = lanes.count,
                           .equal_steps = lanes.ranks > 1 || options.lanes,
                           .own_caches = options.own_caches}));
  lanes.cardinality = CardinalityOf(lanes, division);
  HR_ASSIGN_OR_RETURN(DatasetPtr share, MakeLanes(division.lane, lanes));
  HR_ASSIGN_OR_RETURN(share, ending.On(std::move(share)));
  // An order that the ranks cannot agree on is refused here, not at a first
  // step.
  HR_RETURN_IF_ERROR(GraphForPeeking(share).status());
  if (lanes.ranks > 1) WarnOfUnequalSteps(*ending.core, lanes, division);
  return share;
}

absl::StatusOr<DatasetPtr> InEpoch(const DatasetPtr& share, int64_t epoch) {
  const Hoisted ending = Ending(share);
  std::optional<Lanes> lanes = LanesOf(ending.core->node());
  if (!lanes || epoch < 0) {
    return InvalidArgument("expected a share, and an epoch of at least 0");
  }
  lanes->epoch = epoch;
  HR_ASSIGN_OR_RETURN(DatasetPtr pass,
                      MakeLanes(ending.core->inputs()[0], *lanes));
  return ending.On(std::move(pass));
}

}  // namespace headrace
