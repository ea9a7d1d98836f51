#include "headrace/kernels/array/shape_util.h"

#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"

namespace headrace {

std::optional<MaybeInts> IntsOf(const InferenceContext& c, int index) {
  if (const Tensor* value = c.input_constant(index)) {
    MaybeInts ints(value->size());
    for (int64_t i = 0; i < value->size(); ++i) ints[i] = IndexAt(*value, i);
    return ints;
  }
  const std::optional<PartialInts> ints = c.input_ints(index);
  if (!ints) return std::nullopt;
  return MaybeInts(ints->begin(), ints->end());
}

absl::StatusOr<TensorShape> ShapeFromSizes(const InferenceContext& c,
                                           int index) {
  HR_RETURN_IF_ERROR(c.WithRankAtMost(index, 1).status());
  const std::optional<MaybeInts> sizes = IntsOf(c, index);
  if (!sizes) return TensorShape::Unknown();
  TensorShape shape;
  for (const std::optional<int64_t>& size : *sizes) {
    if (size.value_or(0) < 0) {
      return InvalidArgument("a size must not be negative, got ", *size);
    }
    shape.AddDim(size.value_or(kUnknownDim));
  }
  return shape;
}

const PartialInts* PartlyKnownInts(const InferenceContext& c, int index) {
  if (c.input_constant(index) != nullptr) return nullptr;
  const std::optional<PartialInts>& ints = c.node().input(index).info().ints;
  return ints ? &*ints : nullptr;
}

void SetOutputFrom(InferenceContext& c, int output, int source,
                   TensorShape shape) {
  const TensorSpec& spec = c.input_spec(source);
  c.set_output_spec(output, {spec.dtype, std::move(shape), spec.element});
}

void SetOutputFromAll(InferenceContext& c, int count, TensorShape shape) {
  if (c.input_spec(0).element == nullptr) {
    return c.set_output(0, std::move(shape));
  }
  TensorSpec common = c.input_spec(0);
  for (int i = 1; i < count; ++i) common = common.Relax(c.input_spec(i));
  common.shape = std::move(shape);
  c.set_output_spec(0, std::move(common));
}

absl::StatusOr<std::optional<int>> AxisInput(const InferenceContext& c,
                                             int index, int rank) {
  if (!c.input(index).is_scalar() && !c.input(index).IsCompatibleWith({1})) {
    return InvalidArgument("the axis must be a scalar, but has shape ",
                           c.input(index));
  }
  const std::optional<int64_t> axis = c.input_int(index);
  if (!axis || rank < 0) return std::nullopt;
  return CanonicalAxis(*axis, rank);
}

}  // namespace headrace
