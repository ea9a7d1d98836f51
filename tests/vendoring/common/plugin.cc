// An op and a pass of another project, written with public headers alone.

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/grappler/optimizers/data/pass.h"

namespace {

namespace grappler = headrace::grappler;
using headrace::Output;

absl::Status Complement(headrace::KernelContext& ctx) {
  const auto in = ctx.input(0).flat<int64_t>();
  HR_ASSIGN_OR_RETURN(const auto out,
                      ctx.Allocate<int64_t>(0, ctx.input(0).shape()));
  for (size_t i = 0; i < in.size(); ++i) out[i] = ~in[i];
  return absl::OkStatus();
}

HR_REGISTER_OP("AcmeComplement(x: int64) -> (y: int64)")
    .Traits(headrace::kInfallible)
    .Shape(headrace::UnchangedShape)
    .Batching(headrace::batching::EachEntry<0>)
    .Compute(Complement);

// The complement of a complement is the number itself.
absl::StatusOr<Output> Cancel(const headrace::NodePtr& node,
                              grappler::Rewriter&) {
  if (!grappler::IsOp(*node, "AcmeComplement")) return Output();
  const headrace::Node& inner = *node->input(0).node;
  return grappler::IsOp(inner, "AcmeComplement") ? inner.input(0) : Output();
}

HR_REGISTER_PASS({.name = "acme_cancellation",
                  .run = grappler::EachNode<Cancel>,
                  .traits = grappler::kKeepsOutput | grappler::kOnByDefault,
                  .after = "noop_elimination"});

}  // namespace
