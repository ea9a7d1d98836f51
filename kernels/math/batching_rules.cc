#include "headrace/kernels/math/batching_rules.h"

namespace headrace::batching {

RunOutputs Clip(const Node& node, RunInputs in, RunBuilder& builder) {
  if (!node.input(1).shape().is_scalar() ||
      !node.input(2).shape().is_scalar()) {
    return {};
  }
  return EachEntry<0>(node, in, builder);
}

// The order in which a kernel combines numbers may depend on the shape, and
// only exact types are indifferent to it.
RunOutputs Reduce(const Node& node, RunInputs in, RunBuilder& builder) {
  const DataType dtype = node.input(0).dtype();
  if (!IsIn(dtype, kIntegerTypes) && dtype != DataType::kBool) return {};
  return AlongAxes<0, 1>(node, in, builder);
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

}  // namespace headrace::batching
