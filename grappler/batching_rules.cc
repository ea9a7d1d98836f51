#include "headrace/grappler/batching_rules.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/errors.h"
#include "headrace/framework/shape_inference.h"

namespace headrace::grappler {
namespace {

using Runs = absl::Span<const Output>;

bool IsConstant(const Output& value) { return value.constant() != nullptr; }

absl::StatusOr<NodePtr> WithInputs(const Node& node, Runs inputs) {
  Node::Args args = node.ToArgs();
  args.inputs.assign(inputs.begin(), inputs.end());
  return Node::Create(std::move(args));
}

absl::StatusOr<NodePtr> ReshapeRows(const Output& run, TensorShape row) {
  row.InsertDim(0, -1);
  return Node::Create("Reshape",
                      {run, Node::Constant(Tensor::Vector(row.dims()))});
}

// Broadcasting lines shapes up from the right, so a run's rows need the rank of
// the result to keep their first dimension apart.
absl::StatusOr<NodePtr> Elementwise(const Node& node, Runs runs) {
  TensorShape result;
  for (const Output& input : node.inputs()) {
    HR_ASSIGN_OR_RETURN(result, BroadcastShapes(result, input.shape()));
  }
  std::vector<Output> inputs(runs.begin(), runs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    TensorShape row = node.input(i).shape();
    if (IsConstant(node.input(i)) || row.rank() == result.rank()) continue;
    while (row.rank() < result.rank()) row.InsertDim(0, 1);
    HR_ASSIGN_OR_RETURN(NodePtr aligned, ReshapeRows(runs[i], std::move(row)));
    inputs[i] = {std::move(aligned)};
  }
  return WithInputs(node, inputs);
}

// For an op that treats each number of its first input alike.
absl::StatusOr<NodePtr> OverFirstInput(const Node& node, Runs runs) {
  for (const Output& input : node.inputs().subspan(1)) {
    if (!IsConstant(input) || !input.shape().is_scalar()) {
      return Unimplemented("has an argument that is no constant scalar");
    }
  }
  return WithInputs(node, runs);
}

// For an op that only gives its first input a shape. Inference has checked it.
absl::StatusOr<NodePtr> Relabel(const Node& node, Runs runs) {
  const TensorShape& shape = node.output(0).spec.shape;
  if (!std::ranges::all_of(node.inputs().subspan(1), IsConstant) ||
      shape.num_elements() != node.input(0).shape().num_elements()) {
    return Unimplemented("has a shape that may differ between elements");
  }
  return ReshapeRows(runs[0], shape);
}

absl::StatusOr<NodePtr> Pack(const Node& node, Runs runs) {
  if (std::ranges::any_of(node.inputs(), IsConstant)) {
    return Unimplemented("stacks a constant");
  }
  const int64_t axis = node.attr("axis").i();
  return Node::Create("Pack", {runs.begin(), runs.end()},
                      {{"axis", axis < 0 ? axis : axis + 1}});
}

// The message needs no data, since a run that fails is done again row by row.
absl::StatusOr<NodePtr> Assert(const Node& node, Runs runs) {
  if (IsConstant(node.input(0)) || !node.input(0).shape().is_scalar()) {
    return Unimplemented("has a condition that is no computed scalar");
  }
  HR_ASSIGN_OR_RETURN(
      const NodePtr all,
      Node::Create("All", {runs[0], Node::Constant(Tensor::Scalar(0))}));
  return Node::Create("Assert", {Output{all}, Output{all}});
}

constexpr std::pair<std::string_view, BatchingRule> kRules[] = {
    {"Assert", Assert},
    {"CheckNumerics", OverFirstInput},
    {"ClipByValue", OverFirstInput},
    {"EnsureShape", Relabel},
    {"ExpandDims", Relabel},
    {"Pack", Pack},
    {"Reshape", Relabel},
    {"Squeeze", Relabel},
};

}  // namespace

BatchingRule FindBatchingRule(const OpDef& op) {
  if (op.Is(kSideEffect | kExternal | kRandom | kBlocking)) return nullptr;
  if (op.Is(kElementwise)) return Elementwise;
  for (const auto& [name, rule] : kRules) {
    if (name == op.name) return rule;
  }
  return nullptr;
}

}  // namespace headrace::grappler
