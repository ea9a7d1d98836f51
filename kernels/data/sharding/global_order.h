// Shards of a globally shuffled dataset. All hosts see one order, and a place
// in it is a global position. Host i of n takes the positions start + i, start
// + i + n and so on, so a job that has used up all before `start` can go on
// with any number of hosts.

#ifndef HEADRACE_KERNELS_DATA_SHARDING_GLOBAL_ORDER_H_
#define HEADRACE_KERNELS_DATA_SHARDING_GLOBAL_ORDER_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// Makes each such shard read only its own elements, and keys the random ops of
// the maps after it by global position. This is part of what the pipeline
// means, and so no pass that could be turned off.
absl::StatusOr<Output> BindGlobalShards(const Output& graph, int64_t start);

// The number of hosts, unless the node is no shard or that is left open.
std::optional<int64_t> HostsOf(const Node& node);

// Fails, with the reason, unless `shard` is such a shard on every host.
absl::Status CheckGlobalShard(const Node& shard);

// How many of its input's results make one of the node's, if that is fixed.
std::optional<int64_t> ResultsPerResult(const Node& node);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHARDING_GLOBAL_ORDER_H_
