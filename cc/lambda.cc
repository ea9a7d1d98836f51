#include "headrace/cc/lambda.h"

#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"

namespace headrace::data {
namespace {

struct Code final : VariantValue {
  Code(TensorFunction function, std::string identity)
      : function(std::move(function)), identity(std::move(identity)) {}

  std::string_view type_name() const override { return "C++ lambda"; }
  std::optional<std::string> Identity() const override {
    if (identity.empty()) return std::nullopt;
    return identity;
  }

  // The engine's threads have no handler, so an exception must stop here.
  absl::StatusOr<std::vector<Tensor>> Run(
      absl::Span<const Tensor> arguments) const {
    try {
      return function(arguments);
    } catch (const std::exception& error) {
      return absl::UnknownError(
          absl::StrCat("the lambda threw: ", error.what()));
    }
  }

  const TensorFunction function;
  const std::string identity;
};

absl::Status Call(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const Variant value, ctx.ScalarInput<Variant>(0));
  const auto* code = dynamic_cast<const Code*>(value.get());
  if (code == nullptr) return InvalidArgument("expected a C++ lambda");
  absl::InlinedVector<Tensor, 4> arguments;
  for (const Tensor* input : ctx.inputs().subspan(1))
    arguments.push_back(*input);
  HR_ASSIGN_OR_RETURN(std::vector<Tensor> results, code->Run(arguments));
  if (results.size() != ctx.num_outputs()) {
    return InvalidArgument("the lambda returned ", results.size(),
                           " tensors, not ", ctx.num_outputs());
  }
  for (int i = 0; i < ctx.num_outputs(); ++i) {
    const TensorSpec& spec = ctx.node().output(i).spec;
    if (results[i].dtype() != spec.dtype ||
        !spec.shape.IsCompatibleWith(results[i].shape())) {
      return InvalidArgument("result ", i, " of the lambda is ",
                             TensorSpec::Of(results[i]).ToString(), ", not ",
                             spec.ToString());
    }
    ctx.set_output(i, std::move(results[i]));
  }
  return absl::OkStatus();
}

absl::Status DeclaredShapes(InferenceContext& c) {
  const absl::Span<const AttrValue> shapes = c.attr("shapes").list();
  if (shapes.size() != c.num_outputs())
    return InvalidArgument("needs a shape for each result");
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, shapes[i].shape());
  return absl::OkStatus();
}

void LambdaOp(OpBuilder& op) {
  op.Attr("shapes: list(shape)").Shape(DeclaredShapes).Compute(Call);
}

HR_REGISTER_OP("_Lambda(code: resource, input: [Tin]) -> (output: [Tout])")
    .Traits(kSideEffect)
    .With(LambdaOp);

HR_REGISTER_OP("_PureLambda(code: resource, input: [Tin]) -> (output: [Tout])")
    .With(LambdaOp);

}  // namespace

Values CallLambda(TensorFunction function, const Values& arguments,
                  const ElementSpec& results, LambdaOptions options) {
  Values inputs = {Tensor::Resource(std::make_shared<Code>(
      std::move(function), std::move(options.identity)))};
  inputs.insert(inputs.end(), arguments.begin(), arguments.end());
  std::vector<AttrValue> types, shapes;
  for (const TensorSpec& result : results) {
    types.emplace_back(result.dtype);
    shapes.emplace_back(result.shape);
  }
  const Value call =
      Apply(options.pure ? "_PureLambda" : "_Lambda", inputs,
            {{"Tout", std::move(types)}, {"shapes", std::move(shapes)}});
  Values values;
  while (values.size() < results.size())
    values.push_back(call.output(values.size()));
  return values;
}

}  // namespace headrace::data
