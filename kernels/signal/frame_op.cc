// Cuts one axis into frames, which may overlap.

#include <algorithm>
#include <optional>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::spectral {
namespace {

enum Input { kSignal, kLength, kStep, kPadValue };

absl::Status FrameShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRankAtLeast(kSignal, 1));
  for (const Input scalar : {kLength, kStep, kPadValue}) {
    HR_RETURN_IF_ERROR(c.WithRank(scalar, 0).status());
  }
  const std::optional<int64_t> length = c.input_int(kLength);
  const std::optional<int64_t> step = c.input_int(kStep);
  if (length.value_or(0) < 0) {
    return InvalidArgument("frame_length must not be negative, got ", *length);
  }
  if (step.value_or(1) < 1) {
    return InvalidArgument("frame_step must be positive, got ", *step);
  }
  if (!shape.has_rank()) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(const int axis,
                      CanonicalAxis(c.attr("axis").i(), shape.rank()));
  int64_t frames = kUnknownDim;
  if (shape.dim(axis) != kUnknownDim && length && step) {
    const int64_t last_start =
        shape.dim(axis) - (c.attr("pad_end").b() ? 1 : *length);
    frames = last_start < 0 ? 0 : AddDims(last_start / *step, 1);
  }
  shape.set_dim(axis, length.value_or(kUnknownDim));
  shape.InsertDim(axis, frames);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status Frame(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  if (out->size() == 0) return absl::OkStatus();
  const Tensor& signal = ctx.input(kSignal);
  HR_ASSIGN_OR_RETURN(const int axis,
                      CanonicalAxis(ctx.attr("axis").i(), signal.rank()));
  const int64_t inner = signal.shape().Subshape(axis + 1).num_elements();
  const int64_t signal_size = signal.dim(axis) * inner;
  const int64_t frame_size = out->dim(axis + 1) * inner;
  const int64_t step = IndexAt(ctx.input(kStep), 0);
  int64_t next = 0;
  for (int64_t first = 0; first < signal.size(); first += signal_size) {
    for (int64_t frame = 0; frame < out->dim(axis); ++frame) {
      const int64_t start = frame * step * inner;
      const int64_t present = std::min(frame_size, signal_size - start);
      CopyElements(signal, first + start, *out, next, present);
      if (present < frame_size) {
        FillElements(ctx.input(kPadValue), *out, next + present,
                     frame_size - present);
      }
      next += frame_size;
    }
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "_Frame(signal: T, frame_length: int64, frame_step: int64, pad_value: T) "
    "-> (frames: T)")
    .Attr("T: {plain, string}")
    .Attr("axis: int = -1")
    .Attr("pad_end: bool = false")
    .Shape(FrameShape)
    .Compute(Frame);

}  // namespace
}  // namespace headrace::spectral
