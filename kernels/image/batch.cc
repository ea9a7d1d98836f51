#include "headrace/kernels/image/batch.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

namespace headrace::image {

absl::StatusOr<TensorShape> WithImageSize(const InferenceContext& c,
                                          int size_index) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRank(0, 4));
  if (!c.input(size_index).IsCompatibleWith({2})) {
    return InvalidArgument(
        "the size must be a height and a width, but has shape ",
        c.input(size_index));
  }
  const std::optional<PartialInts> size = c.input_ints(size_index);
  for (int axis : {0, 1}) {
    const std::optional<int64_t> value = size ? (*size)[axis] : std::nullopt;
    if (value && *value <= 0) {
      return InvalidArgument("the new ", axis == 0 ? "height" : "width",
                             " must be positive, not ", *value);
    }
    shape.set_dim(1 + axis, value.value_or(kUnknownDim));
  }
  return shape;
}

absl::StatusOr<Tensor*> AllocateResampled(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
  const BatchSize in(ctx.input(0));
  if (in.height == 0 || in.width == 0 || in.channels == 0) {
    return InvalidArgument("cannot resample empty images of shape ",
                           ctx.input(0).shape());
  }
  constexpr int64_t kMax = std::numeric_limits<int32_t>::max();
  if (in.height > kMax ||
      std::max(in.width, shapes[0].dim(2)) > kMax / in.channels) {
    return InvalidArgument("cannot resample from ", ctx.input(0).shape(),
                           " to ", shapes[0],
                           ": a side has 2^31 samples or more");
  }
  return ctx.Allocate(0, std::move(shapes[0]));
}

}  // namespace headrace::image
