// The seeds that were chosen for the user: derived from the global seed, drawn
// for a fixed order that has none, or numbered by a generator. They stand in
// the graph, but are state rather than identity, so a checkpoint brings them
// along.

#ifndef HEADRACE_KERNELS_DATA_RUNTIME_CHOSEN_SEEDS_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_CHOSEN_SEEDS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"

namespace headrace {

// What dividing a pipeline does to them.
struct SeedsOfShare {
  // The ops that draw anew in each pass get seeds that all processes agree on:
  // those of a generator's first round, or else zeros, which make them
  // unseeded.
  bool common = false;
  // The division's seed. It renews the draws of generators, whose rounds cannot
  // be relied on to differ between two shares.
  uint64_t seed = 0;
};

// Those of the stage's functions, and then its own.
std::vector<int64_t> ChosenSeeds(const NodePtr& stage, SeedsOfShare share = {});

// The stage with others. It fails if their number is wrong.
absl::StatusOr<NodePtr> WithChosenSeeds(const NodePtr& stage,
                                        absl::Span<const int64_t> seeds);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_CHOSEN_SEEDS_H_
