#include "headrace/kernels/data/runtime/demand.h"

#include <algorithm>

#include "headrace/framework/dataset_graph.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/sharding/deal.h"

namespace headrace {
namespace {

using grappler::ConstantArgument;

// Larger counts need not be exact, since no job makes that many passes.
constexpr int64_t kMostPasses = int64_t{1} << 30;

int64_t Times(int64_t passes, int64_t count) {
  return std::min(passes * count, kMostPasses);
}

bool Outlasts(const DatasetBase& a, const DatasetBase& b) {
  return &a == &b || a.cardinality() == kInfiniteCardinality ||
         (b.cardinality() >= 0 && a.cardinality() >= b.cardinality());
}

// It is all of a zip's random inputs or none, so that they stay paired.
bool ZipReadsToEnd(const DatasetBase& zip) {
  return std::ranges::all_of(zip.inputs(), [&](const DatasetPtr& input) {
    return !input->Involves(kRandom) ||
           std::ranges::all_of(zip.inputs(), [&](const DatasetPtr& other) {
             return Outlasts(*other, *input);
           });
  });
}

bool ReadsToEnd(const DatasetBase& stage, const DatasetBase& part) {
  const OpDef& op = stage.node().op();
  if (op.Is(kZips)) return ZipReadsToEnd(stage);
  if (op.Is(kMixes)) {
    return !(op.Is(kHasSelector) && &part == &stage.input()) &&
           !stage.attr("stop_on_empty_dataset").b();
  }
  return op.Is(kReadsToEnd) || stage.IsNoOp();
}

// The index that a shard within the stage keeps, if `counts` holds for one.
std::optional<int64_t> ShardWithin(const Node& stage,
                                   bool (*counts)(const Node& shard)) {
  std::optional<int64_t> index;
  grappler::AnyNodeWithin(stage, [&](const Node& node) {
    if (node.op().Is(kShards) && ConstantArgument(node, "num_shards") != 1 &&
        counts(node)) {
      index = ConstantArgument(node, "index").value_or(0);
    }
    return index.has_value();
  });
  return index;
}

bool FollowsChance(const Node& shard) {
  return std::ranges::any_of(
      SortedNodes({shard.input(0).node}), [](const NodePtr& node) {
        return node->Is(kRandom) ||
               grappler::AnyNodeWithin(*node, grappler::IsUnordered) ||
               (node->is_constant() && node->output(0).spec.element != nullptr);
      });
}

void NoteShard(std::optional<int64_t> index, Demand& demand) {
  if (!index) return;
  demand.shard = *index;
  demand.before_cut = true;
}

}  // namespace

void Demand::Add(const Demand& other) {
  uses += other.uses;
  passes = std::max(passes, other.passes);
  is_counted &= other.is_counted;
  is_whole &= other.is_whole;
  is_repeated = true;
  is_cached |= other.is_cached;
  is_paired |= other.is_paired;
  is_split |= other.is_split;
  before_cut |= other.before_cut;
  before_deal |= other.before_deal;
  shard = std::max(shard, other.shard);
  if (!division) division = other.division;
}

Demand Demand::InAll() const {
  Demand all = *this;
  all.passes = Times(passes, uses);
  all.uses = 1;
  return all;
}

bool HasSparePass(const DatasetBase& stage, const Demand& demand) {
  const OpDef& op = stage.node().op();
  if (!op.Is(kRepeats) || op.Is(kShuffles) || demand.is_paired ||
      (demand.division && demand.division->has_lanes) ||
      stage.arguments("count")[0].scalar<int64_t>() < 2 ||
      stage.input().node().op().Is(kShuffles)) {
    return false;
  }
  return std::ranges::none_of(DatasetsWithin(stage.inputs()),
                              [](const DatasetPtr& earlier) {
                                return earlier->node().op().Is(kRepeats);
                              });
}

Demand DemandWithin(const DatasetBase& stage, Demand demand) {
  if (stage.node().op().Is(kRepeats) && !stage.IsNoOp()) {
    const int64_t count = stage.arguments("count")[0].scalar<int64_t>();
    demand.is_counted &= demand.is_whole && count > 0;
    if (demand.is_counted) {
      demand.passes = Times(demand.passes, std::min(count, kMostPasses) +
                                               HasSparePass(stage, demand));
    }
    demand.is_whole = demand.is_repeated = true;
  }
  NoteShard(ShardWithin(stage.node(), FollowsChance), demand);
  return demand;
}

Demand DemandOn(const DatasetBase& part, const DatasetBase& stage,
                Demand within) {
  if (stage.node().op().Is(kCaches)) {
    within.passes = 1;
    within.is_repeated = false;
    within.is_counted = within.is_cached = true;
  }
  NoteShard(ShardWithin(stage.node(), [](const Node&) { return true; }),
            within);
  if (stage.node().op().Is(kZips)) {
    within.is_paired |=
        std::ranges::count_if(stage.inputs(), [](const DatasetPtr& input) {
          return input->Involves(kRandom);
        }) > 1;
  }
  within.is_split |= Selects(stage.node()) && !stage.node().op().Is(kShards) &&
                     part.cardinality() != kInfiniteCardinality;
  if (IsDeal(stage.node())) within.before_cut = within.before_deal = true;
  within.is_whole &= ReadsToEnd(stage, part);
  return within;
}

}  // namespace headrace
