#include "headrace/kernels/sparse/batching_rules.h"

#include "headrace/kernels/parsing/batching_rules.h"

namespace headrace::batching {

// A sparse feature of a single record has no gaps, so its dense form is its
// values.
RunOutputs SparseToDense(const Node& node, RunInputs in,
                         RunBuilder& /*builder*/) {
  const NodePtr& parser = node.input(0).node;
  if (parser->op().batching_rule != ParseExample ||
      !parser->input(0).shape().is_scalar() ||
      !node.input(3).shape().is_scalar()) {
    return {};
  }
  const ArgRange indices = parser->output_range("sparse_indices");
  const int feature = node.input(0).index - indices.begin;
  const auto part = [&](std::string_view name) {
    return Output{parser, parser->output_range(name).begin + feature};
  };
  if (feature >= indices.size || node.input(1) != part("sparse_shapes") ||
      node.input(2) != part("sparse_values")) {
    return {};
  }
  return {in[2]};
}

}  // namespace headrace::batching
