// Pipelines that can resume on another number of ranks. Their last cut is
// either a stage of lanes (lanes.h) or a shard of a global order
// (global_order.h), and each result takes a fixed number of that stage's.

#ifndef HEADRACE_KERNELS_DATA_SHARDING_ELASTIC_H_
#define HEADRACE_KERNELS_DATA_SHARDING_ELASTIC_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"
#include "headrace/kernels/data/sharding/lanes.h"

namespace headrace {

struct ElasticPipeline {
  // Whether an argument or attribute of a stage may differ on other ranks.
  bool MayChange(const Node& stage, std::string_view name) const;

  // The cut, and the stages after it from the last back. The graph owns them.
  const Node* cut = nullptr;
  std::vector<const Node*> later = {};
  // How many of the cut's results make one of the pipeline's.
  int64_t ratio = 1;
  // One of these describes the cut.
  std::optional<Lanes> lanes = {};
  int64_t hosts = 0;
};

// `graph` is as it was written. If it is no such pipeline, the error says why.
// It is NotFound if the pipeline is not divided at all.
absl::StatusOr<ElasticPipeline> AsElastic(const Output& graph);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_SHARDING_ELASTIC_H_
