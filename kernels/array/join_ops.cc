// Ops that join tensors along an axis, or take them apart.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/array/batching_rules.h"
#include "headrace/kernels/array/shape_util.h"
#include "headrace/kernels/array/strided_copy.h"

namespace headrace {
namespace {

// Follows the known entries of the first `count` inputs into output 0.
void JoinInts(InferenceContext& c, int count) {
  bool all_constant = true;
  for (int i = 0; i < count; ++i) all_constant &= !!c.input_constant(i);
  if (all_constant) return;
  PartialInts joined;
  for (int i = 0; i < count; ++i) {
    const std::optional<PartialInts> ints = c.input_ints(i);
    if (!ints) return;
    joined.insert(joined.end(), ints->begin(), ints->end());
  }
  c.set_output_ints(0, std::move(joined));
}

// The parts agree with `whole` in the dimensions before `axis`.
void Join(absl::Span<const Tensor* const> parts, int axis, Tensor& whole) {
  if (whole.size() == 0) return;
  const int64_t rows = SizeOf(whole, 0, axis);
  int64_t offset = 0;
  for (const Tensor* part : parts) {
    const int64_t width = rows == 1 ? part->size() : part->size() / rows;
    if (rows == 1) {
      CopyElements(*part, 0, whole, offset, width);
    } else {
      CopyStrided(*part, 0, whole, offset,
                  {{rows, width, whole.size() / rows}, {width, 1, 1}});
    }
    offset += width;
  }
}

// The reverse of Join, into outputs of the inferred shapes.
absl::Status TakeApart(KernelContext& ctx, const Tensor& whole, int64_t axis) {
  HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
  const int64_t rows = SizeOf(whole, 0, axis < 0 ? axis + whole.rank() : axis);
  int64_t offset = 0;
  for (int i = 0; i < ctx.num_outputs(); ++i) {
    const int64_t width = rows == 0 ? 0 : shapes[i].num_elements() / rows;
    if (rows <= 1) {
      ctx.set_output(i, whole.View(offset, std::move(shapes[i])));
    } else {
      HR_ASSIGN_OR_RETURN(Tensor * part, ctx.Allocate(i, std::move(shapes[i])));
      CopyStrided(whole, offset, *part, 0,
                  {{rows, whole.size() / rows, width}, {width, 1, 1}});
    }
    offset += width;
  }
  return absl::OkStatus();
}

absl::Status PackShape(InferenceContext& c) {
  if (c.num_inputs() == 0) return InvalidArgument("there is nothing to stack");
  TensorShape shape = c.input(0);
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (shape == c.input(i)) continue;
    if (!shape.IsCompatibleWith(c.input(i))) {
      return InvalidArgument("cannot stack tensors of shapes ", shape, " and ",
                             c.input(i));
    }
    shape = *shape.Merge(c.input(i));
  }
  if (shape.has_rank()) {
    HR_ASSIGN_OR_RETURN(const int axis,
                        CanonicalAxis(c.attr("axis").i(), shape.rank() + 1));
    shape.InsertDim(axis, c.num_inputs());
  }
  SetOutputFromAll(c, c.num_inputs(), std::move(shape));
  JoinInts(c, c.num_inputs());
  return absl::OkStatus();
}

bool AreScalars(absl::Span<const Tensor* const> tensors) {
  return std::ranges::all_of(tensors, [](const Tensor* tensor) {
    return tensor->shape().dims().empty();
  });
}

// Rows of tables are stacked like this, from dozens of features. Shape
// inference and a call for each would cost far more than the copies.
absl::Status PackScalars(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * whole, ctx.Allocate(0, {ctx.num_inputs()}));
  DispatchBySize(whole->dtype(), [&]<typename T>() {
    T* out = whole->mutable_bits<T>().data();
    // The elements are empty, and so need not be destroyed.
    for (const Tensor* part : ctx.inputs()) {
      std::construct_at(out++, part->bits<T>()[0]);
    }
  });
  return absl::OkStatus();
}

absl::Status Pack(KernelContext& ctx, int64_t axis) {
  if ((axis == 0 || axis == -1) && AreScalars(ctx.inputs())) {
    return PackScalars(ctx);
  }
  HR_ASSIGN_OR_RETURN(Tensor * whole, ctx.AllocateInferred());
  Join(ctx.inputs(), axis < 0 ? axis + whole->rank() : axis, *whole);
  return absl::OkStatus();
}

HR_REGISTER_OP("Pack(values: N*T) -> (output: T)")
    .Attr("axis: int = 0")
    .Shape(PackShape)
    .Batching(batching::AllStacked)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return [axis = node.attr("axis").i()](KernelContext& ctx) {
        return Pack(ctx, axis);
      };
    });

absl::Status UnpackShape(InferenceContext& c) {
  TensorShape shape = c.input(0);
  if (shape.has_rank()) {
    HR_ASSIGN_OR_RETURN(const int axis,
                        CanonicalAxis(c.attr("axis").i(), shape.rank()));
    if (shape.dim(axis) != kUnknownDim && shape.dim(axis) != c.num_outputs()) {
      return InvalidArgument("axis ", axis, " of shape ", shape,
                             " does not have size ", c.num_outputs());
    }
    shape.RemoveDim(axis);
  }
  const PartialInts* ints = PartlyKnownInts(c, 0);
  for (int i = 0; i < c.num_outputs(); ++i) {
    SetOutputFrom(c, i, 0, shape);
    if (ints != nullptr) c.set_output_ints(i, {(*ints)[i]});
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("Unpack(value: T) -> (output: num*T)")
    .Attr("axis: int = 0")
    .Shape(UnpackShape)
    .Batching(batching::AllStacked)
    .Compute([](KernelContext& ctx) {
      return TakeApart(ctx, ctx.input(0), ctx.attr("axis").i());
    });

absl::Status ConcatShape(InferenceContext& c) {
  const int count = c.num_inputs() - 1;
  if (count == 0) return InvalidArgument("there is nothing to concatenate");
  int rank = -1;
  for (int i = 0; i < count; ++i) rank = std::max(rank, c.input(i).rank());
  if (rank == 0) {
    return InvalidArgument("cannot concatenate scalars; use tf.stack");
  }
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, count, rank));
  TensorShape shape = TensorShape::UnknownOfRank(rank);
  int64_t total = 0;
  for (int i = 0; axis && i < count; ++i) {
    const TensorShape& part = c.input(i);
    bool fits = !part.has_rank() || part.rank() == rank;
    for (int d = 0; fits && d < rank; ++d) {
      if (d == *axis || part.dim(d) == kUnknownDim) continue;
      fits = shape.dim(d) == kUnknownDim || shape.dim(d) == part.dim(d);
      shape.set_dim(d, part.dim(d));
    }
    if (!fits) {
      return InvalidArgument("input ", i, " of shape ", part,
                             " does not fit the others along axis ", *axis,
                             "; the first has shape ", c.input(0));
    }
    total = AddDims(total, part.dim(*axis));
    shape.set_dim(*axis, total);
  }
  SetOutputFromAll(c, count, std::move(shape));
  JoinInts(c, count);
  return absl::OkStatus();
}

absl::Status Concat(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * whole, ctx.AllocateInferred());
  const int count = ctx.num_inputs() - 1;
  const int64_t axis = IndexAt(ctx.input(count), 0);
  Join(ctx.inputs().first(count), axis < 0 ? axis + whole->rank() : axis,
       *whole);
  return absl::OkStatus();
}

HR_REGISTER_OP("ConcatV2(values: N*T, axis: Tidx) -> (output: T)")
    .Attr("Tidx: index = int32")
    .Shape(ConcatShape)
    .Batching(batching::Concat)
    .Compute(Concat);

// Gives output i the shape of input `value`, with sizes[i] along the axis.
void SetPartShapes(InferenceContext& c, int value, std::optional<int> axis,
                   absl::Span<const int64_t> sizes) {
  TensorShape shape =
      axis ? c.input(value) : TensorShape::UnknownOfRank(c.input(value).rank());
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (axis) shape.set_dim(*axis, sizes[i]);
    SetOutputFrom(c, i, value, shape);
  }
}

absl::Status SplitShape(InferenceContext& c) {
  const int count = c.num_outputs();
  if (count == 0) return InvalidArgument("cannot split into 0 parts");
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis,
                      AxisInput(c, 0, c.input(1).rank()));
  const int64_t total = axis ? c.input(1).dim(*axis) : kUnknownDim;
  if (total > 0 && total % count != 0) {
    return InvalidArgument("cannot split axis ", *axis, " of shape ",
                           c.input(1), " into ", count, " equal parts");
  }
  const int64_t size = total == kUnknownDim ? kUnknownDim : total / count;
  SetPartShapes(c, 1, axis, TensorShape::Dims(count, size));
  return absl::OkStatus();
}

HR_REGISTER_OP("Split(split_dim: int32, value: T) -> (output: num_split*T)")
    .Shape(SplitShape)
    .Batching(batching::AlongAxes<1, 0>)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const int64_t axis, ctx.IntInput(0));
      return TakeApart(ctx, ctx.input(1), axis);
    });

// Replaces a -1 among `sizes` with what the others leave of `total`.
absl::Status CompleteSizes(int64_t total, TensorShape::Dims& sizes) {
  int64_t* open = nullptr;
  int64_t sum = 0;
  for (int64_t& size : sizes) {
    if (size == -1 && open == nullptr) {
      open = &size;
    } else if (sum = AddDims(sum, size); sum < 0) {
      return InvalidArgument("a part cannot have size ", size,
                             "; only one may be -1");
    }
  }
  if (total == kUnknownDim) return absl::OkStatus();
  if (open == nullptr ? sum != total : sum > total) {
    return InvalidArgument("the parts' sizes add up to ", sum, ", not ", total);
  }
  if (open != nullptr) *open = total - sum;
  return absl::OkStatus();
}

absl::Status SplitVShape(InferenceContext& c) {
  const int count = c.num_outputs();
  if (count == 0 || !c.input(1).IsCompatibleWith({count})) {
    return InvalidArgument("sizes of shape ", c.input(1), " cannot make ",
                           count, " parts");
  }
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis,
                      AxisInput(c, 2, c.input(0).rank()));
  TensorShape::Dims sizes(count, kUnknownDim);
  if (const Tensor* given = c.input_constant(1); given != nullptr && axis) {
    sizes = IndexVector(*given);
    HR_RETURN_IF_ERROR(CompleteSizes(c.input(0).dim(*axis), sizes));
  }
  SetPartShapes(c, 0, axis, sizes);
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "SplitV(value: T, size_splits: Tlen, split_dim: int32)"
    " -> (output: num_split*T)")
    .Attr("Tlen: index = int64")
    .Shape(SplitVShape)
    .Batching(batching::AlongAxes<0, 2>)
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const int64_t axis, ctx.IntInput(2));
      return TakeApart(ctx, ctx.input(0), axis);
    });

}  // namespace
}  // namespace headrace
