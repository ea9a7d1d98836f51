#include "headrace/grappler/batching_rules.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::grappler {
namespace {

std::vector<Output> ValuesOf(RunInputs in) {
  std::vector<Output> values;
  for (const RunValue& input : in) values.push_back(input.values);
  return values;
}

// The outputs of `run`, which are ragged if there are `splits`.
RunOutputs OutputsOfRun(const NodePtr& run, const Output& splits = {}) {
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

// Whether input `index` is stacked, and all others are constants.
bool HasConstantArguments(const Node& node, RunInputs in, size_t index = 0) {
  for (size_t i = 0; i < in.size(); ++i) {
    if (i != index && node.input(i).constant() == nullptr) return false;
  }
  return in[index].is_stacked();
}

// An axis of an element, as one of the run.
int64_t Shifted(int64_t axis) { return axis < 0 ? axis : axis + 1; }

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

// A constant with an entry for each dimension, with one more for the run's.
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

// For an op that treats each entry of one input alike.
template <int kInput>
RunOutputs EachEntry(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!OnlyOneVaries(in, kInput)) return {};
  return OutputsOfRun(builder.KeepLike(node, ValuesOf(in)), in[kInput].splits);
}

RunOutputs Clip(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!node.input(1).shape().is_scalar() ||
      !node.input(2).shape().is_scalar()) {
    return {};
  }
  return EachEntry<0>(node, in, builder);
}

// For an op that only gives its first input a shape. Inference has checked
// whatever does not depend on an element's length.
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

// For an op whose inputs are all data, with perhaps an attribute `axis`.
RunOutputs AllStacked(const Node& node, RunInputs in, RunBuilder& builder) {
  std::vector<Output> inputs;
  for (const RunValue& input : in) inputs.push_back(builder.Stack(input));
  AttrMap changes;
  if (const AttrValue* axis = node.attrs().Find("axis")) {
    changes.Set("axis", Shifted(axis->i()));
  }
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs), changes));
}

RunOutputs Concat(const Node& node, RunInputs in, RunBuilder& builder) {
  std::vector<Output> inputs;
  for (const RunValue& part : in.first(in.size() - 1)) {
    inputs.push_back(builder.Stack(part));
  }
  inputs.push_back(ShiftedAxes(node.inputs().back(), builder));
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs)));
}

// For an op that works on input kData along the axes in input kAxes.
template <int kData, int kAxes>
RunOutputs AlongAxes(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!HasConstantArguments(node, in, kData)) return {};
  std::vector<Output> inputs = ValuesOf(in);
  inputs[kAxes] = ShiftedAxes(node.input(kAxes), builder);
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs)));
}

// The order in which a kernel combines numbers may depend on the shape, and
// only exact types are indifferent to it.
RunOutputs Reduce(const Node& node, RunInputs in, RunBuilder& builder) {
  const DataType dtype = node.input(0).dtype();
  if (!IsIn(dtype, kIntegerTypes) && dtype != DataType::kBool) return {};
  return AlongAxes<0, 1>(node, in, builder);
}

RunOutputs OneHot(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!OnlyOneVaries(in, 0) || !in[0].is_stacked()) return {};
  return OutputsOfRun(builder.KeepLike(
      node, ValuesOf(in), {{"axis", Shifted(node.attr("axis").i())}}));
}

RunOutputs Gather(const Node& node, RunInputs in, RunBuilder& builder) {
  const Tensor* axis = node.input(2).constant();
  if (axis == nullptr || axis->size() != 1 ||
      node.attr("batch_dims").i() != 0) {
    return {};
  }
  if (!in[0].is_uniform()) return AlongAxes<0, 2>(node, in, builder);
  return IndexAt(*axis, 0) == 0 ? EachEntry<1>(node, in, builder)
                                : RunOutputs();
}

// With one list of boundaries, all elements' values can be one row.
RunOutputs Search(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!in[0].is_uniform() || !in[1].is_stacked() ||
      node.input(0).shape().dim(0) != 1) {
    return {};
  }
  const Output values = builder.Op(
      "Reshape", {in[1].values, builder.Ints(DataType::kInt64, {2}, {1, -1})});
  const NodePtr run = builder.KeepLike(node, {in[0].values, values});
  return {RunValue::Stacked(builder.Reshape({run}, node.input(1).shape()))};
}

// For an op whose second input has an entry for each dimension, and which
// leaves a dimension as it is if that entry is kNeutral.
template <int kNeutral>
RunOutputs PerDimension(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!HasConstantArguments(node, in)) return {};
  std::vector<Output> inputs = ValuesOf(in);
  inputs[1] = Prepend(kNeutral, node.input(1), builder);
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs)));
}

RunOutputs Transpose(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!HasConstantArguments(node, in)) return {};
  const Output order = ShiftedAxes(node.input(1), builder);
  if (!builder.status().ok()) return {};
  return OutputsOfRun(
      builder.KeepLike(node, {in[0].values, Prepend(0, order, builder)}));
}

RunOutputs Slice(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!HasConstantArguments(node, in)) return {};
  return OutputsOfRun(
      builder.KeepLike(node, {in[0].values, Prepend(0, node.input(1), builder),
                              Prepend(-1, node.input(2), builder)}));
}

RunOutputs StridedSlice(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!HasConstantArguments(node, in)) return {};
  const auto mask = [&](std::string_view name, int64_t first_bit) {
    return (node.attr(name).i() & 0xffffffff) << 1 | first_bit;
  };
  return OutputsOfRun(builder.KeepLike(
      node,
      {in[0].values, Prepend(0, node.input(1), builder),
       Prepend(0, node.input(2), builder), Prepend(1, node.input(3), builder)},
      {{"begin_mask", mask("begin_mask", 1)},
       {"end_mask", mask("end_mask", 1)},
       {"ellipsis_mask", mask("ellipsis_mask", 0)},
       {"new_axis_mask", mask("new_axis_mask", 0)},
       {"shrink_axis_mask", mask("shrink_axis_mask", 0)}}));
}

// The message needs no data, since a run that fails is done again row by row.
RunOutputs Assert(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!node.input(0).shape().is_scalar()) {
    builder.Decline("has a condition that is no scalar");
  }
  const Output all = builder.Op(
      "All", {builder.Stack(in[0]), Node::Constant(Tensor::Scalar(0))});
  builder.Keep("Assert", {all, all});
  return {};
}

constexpr std::pair<std::string_view, BatchingRule> kRules[] = {
    {"AddN", AllStacked},
    {"All", Reduce},
    {"Any", Reduce},
    {"ArgMax", AlongAxes<0, 1>},
    {"ArgMin", AlongAxes<0, 1>},
    {"Assert", Assert},
    {"Bitcast", AllStacked},
    {"CheckNumerics", EachEntry<0>},
    {"ClipByValue", Clip},
    {"ConcatV2", Concat},
    {"Cumprod", Reduce},
    {"Cumsum", Reduce},
    {"DecodeCSV", EachEntry<0>},
    {"EnsureShape", Relabel},
    {"ExpandDims", Relabel},
    {"GatherV2", Gather},
    {"LookupTableFindV2", EachEntry<1>},
    {"LowerBound", Search},
    {"Max", Reduce},
    {"Mean", Reduce},
    {"Min", Reduce},
    {"OneHot", OneHot},
    {"Pack", AllStacked},
    {"Pad", PerDimension<0>},
    {"PadV2", PerDimension<0>},
    {"Prod", Reduce},
    {"ReduceJoin", AlongAxes<0, 1>},
    {"RegexFullMatch", EachEntry<0>},
    {"RegexReplace", EachEntry<0>},
    {"Reshape", Relabel},
    {"ReverseV2", AlongAxes<0, 1>},
    {"Slice", Slice},
    {"Split", AlongAxes<1, 0>},
    {"SplitV", AlongAxes<0, 2>},
    {"Squeeze", Relabel},
    {"StridedSlice", StridedSlice},
    {"Sum", Reduce},
    {"Tile", PerDimension<1>},
    {"Transpose", Transpose},
    {"Unpack", AllStacked},
    {"UpperBound", Search},
};

}  // namespace

BatchingRule FindBatchingRule(const OpDef& op) {
  if (op.Is(kSideEffect | kExternal | kRandom | kBlocking)) return nullptr;
  if (op.Is(kElementwise)) return Elementwise;
  for (const auto& [name, rule] : kRules) {
    if (name == op.name) return rule;
  }
  return FindRaggedRule(op);
}

}  // namespace headrace::grappler
