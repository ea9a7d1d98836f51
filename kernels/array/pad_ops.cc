// Padding, with a constant or with a mirror image.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/array/shape_util.h"
#include "headrace/kernels/array/strided_copy.h"

namespace headrace {
namespace {

// The amounts before and after `axis`, if both are known. In [[0, n], [0, 0]],
// where only n is a tensor, those of the second axis are.
std::optional<std::pair<int64_t, int64_t>> PaddingOf(const InferenceContext& c,
                                                     int axis) {
  const Tensor* values = c.input_constant(1);
  int first = 2 * axis;
  if (values == nullptr) {
    const Node& source = *c.node().input(1).node;
    if (source.op().name != "Pack" || source.attr("axis").i() != 0) {
      return std::nullopt;
    }
    values = source.input(axis).constant();
    first = 0;
  }
  if (values == nullptr) return std::nullopt;
  return std::pair(IndexAt(*values, first), IndexAt(*values, first + 1));
}

absl::Status PadShape(InferenceContext& c) {
  const TensorShape& input = c.input(0);
  const TensorShape& paddings = c.input(1);
  if (!paddings.IsCompatibleWith({input.rank(), 2}) ||
      paddings.dim(0) > kMaxRank) {
    return InvalidArgument(
        "the paddings must have a pair for each dimension of shape ", input,
        ", but have shape ", paddings);
  }
  if (c.num_inputs() > 2) HR_RETURN_IF_ERROR(c.WithRank(2, 0).status());
  TensorShape shape =
      TensorShape::UnknownOfRank(std::max<int>(input.rank(), paddings.dim(0)));
  for (int axis = 0; axis < paddings.dim(0); ++axis) {
    const auto padding = PaddingOf(c, axis);
    if (!padding) continue;
    const auto [before, after] = *padding;
    if (before < 0 || after < 0) {
      return InvalidArgument("paddings must not be negative, got [", before,
                             ",", after, "] for axis ", axis);
    }
    shape.set_dim(axis, AddDims(input.dim(axis), AddDims(before, after)));
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// A block of the output on one side of the input, along `axis`. It is as wide
// as the input in earlier axes and as the output in later ones.
struct Border {
  int axis;
  bool is_before;
  int64_t offset;
  CopyAxes axes;  // With the output's strides on both sides.
};

// Copies the input into place. Returns its offset there, and leaves its axes in
// `axes`.
int64_t PlaceInput(const Tensor& input, const Tensor& paddings, Tensor& output,
                   CopyAxes& axes) {
  axes.resize(input.rank());
  int64_t offset = 0, from_stride = 1, to_stride = 1;
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    axes[axis] = {input.dim(axis), from_stride, to_stride};
    offset += IndexAt(paddings, 2 * axis) * to_stride;
    from_stride *= input.dim(axis);
    to_stride *= output.dim(axis);
  }
  CopyStrided(input, 0, output, offset, axes);
  return offset;
}

// Copies the input into place, and visits the borders from the last axis to the
// first, so that each lies beside elements that have been written.
void PadWith(const Tensor& input, const Tensor& paddings, Tensor& output,
             absl::FunctionRef<void(Border)> fill) {
  if (output.size() == 0) return;
  const TensorShape::Dims strides = StridesOf(output.shape());
  CopyAxes axes;
  int64_t offset = PlaceInput(input, paddings, output, axes);
  for (CopyAxis& axis : axes) axis.from_stride = axis.to_stride;
  for (int axis = input.rank() - 1; axis >= 0; --axis) {
    if ((axes[axis].size = IndexAt(paddings, 2 * axis + 1)) > 0) {
      fill({axis, false, offset + input.dim(axis) * strides[axis], axes});
    }
    if ((axes[axis].size = IndexAt(paddings, 2 * axis)) > 0) {
      offset -= axes[axis].size * strides[axis];
      fill({axis, true, offset, axes});
    }
    axes[axis].size = output.dim(axis);
  }
}

// An output that stays in the first-level cache is sooner filled whole, and
// then partly overwritten, than border by border.
constexpr size_t kMaxPrefilledBytes = size_t{32} << 10;

absl::Status PadWithValue(KernelContext& ctx, const Tensor& value) {
  HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
  if (shapes[0] == ctx.input(0).shape()) {
    ctx.set_output(0, ctx.input(0));
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.Allocate(0, std::move(shapes[0])));
  if (output->size() > 0 && output->byte_size() <= kMaxPrefilledBytes &&
      IsIn(value.dtype(), kPlainTypes)) {
    FillElements(value, *output, 0, output->size());
    CopyAxes axes;
    PlaceInput(ctx.input(0), ctx.input(1), *output, axes);
    return absl::OkStatus();
  }
  PadWith(ctx.input(0), ctx.input(1), *output, [&](Border border) {
    for (CopyAxis& axis : border.axes) axis.from_stride = 0;
    CopyStrided(value, 0, *output, border.offset, border.axes);
  });
  return absl::OkStatus();
}

HR_REGISTER_OP("Pad(input: T, paddings: Tpaddings) -> (output: T)")
    .Attr("Tpaddings: index = int32")
    .Shape(PadShape)
    .Batching(batching::PerDimension<0>)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      HR_ASSIGN_OR_RETURN(Tensor zero, Zeros(node.input(0).dtype(), {}));
      return [zero](KernelContext& ctx) { return PadWithValue(ctx, zero); };
    });

HR_REGISTER_OP(
    "PadV2(input: T, paddings: Tpaddings, constant_values: T) -> (output: T)")
    .Attr("Tpaddings: index = int32")
    .Shape(PadShape)
    .Batching(batching::PerDimension<0>)
    .Compute([](KernelContext& ctx) {
      return PadWithValue(ctx, ctx.input(2));
    });

absl::Status MirrorPad(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  const Tensor& input = ctx.input(0);
  const std::string& mode = ctx.attr("mode").s();
  const int skipped = mode == "REFLECT";  // It does not repeat the edge.
  for (int i = 0; i < 2 * input.rank(); ++i) {
    const int64_t padding = IndexAt(ctx.input(1), i);
    if (padding > 0 && padding > input.dim(i / 2) - skipped) {
      return InvalidArgument("in mode ", mode, ", axis ", i / 2, " of shape ",
                             input.shape(), " cannot be padded by ", padding);
    }
  }
  PadWith(input, ctx.input(1), *output, [&](Border border) {
    CopyAxis& along = border.axes[border.axis];
    const int64_t distance =
        border.is_before ? 2 * along.size - 1 + skipped : -1 - skipped;
    along.from_stride = -along.to_stride;
    CopyStrided(*output, border.offset + distance * along.to_stride, *output,
                border.offset, border.axes);
  });
  return absl::OkStatus();
}

HR_REGISTER_OP("MirrorPad(input: T, paddings: Tpaddings) -> (output: T)")
    .Attr("Tpaddings: index = int32")
    .Attr("mode: {'REFLECT', 'SYMMETRIC'}")
    .Shape(PadShape)
    .Compute(MirrorPad);

}  // namespace
}  // namespace headrace
