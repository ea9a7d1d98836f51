#include "headrace/kernels/control/batching_rules.h"

namespace headrace::batching {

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

}  // namespace headrace::batching
