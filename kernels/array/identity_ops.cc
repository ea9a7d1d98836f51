// Ops that pass their input on.

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"

namespace headrace {
namespace {

HR_REGISTER_OP("Identity(input: T) -> (output: T)")
    .Traits(kElementwise | kKeepsElements | kInfallible)
    .Shape([](InferenceContext& c) {
      c.set_output_info(0, c.node().input(0).info());
      return absl::OkStatus();
    })
    .Compute([](KernelContext& ctx) {
      ctx.set_output(0, ctx.input(0));
      return absl::OkStatus();
    });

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
