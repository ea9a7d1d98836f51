// The hashes by which a checkpoint of format 1 knew its pipeline.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_KEYS_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_KEYS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// Like LastingKey, but without a shard's arguments and the batch size after it.
absl::StatusOr<uint64_t> ElasticKey(const Output& graph);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_KEYS_H_
