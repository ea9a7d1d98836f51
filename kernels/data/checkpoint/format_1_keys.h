// The hashes by which a checkpoint of format 1 knew its pipeline.

#ifndef HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_KEYS_H_
#define HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_KEYS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// LastingKey, of the graph as that release had it.
absl::StatusOr<uint64_t> KeyOfFormat1(const Output& graph);

// Like LastingKey, but without a shard's arguments and the batch size after it.
absl::StatusOr<uint64_t> ElasticKey(const Output& graph);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_CHECKPOINT_FORMAT_1_KEYS_H_
