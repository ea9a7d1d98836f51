// Going on from the checkpoints of a job that had other ranks.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_TAKEOVER_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_TAKEOVER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/kernels/data/checkpoint/checkpoint.h"
#include "headrace/kernels/data/sharding/elastic.h"

namespace headrace {

// A position from which `dataset`, which `elastic` describes, yields its part
// of what that job had left. `saved` differ from it only in their ranks.
absl::StatusOr<PipelinePosition> TakeOver(const DatasetPtr& dataset,
                                          const ElasticPipeline& elastic,
                                          const std::vector<Checkpoint>& saved);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_TAKEOVER_H_
