#include "headrace/framework/batching/rules.h"

#include <algorithm>

#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::batching {
namespace {

// The values of all elements lie end to end, so the op applies to them as they
// are if the elements' lengths agree.
RunOutputs RaggedElementwise(const Node& node, RunInputs in, int rank,
                             RunBuilder& builder) {
  const Output& splits = std::ranges::find_if(in, &RunValue::is_ragged)->splits;
  std::vector<Output> inputs = ValuesOf(in);
  for (size_t i = 0; i < in.size(); ++i) {
    const int own_rank = node.input(i).shape().rank();
    if (in[i].is_ragged() != (own_rank == rank)) return {};
    if (in[i].is_ragged() && in[i].splits != splits) {
      builder.Keep("_RaggedSameSplits", {splits, in[i].splits});
    } else if (in[i].is_stacked()) {
      if (own_rank != rank - 1) return {};
      inputs[i] = builder.Op(
          "GatherV2", {inputs[i], builder.Op("_RaggedSplitsToRowIds", {splits}),
                       Node::Constant(Tensor::Scalar(0))});
    }
  }
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs)), splits);
}

}  // namespace

std::vector<Output> ValuesOf(RunInputs in) {
  std::vector<Output> values;
  for (const RunValue& input : in) values.push_back(input.values);
  return values;
}

RunOutputs OutputsOfRun(const NodePtr& run, const Output& splits) {
  RunOutputs outputs;
  if (run == nullptr) return outputs;
  for (Output& values : OutputsOf(run)) {
    outputs.push_back(splits.node == nullptr
                          ? RunValue::Stacked(std::move(values))
                          : RunValue::Ragged(std::move(values), splits));
  }
  return outputs;
}

bool OnlyOneVaries(RunInputs in, size_t index) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (i != index && !in[i].is_uniform()) return false;
  }
  return true;
}

bool HasConstantArguments(const Node& node, RunInputs in, size_t index) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (i != index && node.input(i).constant() == nullptr) return false;
  }
  return in[index].is_stacked();
}

Output ShiftedAxes(const Output& input, RunBuilder& builder) {
  const Tensor* axes = input.constant();
  if (axes == nullptr) {
    builder.Decline("has an axis that is no constant");
    return {};
  }
  TensorShape::Dims shifted = IndexVector(*axes);
  for (int64_t& axis : shifted) axis = Shifted(axis);
  return builder.Ints(axes->dtype(), axes->shape(), shifted);
}

Output Prepend(int64_t entry, const Output& input, RunBuilder& builder) {
  const Tensor* entries = input.constant();
  if (entries == nullptr || entries->rank() == 0) {
    builder.Decline("has an argument that is no constant list");
    return {};
  }
  TensorShape::Dims values = IndexVector(*entries);
  TensorShape shape = entries->shape();
  values.insert(values.begin(), shape.Subshape(1).num_elements(), entry);
  shape.set_dim(0, shape.dim(0) + 1);
  return builder.Ints(entries->dtype(), std::move(shape), values);
}

RunValue OwnSplits(const TensorSpec& spec, const Output& splits,
                   RunBuilder& builder) {
  const Output lengths = builder.Lengths(splits, spec.dtype);
  const Output pairs = builder.Op(
      "Pack", {builder.Op("ZerosLike", {lengths}), lengths}, {{"axis", 1}});
  if (spec.shape.is_fully_defined()) return RunValue::Stacked(pairs);
  return RunValue::Ragged(builder.Reshape(pairs, {}), builder.EvenSplits(2));
}

// Broadcasting lines shapes up from the right, so a run's rows need the rank of
// the result to keep their first dimension apart.
RunOutputs Elementwise(const Node& node, RunInputs in, RunBuilder& builder) {
  TensorShape result;
  for (const Output& input : node.inputs()) {
    absl::StatusOr<TensorShape> joint = BroadcastShapes(result, input.shape());
    if (!joint.ok() || !joint->has_rank()) return {};
    result = *std::move(joint);
  }
  if (std::ranges::any_of(in, &RunValue::is_ragged)) {
    return RaggedElementwise(node, in, result.rank(), builder);
  }
  std::vector<Output> inputs = ValuesOf(in);
  for (size_t i = 0; i < inputs.size(); ++i) {
    TensorShape row = node.input(i).shape();
    if (in[i].is_uniform() || row.rank() == result.rank()) continue;
    while (row.rank() < result.rank()) row.InsertDim(0, 1);
    inputs[i] = builder.Reshape(inputs[i], std::move(row));
  }
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs)));
}

// Inference has checked whatever does not depend on an element's length.
RunOutputs Relabel(const Node& node, RunInputs in, RunBuilder& builder) {
  const TensorShape& from = node.input(0).shape();
  const TensorShape& to = node.output(0).spec.shape;
  for (const Output& argument : node.inputs().subspan(1)) {
    if (argument.constant() == nullptr) return {};
  }
  if (in[0].is_ragged()) {
    if (from == to) return {in[0]};
    if (from.rank() != 1 || to.num_elements() <= 0) return {};
    builder.Keep("_RaggedSameSplits",
                 {in[0].splits, builder.EvenSplits(to.num_elements())});
  } else if (from.num_elements() != to.num_elements()) {
    return {};
  }
  return {RunValue::Stacked(builder.Reshape(in[0].values, to))};
}

RunOutputs AllStacked(const Node& node, RunInputs in, RunBuilder& builder) {
  std::vector<Output> inputs;
  for (const RunValue& input : in) inputs.push_back(builder.Stack(input));
  AttrMap changes;
  if (const AttrValue* axis = node.attrs().Find("axis")) {
    changes.Set("axis", Shifted(axis->i()));
  }
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs), changes));
}

}  // namespace headrace::batching
