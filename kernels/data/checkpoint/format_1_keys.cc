#include "headrace/kernels/data/checkpoint/format_1_keys.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node_attrs.h"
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

// A sum over the stages that have state, each told by its op and by those that
// it reads. Where a map stands, or whether it was fused, makes no difference.
class LayoutHasher {
 public:
  uint64_t Of(absl::Span<const NodePtr> nodes) {
    absl::flat_hash_map<const Node*, uint64_t> chains;
    uint64_t sum = 0;
    for (const NodePtr& node : nodes) {
      for (const FunctionPtr& function : FunctionsIn(node->attrs())) {
        if (!functions_.contains(function.get())) {
          const uint64_t layout = Of(function->body());
          functions_[function.get()] = layout;
        }
        sum += functions_[function.get()];
      }
      if (!node->op().Is(kDataset)) continue;
      uint64_t chain = 0;
      if (node->op().Is(kOneToOne)) {
        chain = chains[node->input(0).node.get()];
      } else {
        for (const char c : SequentialName(*node)) chain = MixKeys(chain, c);
        for (const Output& input : grappler::InputDatasets(*node)) {
          chain = MixKeys(chain, chains[input.node.get()]);
        }
        sum += chain;
      }
      chains[node.get()] = chain;
    }
    return sum;
  }

 private:
  static std::string_view SequentialName(const Node& node) {
    const absl::StatusOr<Output> plain = grappler::MakeSequential(node);
    return plain.ok() && plain->node != nullptr ? plain->node->op().name
                                                : node.op().name;
  }

  absl::flat_hash_map<const Function*, uint64_t> functions_;
};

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

uint64_t StateLayout(const Output& graph) {
  return LayoutHasher().Of(SortedNodes({graph.node}));
}

}  // namespace headrace
