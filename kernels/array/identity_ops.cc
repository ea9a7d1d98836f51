// Ops that pass their input on.

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {
namespace {

absl::Status PassOn(KernelContext& ctx) {
  ctx.set_output(0, ctx.input(0));
  return absl::OkStatus();
}

absl::Status IdentityShape(InferenceContext& c) {
  c.set_output_info(0, c.node().input(0).info());
  return absl::OkStatus();
}

void IdentityOp(OpBuilder& op) {
  op.Traits(kElementwise | kKeepsElements | kInfallible)
      .Shape(IdentityShape)
      .Compute(PassOn);
}

HR_REGISTER_OP("Identity(input: T) -> (output: T)").With(IdentityOp);
HR_REGISTER_OP("StopGradient(input: T) -> (output: T)").With(IdentityOp);

// Forgets what `shape` does not say. Nothing can be fed here, so the default is
// always the value.
HR_REGISTER_OP("PlaceholderWithDefault(input: dtype) -> (output: dtype)")
    .Attr("shape: shape")
    .Traits(kKeepsElements | kInfallible)
    .Shape([](InferenceContext& c) {
      const TensorShape& wanted = c.attr("shape").shape();
      c.set_output(0, c.input(0).Relax(wanted));
      return c.input(0).Merge(wanted).status();
    })
    .Compute(PassOn);

absl::Status EnsureShapeShape(InferenceContext& c) {
  const TensorShape& wanted = c.attr("shape").shape();
  absl::StatusOr<TensorShape> merged = c.input(0).Merge(wanted);
  if (!merged.ok()) {
    return InvalidArgument("the tensor has shape ", c.input(0), ", not ",
                           wanted);
  }
  c.set_output_spec(0, {c.input_dtype(0), *merged, c.input_spec(0).element});
  if (auto ints = c.input_ints(0)) c.set_output_ints(0, *std::move(ints));
  return absl::OkStatus();
}

HR_REGISTER_OP("EnsureShape(input: T) -> (output: T)")
    .Attr("shape: shape")
    .Traits(kKeepsElements)
    .Shape(EnsureShapeShape)
    .Batching(batching::Relabel)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [wanted = node.attr("shape").shape()](KernelContext& ctx) {
        if (!ctx.input(0).shape().IsCompatibleWith(wanted)) {
          return ctx.InferShapes().status();
        }
        ctx.set_output(0, ctx.input(0));
        return absl::OkStatus();
      };
    });

}  // namespace
}  // namespace headrace
