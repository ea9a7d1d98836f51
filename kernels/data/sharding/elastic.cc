#include "headrace/kernels/data/sharding/elastic.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/random.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/sharding/global_order.h"

namespace headrace {
namespace {

bool IsCut(const Node& node) {
  return HostsOf(node) || LanesOf(node).value_or(Lanes()).count > 1;
}

// The key of one stage, whatever its input and its batch size.
absl::StatusOr<uint64_t> KeyOfStage(const Node& stage) {
  std::vector<Output> inputs(stage.inputs().begin(), stage.inputs().end());
  inputs[0] = Node::Parameter(inputs[0].info());
  NodePtr alone = stage.CopyWith(inputs, stage.attrs());
  HR_ASSIGN_OR_RETURN(const Output sequential,
                      grappler::MakeSequential(*alone));
  if (sequential.node != nullptr) alone = sequential.node;
  if (!alone->op().Is(kBatches)) return LastingKey({alone});
  inputs.assign(alone->inputs().begin(), alone->inputs().end());
  inputs[alone->input_range("batch_size").begin] =
      Node::Constant(Tensor::Scalar(int64_t{1}));
  return LastingKey({alone->CopyWith(std::move(inputs), alone->attrs())});
}

}  // namespace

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
    if (node->op().Is(kPassThrough)) continue;
    HR_ASSIGN_OR_RETURN(const uint64_t key, KeyOfStage(*node));
    pipeline.key = MixKeys(pipeline.key, key);
  }
  pipeline.lanes = LanesOf(*node);
  if (pipeline.lanes) {
    pipeline.key = MixKeys(MixKeys(pipeline.key, pipeline.lanes->count),
                           pipeline.lanes->seed);
  } else {
    HR_RETURN_IF_ERROR(CheckGlobalShard(*node));
    pipeline.hosts = HostsOf(*node).value_or(1);
  }
  if (pipeline.ratio <= 0 || MultiplyDims(pipeline.ratio, pipeline.hosts) < 0) {
    return FailedPrecondition("its batches are too large");
  }
  HR_ASSIGN_OR_RETURN(const uint64_t source, LastingKey(node->input(0)));
  pipeline.key = MixKeys(pipeline.key, source);
  HR_ASSIGN_OR_RETURN(const proto::Options options, grappler::OptionsOf(graph));
  for (const std::string& choice : ChoicesThatChangeOutput(options)) {
    HR_ASSIGN_OR_RETURN(const uint64_t key, HashTensor(Tensor::Scalar(choice)));
    pipeline.key = MixKeys(pipeline.key, key);
  }
  return pipeline;
}

}  // namespace headrace
