#include "headrace/kernels/strings/tokens.h"

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {
namespace {

using batching::RunBuilder;
using batching::RunInputs;
using batching::RunOutputs;
using batching::RunValue;

absl::Status TokensShape(InferenceContext& c) {
  for (int i = 0; i + 1 < c.num_outputs(); ++i) c.set_output(i, {kUnknownDim});
  c.set_output(c.num_outputs() - 1, c.input(0));
  return absl::OkStatus();
}

// An element's tokens are those of its strings, which lie side by side.
RunOutputs TokensOfRun(const Node& node, RunInputs in, RunBuilder& builder) {
  const TensorShape& strings = node.input(0).shape();
  if (!batching::OnlyOneVaries(in, 0) ||
      (in[0].is_ragged() && strings.rank() != 1)) {
    return {};
  }
  const NodePtr run = builder.KeepLike(node, batching::ValuesOf(in));
  if (run == nullptr) return {};
  const Output counts = {run, run->num_outputs() - 1};
  const Output axis = Node::Constant(Tensor::Scalar(0));
  Output splits = builder.Op(
      "ConcatV2",
      {builder.Ints(DataType::kInt64, {1}, {0}),
       builder.Op("Cumsum", {builder.Reshape(counts, {}), axis}), axis});
  if (!strings.is_scalar()) {
    const Output firsts = in[0].is_ragged()
                              ? in[0].splits
                              : builder.EvenSplits(strings.num_elements());
    splits = builder.Op("GatherV2", {splits, firsts, axis});
  }
  if (!builder.status().ok()) return {};
  RunOutputs outputs = batching::OutputsOfRun(run, splits);
  outputs.back() = RunValue{in[0].form, counts, in[0].splits};
  return outputs;
}

}  // namespace

void MakesTokens(OpBuilder& op) { op.Shape(TokensShape).Batching(TokensOfRun); }

absl::Status Tokens::MoveToOutputs(KernelContext& ctx) {
  const TensorShape shape = {std::ssize(tokens_)};
  HR_ASSIGN_OR_RETURN(const auto texts, ctx.Allocate<String>(0, shape));
  HR_ASSIGN_OR_RETURN(const auto starts, ctx.Allocate<int64_t>(1, shape));
  HR_ASSIGN_OR_RETURN(const auto ends, ctx.Allocate<int64_t>(2, shape));
  for (size_t i = 0; i < tokens_.size(); ++i) {
    texts[i] = std::move(tokens_[i].text);
    starts[i] = static_cast<int64_t>(tokens_[i].start);
    ends[i] = static_cast<int64_t>(tokens_[i].end);
  }
  return absl::OkStatus();
}

}  // namespace headrace
