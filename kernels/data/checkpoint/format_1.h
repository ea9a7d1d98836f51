// The migration of checkpoints of format 1. They were made with other orders
// and draws, so a pipeline that resumes from one keeps those: its keys and its
// datasets' lineages say so, also in the checkpoints that follow. The kernels
// heed kFormat1Attr, which format_1_draws.h puts on the stages of such keys.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/dataset.h"
#include "headrace/kernels/data/checkpoint/checkpoint.h"

namespace headrace {

// Turns the checkpoint's `format_1` into keys, lineages and a description. It
// fails unless that is of `dataset`, perhaps on other hosts. Returns whether a
// fresh pipeline has other orders or draws.
absl::StatusOr<bool> MigrateFormat1(const DatasetPtr& dataset,
                                    Checkpoint& checkpoint);

// Makes the dataset's later iterators draw as after such a checkpoint.
void KeepDrawsOfFormat1(const DatasetPtr& dataset);

// The pipeline whose state as_torch_dataset saved, for share `index` of
// `count`.
absl::StatusOr<DatasetPtr> ShareOfFormat1(const DatasetPtr& dataset,
                                          int64_t count, int64_t index);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_H_
