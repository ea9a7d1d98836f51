// Ops that reorder or repeat elements by their position alone.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/array/batching_rules.h"
#include "headrace/kernels/array/shape_util.h"
#include "headrace/kernels/array/strided_copy.h"

namespace headrace {
namespace {

// The axes that copy a tensor to another of its shape.
CopyAxes WholeOf(const Tensor& tensor) {
  CopyAxes axes;
  for (int64_t stride : StridesOf(tensor.shape())) {
    axes.push_back({tensor.dim(axes.size()), stride, stride});
  }
  return axes;
}

// The rank of input 0, for each dimension of which input 1 has an entry.
absl::StatusOr<int> RankFromEntries(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape entries, c.WithRank(1, 1));
  if (!entries.IsCompatibleWith({c.input(0).rank()}) ||
      entries.dim(0) > kMaxRank) {
    return InvalidArgument("expected an entry for each dimension of shape ",
                           c.input(0), ", got ", entries.dim(0));
  }
  return std::max<int>(c.input(0).rank(), entries.dim(0));
}

// A bit for each of the axes in `axes`, which must be distinct.
absl::StatusOr<uint64_t> AxisMask(const Tensor& axes, int rank) {
  uint64_t mask = 0;
  for (int64_t i = 0; i < axes.size(); ++i) {
    HR_ASSIGN_OR_RETURN(const int axis, CanonicalAxis(IndexAt(axes, i), rank));
    if (mask >> axis & 1) {
      return InvalidArgument("axis ", axis, " is repeated in ",
                             SummarizeValues(axes));
    }
    mask |= uint64_t{1} << axis;
  }
  return mask;
}

absl::Status TransposeShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const int rank, RankFromEntries(c));
  TensorShape shape = TensorShape::UnknownOfRank(rank);
  if (const Tensor* perm = c.input_constant(1)) {
    HR_RETURN_IF_ERROR(AxisMask(*perm, rank).status());
    for (int axis = 0; axis < rank; ++axis) {
      shape.set_dim(axis, c.input(0).dim(IndexAt(*perm, axis)));
    }
  }
  SetOutputFrom(c, 0, 0, std::move(shape));
  return absl::OkStatus();
}

absl::Status Transpose(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  const TensorShape::Dims strides = StridesOf(ctx.input(0).shape());
  CopyAxes axes = WholeOf(*output);
  for (int axis = 0; axis < output->rank(); ++axis) {
    const int64_t source = IndexAt(ctx.input(1), axis);
    axes[axis].from_stride = strides[(source + axes.size()) % axes.size()];
  }
  CopyStrided(ctx.input(0), 0, *output, 0, axes);
  return absl::OkStatus();
}

HR_REGISTER_OP("Transpose(x: T, perm: Tperm) -> (y: T)")
    .Attr("Tperm: index = int32")
    .Shape(TransposeShape)
    .Batching(batching::Transpose)
    .Compute(Transpose);

absl::Status TileShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const int rank, RankFromEntries(c));
  HR_ASSIGN_OR_RETURN(const TensorShape multiples, ShapeFromSizes(c, 1));
  TensorShape shape = TensorShape::UnknownOfRank(rank);
  for (int axis = 0; axis < rank; ++axis) {
    shape.set_dim(axis,
                  MultiplyDims(c.input(0).dim(axis), multiples.dim(axis)));
  }
  SetOutputFrom(c, 0, 0, std::move(shape));
  return absl::OkStatus();
}

absl::Status Tile(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  if (output->size() == 0) return absl::OkStatus();
  const TensorShape::Dims strides = StridesOf(output->shape());
  CopyAxes axes;
  for (const CopyAxis& own : WholeOf(ctx.input(0))) {
    const int axis = axes.size() / 2;
    axes.push_back({IndexAt(ctx.input(1), axis), 0, own.size * strides[axis]});
    axes.push_back({own.size, own.from_stride, strides[axis]});
  }
  CopyStrided(ctx.input(0), 0, *output, 0, axes);
  return absl::OkStatus();
}

HR_REGISTER_OP("Tile(input: T, multiples: Tmultiples) -> (output: T)")
    .Attr("Tmultiples: index = int32")
    .Shape(TileShape)
    .Batching(batching::PerDimension<1>)
    .Compute(Tile);

absl::Status BroadcastToShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, ShapeFromSizes(c, 1));
  const TensorShape& input = c.input(0);
  for (int axis = -input.rank(); shape.has_rank() && axis < 0; ++axis) {
    const int64_t size = input.dim(axis);
    const bool is_fixed = size != 1 && size != kUnknownDim;
    if (-axis > shape.rank() || (is_fixed && shape.dim(axis) != kUnknownDim &&
                                 shape.dim(axis) != size)) {
      return InvalidArgument("cannot broadcast shape ", input, " to ", shape);
    }
    if (is_fixed) shape.set_dim(axis, size);
  }
  SetOutputFrom(c, 0, 0, std::move(shape));
  return absl::OkStatus();
}

HR_REGISTER_OP("BroadcastTo(input: T, shape: Tidx) -> (output: T)")
    .Attr("Tidx: index = int32")
    .Shape(BroadcastToShape)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
      CopyBroadcast(ctx.input(0), *output);
      return absl::OkStatus();
    });

absl::Status ReverseShape(InferenceContext& c) {
  SetOutputFrom(c, 0, 0, c.input(0));
  HR_RETURN_IF_ERROR(c.WithRank(1, 1).status());
  const Tensor* axes = c.input_constant(1);
  if (axes == nullptr || !c.input(0).has_rank()) return absl::OkStatus();
  return AxisMask(*axes, c.input(0).rank()).status();
}

absl::Status Reverse(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  CopyAxes axes = WholeOf(*output);
  int64_t offset = 0;
  for (int64_t axis : IndexVector(ctx.input(1))) {
    CopyAxis& reversed = axes[axis < 0 ? axis + output->rank() : axis];
    offset += (reversed.size - 1) * reversed.from_stride;
    reversed.from_stride = -reversed.from_stride;
  }
  CopyStrided(ctx.input(0), offset, *output, 0, axes);
  return absl::OkStatus();
}

HR_REGISTER_OP("ReverseV2(tensor: T, axis: Tidx) -> (output: T)")
    .Attr("Tidx: index = int32")
    .Shape(ReverseShape)
    .Batching(batching::AlongAxes<0, 1>)
    .Compute(Reverse);

absl::Status ReverseSequenceShape(InferenceContext& c) {
  TensorShape shape = c.input(0);
  HR_ASSIGN_OR_RETURN(const TensorShape lengths, c.WithRank(1, 1));
  const int64_t sequence = c.attr("seq_dim").i();
  const int64_t batch = c.attr("batch_dim").i();
  if (sequence == batch || std::min(sequence, batch) < 0 ||
      (shape.has_rank() && std::max(sequence, batch) >= shape.rank())) {
    return InvalidArgument("seq_dim ", sequence, " and batch_dim ", batch,
                           " must be two axes of shape ", shape);
  }
  HR_ASSIGN_OR_RETURN(const TensorShape rows,
                      lengths.Merge({shape.dim(batch)}));
  shape.set_dim(batch, rows.dim(0));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status ReverseSequence(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  CopyAxes axes = WholeOf(*output);
  const CopyAxis batch = axes[ctx.attr("batch_dim").i()];
  axes[ctx.attr("batch_dim").i()].size = 1;
  CopyAxis& sequence = axes[ctx.attr("seq_dim").i()];
  const int64_t size = sequence.size;
  const int64_t stride = sequence.to_stride;
  for (int64_t row = 0; row < batch.size; ++row) {
    const int64_t length = IndexAt(ctx.input(1), row);
    if (length < 0 || length > size) {
      return InvalidArgument("seq_lengths[", row, "] = ", length,
                             " is not in [0, ", size, "]");
    }
    const int64_t begin = row * batch.to_stride;
    const int64_t end = begin + length * stride;
    sequence = {length, -stride, stride};
    CopyStrided(ctx.input(0), end - stride, *output, begin, axes);
    sequence = {size - length, stride, stride};
    CopyStrided(ctx.input(0), end, *output, end, axes);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("ReverseSequence(input: T, seq_lengths: Tlen) -> (output: T)")
    .Attr("seq_dim: int")
    .Attr("batch_dim: int = 0")
    .Attr("Tlen: index = int64")
    .Shape(ReverseSequenceShape)
    .Compute(ReverseSequence);

// Each shifted axis, from `axis` on, cuts the block in two that change places.
void CopyRolled(const Tensor& from, int64_t from_offset, Tensor& to,
                int64_t to_offset, absl::Span<const int64_t> shifts, int axis,
                CopyAxes axes) {
  while (axis < from.rank() && shifts[axis] == 0) ++axis;
  if (axis == from.rank()) {
    return CopyStrided(from, from_offset, to, to_offset, axes);
  }
  const int64_t stride = axes[axis].to_stride;
  const int64_t rest = axes[axis].size - shifts[axis];
  axes[axis].size = rest;
  CopyRolled(from, from_offset, to, to_offset + shifts[axis] * stride, shifts,
             axis + 1, axes);
  axes[axis].size = shifts[axis];
  CopyRolled(from, from_offset + rest * stride, to, to_offset, shifts, axis + 1,
             axes);
}

absl::Status Roll(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * output, ctx.AllocateInferred());
  TensorShape::Dims shifts(output->rank(), 0);
  for (int64_t i = 0; i < ctx.input(1).size(); ++i) {
    HR_ASSIGN_OR_RETURN(const int axis, CanonicalAxis(IndexAt(ctx.input(2), i),
                                                      output->rank()));
    if (output->size() == 0) continue;
    const int64_t size = output->dim(axis);
    shifts[axis] =
        (shifts[axis] + IndexAt(ctx.input(1), i) % size + size) % size;
  }
  CopyRolled(ctx.input(0), 0, *output, 0, shifts, 0, WholeOf(*output));
  return absl::OkStatus();
}

HR_REGISTER_OP("Roll(input: T, shift: Tshift, axis: Taxis) -> (output: T)")
    .Attr("Tshift: index")
    .Attr("Taxis: index")
    .Shape([](InferenceContext& c) -> absl::Status {
      SetOutputFrom(c, 0, 0, c.input(0));
      HR_RETURN_IF_ERROR(c.WithRankAtLeast(0, 1).status());
      HR_RETURN_IF_ERROR(c.WithRankAtMost(1, 1).status());
      return c.input(1).Merge(c.input(2)).status();
    })
    .Compute(Roll);

}  // namespace
}  // namespace headrace
