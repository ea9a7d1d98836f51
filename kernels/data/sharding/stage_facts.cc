#include "headrace/kernels/data/sharding/stage_facts.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/seeds.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/kernels/data/runtime/stages.h"
#include "headrace/kernels/data/sharding/deal.h"

namespace headrace {
namespace {

using grappler::AnyNodeWithin;
using grappler::ConstantArgument;

// Whether its results are some of its inputs' results, or made of one each.
bool KeepsResults(const DatasetBase& stage) {
  const OpDef& op = stage.node().op();
  return !stage.inputs().empty() && !op.Is(kSplits | kGroups) &&
         op.Is(kRearranges | kOneToOne | kPassThrough | kCaches);
}

// The stages that decide what the results of `dataset` are, inputs first.
std::vector<DatasetPtr> StagesBehind(const DatasetBase& dataset) {
  if (!KeepsResults(dataset)) return {};
  return ArgumentsWithin(dataset.inputs(), KeepsResults);
}

// A buffer of one keeps the order.
bool Shuffles(const DatasetBase& stage) {
  const absl::Span<const Tensor> size = stage.arguments("buffer_size");
  return stage.node().op().Is(kShuffles) &&
         (size.empty() || size[0].scalar<int64_t>() != 1);
}

Batching OfBatcher(const DatasetBase& batcher) {
  const absl::Span<const Tensor> drops = batcher.arguments("drop_remainder");
  return {.size = batcher.arguments("batch_size")[0].scalar<int64_t>(),
          .drops_remainder = !drops.empty() && drops[0].scalar<bool>()};
}

// A function may have moved the rows to another axis. Then the first is known
// to be theirs only if no other is open.
bool HasRowsFirst(const TensorSpec& spec, bool is_mapped) {
  const absl::Span<const int64_t> dims = spec.shape.dims();
  if (spec.shape.rank() < 1) return spec.shape.rank() < 0 && !is_mapped;
  return dims[0] < 0 && (!is_mapped || std::ranges::count(dims, dims[0]) == 1);
}

}  // namespace

bool IsSeparable(const DatasetBase& stage) {
  return stage.node().op().Is(kSeparable) ||
         (stage.node().attrs().Find(kSeparableAttr) != nullptr &&
          !stage.node().op().Is(kCaches));
}

bool IsElementwise(const DatasetBase& stage) {
  return stage.node().op().Is(kOneToOne) && IsSeparable(stage);
}

bool IsSeededDraw(const Node& node) {
  return !node.op().Is(kDataset) && SeedsOf(node).value_or(Seeds()).seeded() &&
         !HasDerivedSeeds(node);
}

bool IsTiedToEarlierDraws(const DatasetBase& stage) {
  const auto stream_of = [](const Node& draw) {
    const Seeds seeds = SeedsOf(draw).value_or(Seeds());
    return std::tuple(&draw.op(), seeds.seed, seeds.seed2);
  };
  absl::flat_hash_set<std::tuple<const OpDef*, int64_t, int64_t>> own;
  AnyNodeWithin(stage.node(), [&](const Node& node) {
    if (IsSeededDraw(node)) own.insert(stream_of(node));
    return false;
  });
  if (own.empty() || !IsElementwise(stage)) return false;

  // What lies between this stage and an earlier one. Splitting may undo
  // grouping, but either alone gives the elements other positions.
  enum Passed { kBarrier = 1, kGrouping = 2, kSplitting = 4, kZipping = 8 };
  using Visit = std::pair<const DatasetBase*, int>;
  std::vector<Visit> pending = {{&stage.input(), 0}};
  absl::flat_hash_set<Visit> seen;
  const auto draws_alike = [&](const Node& node) {
    return IsSeededDraw(node) && own.contains(stream_of(node));
  };
  while (!pending.empty()) {
    auto [earlier, passed] = pending.back();
    pending.pop_back();
    const OpDef& op = earlier->node().op();
    if (op.Is(kShuffles | kMixes | kRepeats)) continue;
    if (op.Is(kGroups | kBatches)) passed |= kBarrier | kGrouping;
    if (op.Is(kSplits)) passed |= kBarrier | kSplitting;
    if (op.Is(kZips)) passed |= kZipping;
    // Within a zip, all inputs must keep their numbers of results.
    const bool lets_cut_by = op.Is(kPassThrough | kByPosition | kZips) ||
                             ((passed & kZipping) != 0 ? IsElementwise(*earlier)
                                                       : IsSeparable(*earlier));
    if (op.Is(kCaches) || !lets_cut_by) passed |= kBarrier;
    const int regrouping = passed & (kGrouping | kSplitting);
    if ((passed & kBarrier) != 0 && regrouping != kGrouping &&
        regrouping != kSplitting &&
        AnyNodeWithin(earlier->node(), draws_alike)) {
      return true;
    }
    for (const DatasetPtr& input : earlier->inputs()) {
      if (seen.emplace(input.get(), passed).second) {
        pending.emplace_back(input.get(), passed);
      }
    }
  }
  return false;
}

std::vector<DatasetPtr> StagesBeforeCuts(const DatasetPtr& divided) {
  std::vector<DatasetPtr> deals = DatasetsWithin({divided});
  std::erase_if(deals,
                [](const DatasetPtr& stage) { return !IsDeal(stage->node()); });
  return DatasetsWithin(deals);
}

bool ReadsFiles(const Node& stage) {
  return stage.op().Is(kReader | kInterleaves) &&
         AnyNodeWithin(stage,
                       [](const Node& node) { return node.op().Is(kReader); });
}

bool Generates(const Node& stage) {
  return stage.Is(kSideEffect) && AnyNodeWithin(stage, [](const Node& node) {
           return node.op().Is(kDataset) && node.op().Is(kSideEffect);
         });
}

bool Reshuffles(const DatasetBase& stage) {
  return Shuffles(stage) && IsSeparable(stage) && !HasFixedDraws(stage.node());
}

bool IsShuffled(const DatasetBase& dataset) {
  absl::flat_hash_set<const DatasetBase*> shuffled;
  const auto is_shuffled = [&](const DatasetBase& stage) {
    const OpDef& op = stage.node().op();
    if (Shuffles(stage)) return true;
    if (stage.inputs().empty()) return op.Is(kRandom);
    if (op.Is(kHasSelector) && stage.input().Involves(kRandom)) return true;
    return KeepsResults(stage) &&
           std::ranges::all_of(
               stage.inputs().subspan(op.Is(kHasSelector) ? 1 : 0),
               [&](const DatasetPtr& input) {
                 return shuffled.contains(input.get());
               });
  };
  for (const DatasetPtr& stage : StagesBehind(dataset)) {
    if (is_shuffled(*stage)) shuffled.insert(stage.get());
  }
  return is_shuffled(dataset);
}

bool HasFixedMembers(const DatasetPtr& dataset) {
  return std::ranges::all_of(
      DatasetsWithin({dataset}), [](const DatasetPtr& stage) {
        if (!stage->Involves(kRandom)) return true;
        return IsSeparable(*stage) &&
               (!stage->node().Is(kRandom) || stage->node().op().Is(kShuffles));
      });
}

bool HasAssertedLength(const DatasetPtr& dataset) {
  return std::ranges::any_of(
      DatasetsWithin({dataset}), [](const DatasetPtr& stage) {
        return stage->node().op().Is(kPassThrough) &&
               stage->cardinality() != stage->input().cardinality();
      });
}

bool HasEndlessParts(const DatasetBase& interleave) {
  if (AnyNodeWithin(interleave.node(), [](const Node& node) {
        return node.op().Is(kRepeats) && ConstantArgument(node, "count") < 0 &&
               ConstantArgument(node, "count").has_value();
      })) {
    return true;
  }
  // Its parts may also be elements of its input, captures or constants.
  std::vector<DatasetPtr> stages = DatasetsWithin(interleave.inputs());
  const auto holds_endless = [](const DatasetBase& stage) {
    const std::vector<DatasetPtr> parts = PartsOf(stage);
    return std::any_of(parts.begin() + std::ssize(stage.inputs()), parts.end(),
                       [](const DatasetPtr& part) {
                         return part->cardinality() == kInfiniteCardinality;
                       });
  };
  return holds_endless(interleave) ||
         std::ranges::any_of(stages, [&](const DatasetPtr& stage) {
           return holds_endless(*stage);
         });
}

int64_t CountParts(const DatasetBase& dataset, bool in_one_pass) {
  const DatasetBase* stage = &dataset;
  const auto goes_on = [&] {
    const OpDef& op = stage->node().op();
    if (stage->inputs().size() != 1) return false;
    if (in_one_pass) {
      return !op.Is(kSplits) && (IsSeparable(*stage) || op.Is(kCaches));
    }
    return stage->cardinality() != kInfiniteCardinality &&
           (IsSeparable(*stage) || op.Is(kBatches | kPassThrough));
  };
  while (goes_on()) stage = &stage->input();
  return stage->node().op().Is(kReader) && !in_one_pass
             ? stage->arguments()[0].size()
             : stage->cardinality();
}

std::optional<Batching> BatchingOf(const DatasetBase& dataset) {
  absl::flat_hash_map<const DatasetBase*, std::optional<Batching>> known;
  const auto of = [&](const DatasetBase& stage) -> std::optional<Batching> {
    const OpDef& op = stage.node().op();
    if (op.Is(kBatches)) return OfBatcher(stage);
    if (!KeepsResults(stage)) return std::nullopt;
    std::optional<Batching> all;
    for (const DatasetPtr& input : stage.inputs()) {
      const std::optional<Batching>& each = known.at(input.get());
      // Such as the numbers of enumerate(), beside the batches.
      if (!each && !op.Is(kZips)) return std::nullopt;
      if (!all) all = each;
      if (!each) continue;
      all->drops_remainder &= each->drops_remainder;
      all->is_mapped |= each->is_mapped;
    }
    if (all) all->is_mapped |= op.Is(kOneToOne) && !op.Is(kPassThrough);
    return all;
  };
  for (const DatasetPtr& stage : StagesBehind(dataset)) {
    known[stage.get()] = of(*stage);
  }
  std::optional<Batching> batching = of(dataset);
  if (batching) {
    batching->can_split = std::ranges::all_of(
        *dataset.element_spec(), [&](const TensorSpec& spec) {
          return HasRowsFirst(spec, batching->is_mapped);
        });
  }
  return batching;
}

}  // namespace headrace
