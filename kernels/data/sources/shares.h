// Dividing a finished pipeline among processes that do not talk to each other,
// such as the workers of a PyTorch DataLoader.

#ifndef HEADRACE_KERNELS_DATA_SOURCES_SHARES_H_
#define HEADRACE_KERNELS_DATA_SOURCES_SHARES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"

namespace headrace {

// Share `index` of `count`. Together the shares have the dataset's examples,
// provided that the stages before the division draw alike in each (see Keyed).
//
// Each share repeats the work that comes before the division. So that is put as
// early as it can be: it stops at a stage that looks at positions, such as take
// or global_shuffle, and where there would be too few elements to go round. A
// reader with enough files is divided by file.
absl::StatusOr<DatasetPtr> ShareOf(const DatasetPtr& dataset, int64_t count,
                                   int64_t index);

// The number of files or elements at the earliest place where ShareOf could
// divide, or kUnknownCardinality. With more shares than that, each repeats more
// work. It is kInfiniteCardinality if the shares may never end.
int64_t CountParts(const DatasetBase& dataset);

// A copy whose first iterator's random draws depend on the numbers alone, in
// any process. `share` changes only those of the stages that follow the last
// shard, so that shares never overlap. `epoch` changes none that feed a cache.
absl::StatusOr<DatasetPtr> Keyed(const DatasetPtr& dataset, uint64_t seed,
                                 uint64_t epoch, uint64_t share);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SOURCES_SHARES_H_
