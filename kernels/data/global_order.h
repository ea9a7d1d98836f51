// Shards of a globally shuffled dataset. All hosts see one order, and a place
// in it is a global position. Host i of n takes the positions start + i, start
// + i + n and so on, so a job that has used up all before `start` can go on
// with any number of hosts.

#ifndef HEADRACE_KERNELS_DATA_GLOBAL_ORDER_H_
#define HEADRACE_KERNELS_DATA_GLOBAL_ORDER_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// Makes each such shard read only its own elements, and keys the random ops of
// the maps after it by global position. This is part of what the pipeline
// means, and so no pass that could be turned off.
absl::StatusOr<Output> BindGlobalShards(const Output& graph, int64_t start);

// A pipeline that can resume on another number of hosts.
struct ElasticPipeline {
  // Like LastingKey, but without the shard's arguments and the batch size.
  uint64_t key = 0;
  // How many global positions are used up when each host takes one result.
  int64_t positions_per_step = 0;
};

// `graph` is as it was written. If it is no such pipeline, the error says why.
absl::StatusOr<ElasticPipeline> AsElastic(const Output& graph);

// Whether the main graph has a shard.
bool HasShard(const Output& graph);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_GLOBAL_ORDER_H_
