#include "headrace/kernels/data/checkpoint/format_1_keys.h"

#include <algorithm>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/random.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/grappler/asynchrony.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"
#include "headrace/grappler/options.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/rewrite_config.h"
#include "headrace/kernels/data/sharding/elastic.h"

namespace headrace {
namespace {

// Importing has split the ops that stood for several stages. This makes nodes
// like those again, which can be hashed but not run.
class Rejoiner {
 public:
  absl::StatusOr<Output> Join(const Node& last) {
    const AttrValue* const facts = last.attrs().Find(kWasFusedAttr);
    if (facts == nullptr || facts->kind() != AttrKind::kList ||
        facts->list().empty() ||
        facts->list().back().kind() != AttrKind::kString) {
      return Output();
    }
    const std::string& name = facts->list().back().s();
    const auto was_set = [&](const char* flag) {
      return std::ranges::count(facts->list(), AttrValue(flag)) > 0;
    };
    Node::Args args = {.inputs = {last.inputs().begin(), last.inputs().end()}};
    int earlier = name.ends_with("TwiceDataset") ? 2 : 1;
    if (name == "_WindowAndBatchDataset") {
      earlier = 0;
      args.attrs.Set("whole_windows", was_set("whole_windows"));
      args.inputs.push_back(
          Node::Constant(Tensor::Scalar(was_set("drop_remainder"))));
    }
    for (const Node* stage = &last;; --earlier) {
      for (const char* attr :
           {"functions", "filters", "parallelism", "N", "Toutput_types"}) {
        if (const AttrValue* value = stage->attrs().Find(attr)) {
          args.attrs.Set(attr, *value);
        }
      }
      if (earlier == 0 || args.inputs.empty()) break;
      stage = args.inputs[0].node.get();
      args.inputs.erase(args.inputs.begin());
      args.inputs.insert(args.inputs.begin(), stage->inputs().begin(),
                         stage->inputs().end());
    }
    HR_ASSIGN_OR_RETURN(args.op, Declare(name, last.output(0).spec));
    HR_ASSIGN_OR_RETURN(NodePtr node, Node::Create(std::move(args)));
    return Output{std::move(node)};
  }

 private:
  absl::StatusOr<const OpDef*> Declare(const std::string& name,
                                       const TensorSpec& result) {
    OpDef& op = ops_.emplace_back();
    HR_RETURN_IF_ERROR(ParseSignature("F(all: [T]) -> (handle: variant)", op));
    for (const char* attr :
         {"T: list(type)?", "functions: list(func) = []",
          "filters: list(bool) = []", "parallelism: int = 0", "N: int = 0",
          "Toutput_types: list(type) = []", "whole_windows: bool = false"}) {
      HR_RETURN_IF_ERROR(ParseAttr(attr, op));
    }
    op.name = name;
    op.traits = kDataset;
    op.shape_function = [result](InferenceContext& c) {
      c.set_output_spec(0, result);
      return absl::OkStatus();
    };
    return &op;
  }

  std::deque<OpDef> ops_;
};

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

absl::StatusOr<uint64_t> KeyOfFormat1(const Output& graph) {
  Rejoiner rejoiner;
  HR_ASSIGN_OR_RETURN(const Output stored, grappler::SweepRecursively(
                                               graph, [&](const NodePtr& node) {
                                                 return rejoiner.Join(*node);
                                               }));
  return LastingKey(stored);
}

absl::StatusOr<uint64_t> ElasticKey(const Output& graph) {
  HR_ASSIGN_OR_RETURN(const ElasticPipeline elastic, AsElastic(graph));
  if (elastic.lanes) return NotFound("format 1 had no lanes");
  uint64_t key = 0;
  for (const Node* stage : elastic.later) {
    if (stage->op().Is(kPassThrough)) continue;
    HR_ASSIGN_OR_RETURN(const uint64_t own, KeyOfStage(*stage));
    key = MixKeys(key, own);
  }
  HR_ASSIGN_OR_RETURN(const uint64_t source,
                      KeyOfFormat1(elastic.cut->input(0)));
  key = MixKeys(key, source);
  HR_ASSIGN_OR_RETURN(const proto::Options options, grappler::OptionsOf(graph));
  for (const std::string& choice : ChoicesThatChangeOutput(options)) {
    HR_ASSIGN_OR_RETURN(const uint64_t own, HashTensor(Tensor::Scalar(choice)));
    key = MixKeys(key, own);
  }
  return key;
}

}  // namespace headrace
