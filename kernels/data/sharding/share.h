// The one way to divide a pipeline among processes that do not talk to each
// other: ranks, and the workers of each. docs/ranks.md has the rules.

#ifndef HEADRACE_KERNELS_DATA_SHARDING_SHARE_H_
#define HEADRACE_KERNELS_DATA_SHARDING_SHARE_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"

namespace headrace {

struct ShareOptions {
  // Each rank builds the pipeline for itself, and the ranks step together.
  int64_t rank = 0;
  int64_t world_size = 1;
  // A rank's workers have copies of its pipeline, and each goes at its own
  // pace.
  int64_t worker = 0;
  int64_t workers = 1;
  // A multiple of world_size * workers, which is the default.
  std::optional<int64_t> lanes = {};
  // With the number of the pass, it decides the draws of ops that have no seed.
  uint64_t seed = 0;
  bool own_caches = true;  // See DivisionOptions.
};

// Together the shares have each example of the dataset once. It fails, with the
// reason and the remedy, where that cannot be had.
absl::StatusOr<DatasetPtr> ShareOf(const DatasetPtr& dataset,
                                   ShareOptions options);

// Whether the dataset is that rank's part already. It fails if the dataset
// seems to be divided in another way.
absl::StatusOr<bool> IsDividedAmong(const DatasetPtr& dataset, int64_t rank,
                                    int64_t world_size);

// A result of ShareOf whose every iterator is the pass with this number. The
// two have the same caches.
absl::StatusOr<DatasetPtr> InEpoch(const DatasetPtr& share, int64_t epoch);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHARDING_SHARE_H_
