// Lets a checkpoint go on when a mixture gains or loses sources. All that it
// holds of a stage is filed under that stage's branch (runtime/mixtures.h).

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_BRANCHES_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_BRANCHES_H_

#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/statusor.h"
#include "headrace/kernels/data/checkpoint/checkpoint.h"
#include "headrace/kernels/data/runtime/mixtures.h"

namespace headrace {

// Which of the dataset's keys and lineages each branch has, or null if it has
// no mixture.
absl::StatusOr<std::shared_ptr<const proto::Branches>> ListBranches(
    const DatasetPtr& dataset);

// Rearranges checkpoints for a dataset that may have other branches. A new one
// gets the keys of a first pass, but for stages that it shares with an old one.
// What they have of one that it lacks is set aside, and taken up again by a
// dataset that has it. That includes its files, unless those `may_have_moved`.
//
// If a branch has other random stages it fails, but still does the rest, so
// that the descriptions can say what differs.
absl::Status FitBranches(const DatasetPtr& dataset,
                         absl::Span<Checkpoint> checkpoints,
                         bool may_have_moved);

// The mixtures of `then` that have other shares in `graph`, which `now`
// describes. It fails where new ones would lose or repeat elements.
absl::StatusOr<std::map<uint64_t, MixtureLedger::Change>> ChangesOfShares(
    const proto::Description& then, const proto::Description& now,
    const Output& graph);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_BRANCHES_H_
