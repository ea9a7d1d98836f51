// How a part of a padded, joined, cast or relabelled tensor follows from parts
// of its inputs.

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "headrace/framework/compiler/deferral.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/array/parts.h"

namespace headrace {
namespace {

using Role = DeferralRule::Role;

// Runs the op itself on other inputs.
absl::Status RunOn(KernelContext& ctx, absl::Span<const Tensor> inputs) {
  HR_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                      RunKernel(ctx.node(), inputs, ctx.call()));
  ctx.set_output(0, std::move(outputs[0]));
  return absl::OkStatus();
}

// Narrows `box`, along `axis`, to the `size` elements from `first` on, and
// counts from there. Returns how many of its own came before those.
int64_t Clip(Box& box, int axis, int64_t first, int64_t size) {
  const int64_t begin = box.begin[axis] - first, length = box.shape.dim(axis);
  box.begin[axis] = std::clamp<int64_t>(begin, 0, size);
  box.shape.set_dim(
      axis, std::clamp<int64_t>(begin + length, 0, size) - box.begin[axis]);
  return std::clamp<int64_t>(-begin, 0, length);
}

absl::Status EachElement(KernelContext& ctx, const Box& box) {
  HR_ASSIGN_OR_RETURN(const Tensor part, PartOf(ctx.input(0), box, ctx.call()));
  return RunOn(ctx, {part});
}

// The op adds or removes only axes of size 1.
absl::Status Relabelled(KernelContext& ctx, const Box& box) {
  HR_ASSIGN_OR_RETURN(const KernelContext::Shapes shapes, ctx.InferShapes());
  Box inner = Box::Whole(ctx.input(0).shape());
  for (int axis = 0, own = 0; axis < inner.shape.rank(); ++axis) {
    if (inner.shape.dim(axis) == 1) continue;
    while (shapes[0].dim(own) == 1) ++own;
    inner.begin[axis] = box.begin[own];
    inner.shape.set_dim(axis, box.shape.dim(own++));
  }
  HR_ASSIGN_OR_RETURN(const Tensor part,
                      PartOf(ctx.input(0), inner, ctx.call()));
  ctx.set_output(0, part.Reshaped(box.shape));
  return absl::OkStatus();
}

absl::Status Padded(KernelContext& ctx, const Box& box) {
  const Tensor& paddings = ctx.input(1);
  Box inner = box;
  std::vector<int64_t> left;
  for (int axis = 0; axis < box.shape.rank(); ++axis) {
    const int64_t before =
        Clip(inner, axis, IndexAt(paddings, 2 * axis), ctx.input(0).dim(axis));
    left.insert(left.end(),
                {before, box.shape.dim(axis) - before - inner.shape.dim(axis)});
  }
  std::vector<Tensor> inputs(2);
  HR_ASSIGN_OR_RETURN(inputs[0], PartOf(ctx.input(0), inner, ctx.call()));
  HR_ASSIGN_OR_RETURN(inputs[1],
                      IndexTensor(paddings.dtype(), paddings.shape(), left));
  if (ctx.num_inputs() > 2) inputs.push_back(ctx.input(2));
  return RunOn(ctx, inputs);
}

absl::Status Joined(KernelContext& ctx, const Box& box) {
  const Tensor& given_axis = *ctx.inputs().back();
  const int rank = box.shape.rank();
  const int axis = static_cast<int>((IndexAt(given_axis, 0) + rank) % rank);
  std::vector<Tensor> inputs;
  int64_t first = 0;
  for (const Tensor* input : ctx.inputs().first(ctx.num_inputs() - 1)) {
    Box inner = box;
    Clip(inner, axis, first, input->dim(axis));
    first += input->dim(axis);
    HR_ASSIGN_OR_RETURN(inputs.emplace_back(),
                        PartOf(*input, inner, ctx.call()));
  }
  inputs.push_back(given_axis);
  return RunOn(ctx, inputs);
}

[[maybe_unused]] const bool kAreRegistered = [] {
  const std::pair<std::string_view, DeferralRule> rules[] = {
      {"Shape", {Role::kMeasures}},
      {"Cast", {Role::kPassesOn, 1, EachElement}},
      {"Identity", {Role::kPassesOn, 1, Relabelled}},
      {"Squeeze", {Role::kPassesOn, 1, Relabelled}},
      {"ExpandDims", {Role::kPassesOn, 1, Relabelled}},
      {"Pad", {Role::kPassesOn, 1, Padded}},
      {"PadV2", {Role::kPassesOn, 1, Padded}}};
  for (const auto& [op, rule] : rules) {
    RegisterDeferral(op, [rule](const Node&) { return rule; });
  }
  return RegisterDeferral("ConcatV2", [](const Node& node) {
    return DeferralRule{Role::kPassesOn,
                        static_cast<int>(node.inputs().size()) - 1, Joined};
  });
}();

}  // namespace

}  // namespace headrace
