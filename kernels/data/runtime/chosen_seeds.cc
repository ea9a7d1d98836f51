#include "headrace/kernels/data/runtime/chosen_seeds.h"

#include <algorithm>
#include <optional>

#include "headrace/framework/errors.h"
#include "headrace/framework/seeds.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace {
namespace {

bool AreChosen(const Node& node) {
  return HasDerivedSeeds(node) || SeedsInFirstRound(node);
}

std::vector<int64_t> OfNode(const Node& node, SeedsOfShare share = {}) {
  if (!node.op().Is(kRandom)) return {};
  const bool common = share.common && !HasFixedDraws(node);
  if (!AreChosen(node)) {
    std::vector<int64_t> entropy = IntsOfAttr(node, kEntropyAttr);
    if (common) std::ranges::fill(entropy, 0);
    return entropy;
  }
  const std::optional<Seeds> first = SeedsInFirstRound(node);
  Seeds seeds = (common ? first : SeedsOf(node)).value_or(Seeds());
  if (first && share.seed != 0) {
    seeds.seed = static_cast<int64_t>(MixKeys(seeds.seed, share.seed));
  }
  return {seeds.seed, seeds.seed2};
}

absl::StatusOr<Output> Replace(const Node& node,
                               absl::Span<const int64_t> seeds) {
  if (!AreChosen(node)) {
    return grappler::WithAttr(node, kEntropyAttr, seeds[0]);
  }
  return grappler::WithSeeds(node, {seeds[0], seeds[1]});
}

}  // namespace

std::vector<int64_t> ChosenSeeds(const NodePtr& stage, SeedsOfShare share) {
  std::vector<int64_t> seeds;
  if (!stage->Is(kRandom)) return seeds;
  grappler::SweepWithin(stage, [&](const NodePtr& node) {
    for (const int64_t seed : OfNode(*node, share)) seeds.push_back(seed);
    return Output();
  }).IgnoreError();  // Nothing is replaced, so nothing fails.
  return seeds;
}

absl::StatusOr<NodePtr> WithChosenSeeds(const NodePtr& stage,
                                        absl::Span<const int64_t> seeds) {
  const std::vector<int64_t> present = ChosenSeeds(stage);
  if (present.size() != seeds.size()) {
    return FailedPrecondition("the saved state is of another pipeline, where ",
                              stage->Describe(), " had other seeds");
  }
  if (std::ranges::equal(present, seeds)) return stage;
  return grappler::SweepWithin(
      stage, [&](const NodePtr& node) -> absl::StatusOr<Output> {
        const absl::Span<const int64_t> own =
            seeds.subspan(0, OfNode(*node).size());
        seeds.remove_prefix(own.size());
        return own.empty() ? Output() : Replace(*node, own);
      });
}

}  // namespace headrace
