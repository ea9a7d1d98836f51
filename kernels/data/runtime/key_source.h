#ifndef HEADRACE_KERNELS_DATA_RUNTIME_KEY_SOURCE_H_
#define HEADRACE_KERNELS_DATA_RUNTIME_KEY_SOURCE_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/kernels/data/runtime/demand.h"

namespace headrace {

// Decides the keys of a new pipeline. A stage draws for itself, unless it comes
// before a shard or belongs to a divided pipeline: then its key follows from
// its identity, so that every process has the same.
class KeySource {
 public:
  // With `peek`, it is the first pipeline and does not count.
  KeySource(DatasetPtr dataset, bool peek)
      : dataset_(std::move(dataset)), peek_(peek) {}

  absl::StatusOr<StageKey> NewKey(const DatasetBase& stage,
                                  const Demand& demand);
  // The number of this pass over a divided pipeline.
  int64_t NewEpoch(const DatasetBase& lanes, const Demand& demand);
  const std::vector<PendingEpoch>& epochs() const { return epochs_; }
  // Checks a key that a complete cache has kept.
  static absl::Status CheckKept(const DatasetBase& stage, const StageKey& key,
                                const Demand& demand);

 private:
  uint64_t CommonEntropy(const DatasetBase& stage, const Demand& demand);

  const DatasetPtr dataset_;
  const bool peek_;
  absl::flat_hash_map<const DatasetBase*, uint64_t> common_;
  std::vector<PendingEpoch> epochs_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_RUNTIME_KEY_SOURCE_H_
