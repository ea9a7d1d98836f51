#include "headrace/kernels/array/batching_rules.h"

#include "headrace/framework/tensor_util.h"

namespace headrace::batching {

RunOutputs Concat(const Node& node, RunInputs in, RunBuilder& builder) {
  std::vector<Output> inputs;
  for (const RunValue& part : in.first(in.size() - 1)) {
    inputs.push_back(builder.Stack(part));
  }
  inputs.push_back(ShiftedAxes(node.inputs().back(), builder));
  return OutputsOfRun(builder.KeepLike(node, std::move(inputs)));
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

// Shape and Size, of a ragged vector.
RunOutputs Measure(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!in[0].is_ragged() || node.input(0).shape().rank() != 1) return {};
  const TensorSpec& spec = node.output(0).spec;
  return {RunValue::Stacked(
      builder.Reshape(builder.Lengths(in[0].splits, spec.dtype), spec.shape))};
}

RunOutputs OneHot(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!OnlyOneVaries(in, 0) || !in[0].is_stacked()) return {};
  return OutputsOfRun(builder.KeepLike(
      node, ValuesOf(in), {{"axis", Shifted(node.attr("axis").i())}}));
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

RunOutputs Transpose(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!HasConstantArguments(node, in)) return {};
  const Output order = ShiftedAxes(node.input(1), builder);
  if (!builder.status().ok()) return {};
  return OutputsOfRun(
      builder.KeepLike(node, {in[0].values, Prepend(0, order, builder)}));
}

}  // namespace headrace::batching
