// A variant that holds either an element or nothing.

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/storable_value.h"
#include "headrace/kernels/data/element_specs.h"

namespace headrace {
namespace {

struct OptionalValue final : StorableValue {
  std::string_view type_name() const override { return "optional"; }

  // None without a value, and otherwise the components and a last `true`.
  std::vector<Tensor> Parts() const override {
    if (!components) return {};
    std::vector<Tensor> parts = *components;
    parts.push_back(Tensor::Scalar(true));
    return parts;
  }

  static absl::StatusOr<Variant> FromParts(std::vector<Tensor> parts) {
    auto optional = std::make_shared<OptionalValue>();
    if (!parts.empty()) {
      parts.pop_back();
      optional->components = std::move(parts);
    }
    return optional;
  }

  std::optional<std::vector<Tensor>> components;
};

const bool kLoadable =
    StorableValue::Register("optional", OptionalValue::FromParts);

absl::StatusOr<const OptionalValue*> OptionalInput(const KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const Variant value, ctx.ScalarInput<Variant>(0));
  const auto* optional = dynamic_cast<const OptionalValue*>(value.get());
  if (optional != nullptr) return optional;
  return InvalidArgument("expected an optional, got ",
                         value ? value->type_name() : "an empty variant");
}

HR_REGISTER_OP(
    "OptionalFromValue(components: [Toutput_types]) -> (optional: variant)")
    .Traits(kInfallible)
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      auto optional = std::make_shared<OptionalValue>();
      std::vector<Tensor>& components = optional->components.emplace();
      for (const Tensor* input : ctx.inputs()) components.push_back(*input);
      ctx.output(0).SetScalar<Variant>(std::move(optional));
      return absl::OkStatus();
    });

HR_REGISTER_OP("OptionalNone() -> (optional: variant)")
    .Traits(kInfallible)
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      ctx.output(0).SetScalar<Variant>(std::make_shared<OptionalValue>());
      return absl::OkStatus();
    });

HR_REGISTER_OP("OptionalHasValue(optional: variant) -> (has_value: bool)")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      HR_ASSIGN_OR_RETURN(const OptionalValue* optional, OptionalInput(ctx));
      ctx.output(0).SetScalar(optional->components.has_value());
      return absl::OkStatus();
    });

HR_REGISTER_OP(
    "OptionalGetValue(optional: variant) -> (components: [output_types])")
    .Attr("output_shapes: list(shape)?")
    .Shape(DeclaredOutputs)
    .Compute([](KernelContext& ctx) {
      HR_ASSIGN_OR_RETURN(const OptionalValue* optional, OptionalInput(ctx));
      if (!optional->components) {
        return InvalidArgument("the optional has no value");
      }
      return SetCheckedOutputs(ctx, *optional->components);
    });

}  // namespace
}  // namespace headrace
