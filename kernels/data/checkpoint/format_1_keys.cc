#include "headrace/kernels/data/checkpoint/format_1_keys.h"

#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/random.h"
#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/sharding/elastic.h"

namespace headrace {
namespace {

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

absl::StatusOr<uint64_t> ElasticKey(const Output& graph) {
  HR_ASSIGN_OR_RETURN(const ElasticPipeline elastic, AsElastic(graph));
  if (elastic.lanes) return NotFound("format 1 had no lanes");
  uint64_t key = 0;
  for (const Node* stage : elastic.later) {
    if (stage->op().Is(kPassThrough)) continue;
    HR_ASSIGN_OR_RETURN(const uint64_t own, KeyOfStage(*stage));
    key = MixKeys(key, own);
  }
  HR_ASSIGN_OR_RETURN(const uint64_t source, LastingKey(elastic.cut->input(0)));
  key = MixKeys(key, source);
  HR_ASSIGN_OR_RETURN(const proto::Options options, grappler::OptionsOf(graph));
  for (const std::string& choice : ChoicesThatChangeOutput(options)) {
    HR_ASSIGN_OR_RETURN(const uint64_t own, HashTensor(Tensor::Scalar(choice)));
    key = MixKeys(key, own);
  }
  return key;
}

}  // namespace headrace
