#include "headrace/kernels/data/sharding/elastic.h"

#include <algorithm>

#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/data/sharding/global_order.h"

namespace headrace {
namespace {

bool IsCut(const Node& node) {
  return HostsOf(node) || LanesOf(node).value_or(Lanes()).count > 1;
}

}  // namespace

bool ElasticPipeline::MayChange(const Node& stage,
                                std::string_view name) const {
  if (&stage != cut)
    return name == "batch_size" && std::ranges::count(later, &stage) > 0;
  return name != "count" && name != "common_seed";
}

absl::StatusOr<ElasticPipeline> AsElastic(const Output& graph) {
  if (std::ranges::none_of(SortedNodes({graph.node}),
                           [](const NodePtr& node) { return IsCut(*node); })) {
    return NotFound("it is not divided");
  }
  ElasticPipeline pipeline;
  const Node* node = graph.node.get();
  for (; !IsCut(*node); node = node->input(0).node.get()) {
    const std::optional<int64_t> ratio = ResultsPerResult(*node);
    if (!ratio) {
      return FailedPrecondition(node->Describe(),
                                " follows the shard or for_rank(), which only "
                                "maps, batch() and prefetch() may");
    }
    pipeline.ratio = MultiplyDims(pipeline.ratio, *ratio);
    pipeline.later.push_back(node);
  }
  pipeline.cut = node;
  pipeline.lanes = LanesOf(*node);
  if (!pipeline.lanes) {
    HR_RETURN_IF_ERROR(CheckGlobalShard(*node));
    pipeline.hosts = HostsOf(*node).value_or(1);
  }
  if (pipeline.ratio <= 0 || MultiplyDims(pipeline.ratio, pipeline.hosts) < 0) {
    return FailedPrecondition("its batches are too large");
  }
  return pipeline;
}

}  // namespace headrace
