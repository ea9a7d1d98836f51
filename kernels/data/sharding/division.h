// Decides where a pipeline is cut into lanes. docs/ranks.md has the rules.

#ifndef HEADRACE_KERNELS_DATA_SHARDING_DIVISION_H_
#define HEADRACE_KERNELS_DATA_SHARDING_DIVISION_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"

namespace headrace {

struct DivisionOptions {
  int64_t lanes = 1;
  // Whether the lanes wait for each other at every step.
  bool equal_steps = true;
  // Whether a lane's memory caches will be read again, and so are worth having.
  bool own_caches = true;
};

// Every lane yields `each` results, and `spread` more go to the lanes in turn.
struct LaneCounts {
  int64_t each = 0;
  int64_t spread = 0;
};

struct Division {
  DatasetPtr lane;  // For MakeLanes.
  std::optional<LaneCounts> counts = {};
};

absl::StatusOr<Division> Divide(const DatasetPtr& dataset,
                                const DivisionOptions& options);

// `reader` on the files that `names` yields, in batches of `batch_size`.
absl::StatusOr<Output> ReadEach(const Node& reader, const Output& names,
                                int64_t batch_size);
// The names of a reader's files, as a dataset.
absl::StatusOr<Output> NamesOf(const Node& reader);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHARDING_DIVISION_H_
