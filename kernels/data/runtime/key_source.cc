#include "headrace/kernels/data/runtime/key_source.h"

#include <string_view>
#include <utility>

#include "headrace/framework/platform/resource_limits.h"
#include "headrace/framework/seeds.h"
#include "headrace/framework/warnings.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/runtime/chosen_seeds.h"
#include "headrace/kernels/data/runtime/stages.h"
#include "headrace/kernels/data/sharding/deal.h"
#include "headrace/kernels/data/sharding/lanes.h"

namespace headrace {
namespace {

bool HasEntropy(const Node& node) {
  return node.attrs().Find(kEntropyAttr) != nullptr;
}

bool IsUnseeded(const Node& node) {
  const std::optional<Seeds> seeds = SeedsOf(node);
  return seeds && !seeds->seeded();
}

// For an order that each process has for itself.
absl::Status CheckPrivate(const Node& stage, const Demand& demand,
                          std::string_view why) {
  const bool has_ranks = demand.division && demand.division->has_ranks;
  const bool is_sharded = demand.shard != Lineage::kWhole;
  if (!has_ranks && !is_sharded) return absl::OkStatus();
  const std::string message = absl::StrCat(
      stage.Describe(), " has no seed, and ", why,
      ". So each process has an order of its own, and their shares would "
      "overlap. Give it a seed");
  if (has_ranks || RanksInJob() > 1) return FailedPrecondition(message);
  WarnOnce(absl::StrCat(message, ", unless one process reads every shard"));
  return absl::OkStatus();
}

}  // namespace

absl::Status KeySource::CheckKept(const DatasetBase& stage, const StageKey& key,
                                  const Demand& demand) {
  const Node& node = stage.node();
  if (!demand.before_cut || key.is_common || node.op().Is(kOneToOne) ||
      !grappler::AnyNodeWithin(node, IsUnseeded)) {
    return absl::OkStatus();
  }
  return CheckPrivate(node, demand, "a complete cache has fixed its draws");
}

int64_t KeySource::NewEpoch(const DatasetBase& lanes, const Demand& demand) {
  if (const std::optional<int64_t> epoch = LanesOf(lanes.node())->epoch) {
    return *epoch;
  }
  if (peek_) return 0;
  const int64_t epoch = lanes.lineage().Begin(0).iteration;
  epochs_.push_back({&lanes.lineage(), epoch, demand.is_whole});
  return epoch;
}

absl::StatusOr<StageKey> KeySource::NewKey(const DatasetBase& stage,
                                           const Demand& demand) {
  NodePtr node = stage.node().shared_from_this();
  // A split after a fixed shuffle must be the same on all ranks, wherever the
  // cut is.
  // Other fixed draws, as of a mixture, are chosen anew unless they may split.
  const bool is_chosen_anew =
      HasEntropy(*node) && !node->op().Is(kShuffles) &&
      (demand.before_cut ? !demand.is_split
                         : demand.division && demand.division->has_lanes);
  if (!is_chosen_anew && node->Is(kRandom) &&
      grappler::AnyNodeWithin(*node, [&](const Node& inner) {
        return HasEntropy(inner) &&
               (demand.before_cut || inner.op().Is(kShuffles));
      })) {
    HR_RETURN_IF_ERROR(
        CheckPrivate(*node, demand, "draws the same in each epoch"));
  }

  // Where TensorFlow's count does not bind, the shards of one dataset each have
  // their own, so that their first passes agree.
  const bool is_seeded = SeedsOf(*node).value_or(Seeds()).seeded();
  StageKey key =
      stage.lineage().Begin(peek_ || demand.division ? 0 : demand.passes,
                            is_seeded ? Lineage::kWhole : demand.shard);
  if (demand.division) {
    key.iteration = static_cast<int64_t>(
        static_cast<uint64_t>(demand.division->epoch) * demand.passes);
  }
  // Processes may fill their caches in different epochs, and must still agree.
  if (peek_ || (demand.is_common() && demand.is_cached)) key.iteration = 0;
  // In format 1 the entropy also decides a fixed order.
  if (demand.is_common() && !(key.format_1 && HasFixedDraws(*node))) {
    key.entropy = CommonEntropy(stage, demand);
    key.is_common = true;
  }
  if (key.format_1) return key;

  if (!key.seeds.empty()) {
    HR_ASSIGN_OR_RETURN(node, WithChosenSeeds(node, key.seeds));
  }
  // Scripts often give each rank a global seed of its own.
  key.seeds =
      ChosenSeeds(node, {.common = demand.before_deal,
                         .seed = demand.division ? demand.division->seed : 0});
  if (is_chosen_anew) key.seeds = {static_cast<int64_t>(key.entropy)};
  return key;
}

uint64_t KeySource::CommonEntropy(const DatasetBase& stage,
                                  const Demand& demand) {
  const uint64_t seed = demand.division ? demand.division->seed : 0;
  // The deals of a zip's inputs must deal alike.
  if (IsDeal(stage.node())) return seed;
  if (common_.empty()) {
    // What follows a cut is common only to those that have the same share.
    absl::flat_hash_map<const DatasetBase*, uint64_t> shares;
    for (const Stage& each : StagesOf(dataset_)) {
      const Node& node = each.dataset->node();
      uint64_t share = 0;
      for (const DatasetPtr& part : PartsOf(*each.dataset)) {
        share += shares.at(part.get());
      }
      if (node.op().Is(kShards)) {
        const Tensor& index = each.dataset->arguments("index")[0];
        share = MixKeys(share, index.scalar<int64_t>());
      } else if (const std::optional<Lanes> lanes = LanesOf(node)) {
        share = MixKeys(share, lanes->first);
      }
      shares[each.dataset.get()] = share;
      common_[each.dataset.get()] = MixKeys(each.id, share);
    }
  }
  return MixKeys(common_.at(&stage), seed);
}

}  // namespace headrace
