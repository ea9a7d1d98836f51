#include "headrace/kernels/data/runtime/demand.h"

#include <algorithm>

#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/sharding/deal.h"

namespace headrace {
namespace {

using grappler::ConstantArgument;

// Larger counts need not be exact, since no job makes that many passes.
int64_t Times(int64_t passes, int64_t count) {
  constexpr int64_t kMost = int64_t{1} << 30;
  return std::min(passes * std::min(count, kMost), kMost);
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
    return &part != &stage.input() && !stage.attr("stop_on_empty_dataset").b();
  }
  return op.Is(kReadsToEnd) || stage.IsNoOp();
}

}  // namespace

void Demand::Add(const Demand& other) {
  uses += other.uses;
  passes = std::max(passes, other.passes);
  is_counted &= other.is_counted;
  is_whole &= other.is_whole;
  is_repeated = true;
  is_cached |= other.is_cached;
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

Demand DemandWithin(const DatasetBase& stage, Demand demand) {
  if (stage.node().op().Is(kRepeats) && !stage.IsNoOp()) {
    const int64_t count = stage.arguments("count")[0].scalar<int64_t>();
    demand.is_counted &= demand.is_whole && count > 0;
    if (demand.is_counted) demand.passes = Times(demand.passes, count);
    demand.is_whole = demand.is_repeated = true;
  }
  grappler::AnyNodeWithin(stage.node(), [&](const Node& node) {
    if (!node.op().Is(kShards) || ConstantArgument(node, "num_shards") == 1) {
      return false;
    }
    demand.shard = ConstantArgument(node, "index").value_or(0);
    return demand.before_cut = true;
  });
  return demand;
}

Demand DemandOn(const DatasetBase& part, const DatasetBase& stage,
                Demand within) {
  if (stage.node().op().Is(kCaches)) {
    within.passes = 1;
    within.is_repeated = false;
    within.is_counted = within.is_cached = true;
  }
  if (IsDeal(stage.node())) within.before_cut = within.before_deal = true;
  within.is_whole &= ReadsToEnd(stage, part);
  return within;
}

}  // namespace headrace
