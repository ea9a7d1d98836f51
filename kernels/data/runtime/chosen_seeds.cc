#include "headrace/kernels/data/runtime/chosen_seeds.h"

#include <algorithm>

#include "headrace/framework/errors.h"
#include "headrace/framework/seeds.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace {
namespace {

std::vector<int64_t> OfNode(const Node& node) {
  if (!node.op().Is(kRandom)) return {};
  if (!HasDerivedSeeds(node)) return IntsOfAttr(node, kEntropyAttr);
  const Seeds seeds = SeedsOf(node).value_or(Seeds());
  return {seeds.seed, seeds.seed2};
}

absl::StatusOr<Output> Replace(const Node& node,
                               absl::Span<const int64_t> seeds) {
  if (!HasDerivedSeeds(node)) {
    return grappler::WithAttr(node, kEntropyAttr, seeds[0]);
  }
  return grappler::WithSeeds(node, {seeds[0], seeds[1]});
}

}  // namespace

std::vector<int64_t> ChosenSeeds(const NodePtr& stage, bool unseed) {
  std::vector<int64_t> seeds;
  if (!stage->Is(kRandom)) return seeds;
  grappler::SweepWithin(stage, [&](const NodePtr& node) {
    const bool zeros = unseed && !HasFixedDraws(*node);
    for (const int64_t seed : OfNode(*node)) seeds.push_back(zeros ? 0 : seed);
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
