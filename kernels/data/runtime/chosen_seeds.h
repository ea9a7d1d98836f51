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

// Those of the stage's functions, and then its own. With `common`, the ops that
// draw anew in each pass get seeds that all processes agree on: those of a
// generator's first round, or else zeros, which make them unseeded.
std::vector<int64_t> ChosenSeeds(const NodePtr& stage, bool common = false);

// The stage with others. It fails if their number is wrong.
absl::StatusOr<NodePtr> WithChosenSeeds(const NodePtr& stage,
                                        absl::Span<const int64_t> seeds);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_CHOSEN_SEEDS_H_
