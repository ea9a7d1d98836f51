#include "headrace/kernels/data/checkpoint/format_1_draws.h"

#include <utility>
#include <vector>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/function.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/seeds.h"
#include "headrace/grappler/function_utils.h"
#include "headrace/grappler/graph_utils.h"

namespace headrace {
namespace {

using grappler::NodeBuilder;

// Makes nodes, and remembers the first failure.
class Tracer {
 public:
  Output operator()(std::string_view op, std::vector<Output> inputs,
                    AttrMap attrs = {}) {
    Output first = inputs[0];
    const absl::StatusOr<NodePtr> node =
        Node::Create(op, std::move(inputs), std::move(attrs));
    status_.Update(node.status());
    return node.ok() ? Output{*node} : first;
  }
  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

Output Ints(int32_t value) {
  return Node::Constant(Tensor::Vector<int32_t>({value}));
}

// The choice was the number of thresholds that one draw reached.
absl::StatusOr<Output> ChoicesByThresholds(const Node& categorical) {
  const std::vector<Output> datasets = grappler::InputDatasets(categorical);
  const bool has_own_weights = datasets.size() > 1;
  Tracer op;
  const auto thresholds_of = [&](const Output& weights) {
    const Output totals =
        op("Cumsum", {weights, Node::Constant(Tensor::Scalar(int32_t{0}))});
    const Output fractions =
        op("RealDiv", {op("StridedSlice", {totals, Ints(0), Ints(-1), Ints(1)},
                          {{"begin_mask", 1}}),
                       op("StridedSlice", {totals, Ints(-1), Ints(0), Ints(1)},
                          {{"shrink_axis_mask", 1}})});
    return op("Cast",
              {op("Mul", {fractions, Node::Constant(Tensor::Scalar(0x1p32))})},
              {{"DstT", DataType::kInt64}});
  };
  Output source = datasets[0];
  Output thresholds;
  if (!has_own_weights) thresholds = thresholds_of(categorical.inputs().back());
  const uint64_t first = Node::NextSequence();
  std::vector<Output> parameters = {Node::Parameter({{DataType::kInt64, {}}})};
  if (has_own_weights) {
    source = op("ZipDataset", datasets);
    parameters.push_back(Node::Parameter({datasets[1].spec().element->at(0)}));
    thresholds = thresholds_of(
        op("Cast", {parameters[1]}, {{"DstT", DataType::kFloat64}}));
  }
  const Output choice =
      op("Sum", {op("Cast", {op("GreaterEqual", {parameters[0], thresholds})},
                    {{"DstT", DataType::kInt64}}),
                 Node::Constant(Tensor::Scalar(int32_t{0}))});
  HR_RETURN_IF_ERROR(op.status());
  HR_ASSIGN_OR_RETURN(const Function::Closure closure,
                      Function::Close({"choose", parameters, {choice}}, first));
  return NodeBuilder(grappler::ops::kMap)
      .Set("input_dataset", source)
      .SetList("other_arguments", closure.captures)
      .Attr("f", closure.function)
      .Attr("preserve_cardinality", true)
      .Build();
}

absl::StatusOr<Output> Migrate(const NodePtr& node);

// A function had the stages of a random cache among its own nodes.
absl::StatusOr<Output> Expanded(const Node& constant) {
  const Tensor& value = constant.attr("value").tensor();
  const std::vector<DatasetPtr> held = DatasetsIn(value);
  if (held.size() != 1 || !KeepsDraws(*held[0])) return Output();
  return grappler::SweepRecursively(ValueToGraph(value), Migrate);
}

absl::StatusOr<Output> Migrate(const NodePtr& node) {
  if (IsCategorical(*node)) return ChoicesByThresholds(*node);
  if (node->is_constant()) return Expanded(*node);
  const bool draws = node->op().Is(kDataset | kRandom | kDrawsFromSeed);
  if (!draws && node->attrs().Find(kSiteAttr) == nullptr) return Output();
  Node::Args args = node->ToArgs();
  if (draws) args.attrs.Set(kFormat1Attr, true);
  // Its function numbers the sites anew, with those of the nodes put in here.
  args.attrs.Erase(kSiteAttr);
  const std::vector<int64_t> seeds = IntsOfAttr(*node, kOwnSeedsAttr);
  const ArgRange first = node->input_range("seed");
  for (size_t i = 0; i < seeds.size() && i < 2 && first.size == 1; ++i) {
    args.inputs[first.begin + i] = Node::Constant(Tensor::Scalar(seeds[i]));
  }
  const ArgRange block = node->input_range("block_length");
  if (node->attrs().Find(kHadLongBlocksAttr) != nullptr && block.size == 1) {
    args.inputs[block.begin] = grappler::Argument(*node, "cycle_length")[0];
  }
  HR_ASSIGN_OR_RETURN(NodePtr marked, Node::Create(std::move(args)));
  return Output{std::move(marked)};
}

}  // namespace

bool IsCategorical(const Node& stage) {
  return grappler::IsOp(stage, "_CategoricalDataset");
}

absl::StatusOr<NodePtr> WithDrawsOfFormat1(const NodePtr& stage) {
  HR_ASSIGN_OR_RETURN(NodePtr migrated, grappler::SweepWithin(stage, Migrate));
  const AttrValue* const entropy = stage->attrs().Find(kSiteAttr);
  if (entropy == nullptr) return migrated;
  HR_ASSIGN_OR_RETURN(Output keyed,
                      grappler::WithAttr(*migrated, kSiteAttr, *entropy));
  return std::move(keyed.node);
}

}  // namespace headrace
