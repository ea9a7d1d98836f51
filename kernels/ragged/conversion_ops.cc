// From ragged tensors to dense and sparse ones.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/array/strided_copy.h"
#include "headrace/kernels/ragged/row_splits.h"

namespace headrace {
namespace {

using Dims = TensorShape::Dims;

// The smallest dense shape that holds the ragged tensor.
Dims BoundingShape(const NestedSplits& nested, const Tensor& values) {
  Dims dims = {nested[0].num_rows()};
  for (const RowSplits& splits : nested) dims.push_back(splits.LongestRow());
  for (int64_t size : values.shape().dims().subspan(1)) dims.push_back(size);
  return dims;
}

// Repeats `tensor` to a shape that it broadcasts to.
absl::StatusOr<Tensor> BroadcastTo(const Tensor& tensor, TensorShape shape) {
  const absl::StatusOr<TensorShape> both =
      BroadcastShapes(tensor.shape(), shape);
  if (!both.ok() || *both != shape) {
    return InvalidArgument("a default value of shape ", tensor.shape(),
                           " does not broadcast to ", shape);
  }
  HR_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(tensor.dtype(), shape));
  CopyBroadcast(tensor, result);
  return result;
}

// Writes each element of a dense tensor, which must not be empty, once.
class DenseWriter {
 public:
  // `padding` is one element, or one value of the dense tensor's inner shape.
  DenseWriter(const NestedSplits& nested, const Tensor& values,
              const Tensor& padding, Tensor& dense)
      : nested_(nested),
        values_(values),
        padding_(padding),
        dense_(dense),
        strides_(dense.rank(), 1),
        copy_axis_(dense.rank() - 1) {
    for (int axis = dense.rank() - 1; axis > 0; --axis) {
      strides_[axis - 1] = strides_[axis] * dense.dim(axis);
    }
    while (copy_axis_ > nested.size() &&
           dense.dim(copy_axis_) == InnerSize(copy_axis_)) {
      --copy_axis_;
    }
  }

  // Writes items [begin, end) of dimension `axis`, cut or padded to fit.
  void Write(int axis, int64_t begin, int64_t end, int64_t offset) {
    const int64_t count = std::min(end - begin, dense_.dim(axis));
    const int64_t stride = strides_[axis];
    if (axis == copy_axis_) {
      CopyElements(values_, begin * stride, dense_, offset, count * stride);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        Write(axis + 1, Start(axis, begin + i), Start(axis, begin + i + 1),
              offset + i * stride);
      }
    }
    Pad(offset + count * stride, offset + dense_.dim(axis) * stride);
  }

 private:
  int64_t InnerSize(int axis) const {
    return values_.dim(axis - nested_.size());
  }
  // Where an item of dimension `axis` starts among those of the next.
  int64_t Start(int axis, int64_t item) const {
    if (axis < nested_.size()) return nested_[axis][item];
    return values_.size() == 0 ? 0 : item * InnerSize(axis + 1);
  }
  void Pad(int64_t begin, int64_t end) {
    if (padding_.size() == 1) {
      FillElements(padding_, dense_, begin, end - begin);
      return;
    }
    while (begin < end) {
      const int64_t phase = begin % padding_.size();
      const int64_t count = std::min(end - begin, padding_.size() - phase);
      CopyElements(padding_, phase, dense_, begin, count);
      begin += count;
    }
  }

  const NestedSplits& nested_;
  const Tensor& values_;
  const Tensor& padding_;
  Tensor& dense_;
  Dims strides_;
  int copy_axis_;  // The dimensions after it are the same on both sides.
};

constexpr int kFirstPartition = 3;

// For each ragged dimension, whether row ids give it rather than splits.
struct PartitionKinds {
  static absl::StatusOr<PartitionKinds> Of(const Node& node) {
    PartitionKinds kinds;
    const auto types = node.attr("row_partition_types").list();
    for (const AttrValue& type : types) {
      if (type.s() == "FIRST_DIM_SIZE" && &type == &types.front()) {
        kinds.has_row_count = true;
      } else if (type.s() == "ROW_SPLITS" ||
                 (type.s() == "VALUE_ROWIDS" && &type != &types.front())) {
        kinds.is_row_ids.push_back(type.s() == "VALUE_ROWIDS");
      } else {
        return InvalidArgument("unexpected row partition type ", type.s());
      }
    }
    if (kinds.is_row_ids.empty() || kinds.is_row_ids.size() >= kMaxRank ||
        types.size() + kFirstPartition != node.inputs().size()) {
      return InvalidArgument("each row partition needs one type");
    }
    return kinds;
  }

  bool has_row_count = false;
  std::vector<bool> is_row_ids;
};

absl::Status ToTensorShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const auto kinds, PartitionKinds::Of(c.node()));
  HR_ASSIGN_OR_RETURN(const TensorShape values, c.WithRankAtLeast(1, 1));
  HR_ASSIGN_OR_RETURN(const TensorShape request, c.WithRankAtMost(0, 1));
  TensorShape shape = TensorShape::UnknownOfRank(kinds.is_row_ids.size() + 1)
                          .Concatenate(values.Subshape(1));
  if (request.is_scalar()) {
    c.set_output(0, shape);
    return absl::OkStatus();
  }
  const std::optional<PartialInts> sizes = c.input_ints(0);
  if (!sizes) {
    if (shape.has_rank())
      c.set_output(0, TensorShape::UnknownOfRank(shape.rank()));
    return absl::OkStatus();
  }
  if (!shape.has_rank()) shape = TensorShape::UnknownOfRank(sizes->size());
  if (shape.rank() != sizes->size()) {
    return InvalidArgument("the shape has ", sizes->size(),
                           " sizes, but the tensor has rank ", shape.rank());
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::optional<int64_t> size = (*sizes)[axis];
    if (size && *size < -1) return InvalidArgument("a size cannot be ", *size);
    if (size != -1) shape.set_dim(axis, size.value_or(kUnknownDim));
  }
  c.set_output(0, shape);
  return absl::OkStatus();
}

absl::StatusOr<TensorShape> DenseShape(const Tensor& request, Dims dims) {
  if (request.rank() == 0) return TensorShape(dims);
  if (request.rank() != 1 || request.size() != dims.size()) {
    return InvalidArgument("the shape must have ", dims.size(),
                           " sizes, but is ", SummarizeValues(request));
  }
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (IndexAt(request, axis) != -1) dims[axis] = IndexAt(request, axis);
  }
  return TensorShape(dims);
}

absl::Status ToTensor(KernelContext& ctx, const PartitionKinds& kinds) {
  const Tensor& values = ctx.input(1);
  const int first = kFirstPartition + kinds.has_row_count;
  absl::InlinedVector<const Tensor*, 4> splits(ctx.inputs().begin() + first,
                                               ctx.inputs().end());
  absl::InlinedVector<Tensor, 2> converted(splits.size());
  int64_t rows = 0;
  if (kinds.has_row_count) {
    HR_ASSIGN_OR_RETURN(rows, ctx.IntInput(kFirstPartition));
  }
  for (size_t level = 0; level < splits.size(); ++level) {
    if (kinds.is_row_ids[level]) {
      HR_ASSIGN_OR_RETURN(converted[level],
                          SplitsFromRowIds(*splits[level], rows));
      splits[level] = &converted[level];
    }
    const int64_t size = splits[level]->size();
    rows = size > 0 ? IndexAt(*splits[level], size - 1) : 0;
  }
  HR_ASSIGN_OR_RETURN(const NestedSplits nested,
                      CheckNestedSplits(splits, values));
  HR_ASSIGN_OR_RETURN(const TensorShape shape,
                      DenseShape(ctx.input(0), BoundingShape(nested, values)));
  HR_ASSIGN_OR_RETURN(Tensor * dense, ctx.Allocate(0, shape));
  Tensor padding = ctx.input(2);
  if (padding.rank() > 0) {
    HR_ASSIGN_OR_RETURN(
        padding, BroadcastTo(padding, shape.Subshape(splits.size() + 1)));
  }
  if (dense->size() > 0) {
    DenseWriter(nested, values, padding, *dense)
        .Write(0, 0, nested[0].num_rows(), 0);
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "RaggedTensorToTensor(shape: Tshape, values: T, default_value: T,"
    " row_partition_tensors: num_row_partition_tensors*Tindex) -> (result: T)")
    .Attr("Tindex: index")
    .Attr("Tshape: index")
    .Attr("row_partition_types: list(string)")
    .Shape(ToTensorShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      HR_ASSIGN_OR_RETURN(PartitionKinds kinds, PartitionKinds::Of(node));
      return [kinds](KernelContext& ctx) { return ToTensor(ctx, kinds); };
    });

absl::Status ToSparseShape(InferenceContext& c) {
  const int ragged_rank = c.num_inputs() - 1;
  if (ragged_rank == 0) return InvalidArgument("there must be row splits");
  HR_ASSIGN_OR_RETURN(const TensorShape values,
                      c.WithRankAtLeast(ragged_rank, 1));
  const int64_t rank = AddDims(values.rank(), ragged_rank);
  c.set_output(0, {values.num_elements(), rank});
  c.set_output(1, {values.num_elements()});
  c.set_output(2, {rank});
  return absl::OkStatus();
}

absl::Status ToSparse(KernelContext& ctx) {
  const Tensor& values = *ctx.inputs().back();
  const int levels = ctx.num_inputs() - 1;
  HR_ASSIGN_OR_RETURN(const NestedSplits nested,
                      CheckNestedSplits(ctx.inputs().first(levels), values));
  const Dims dims = BoundingShape(nested, values);
  const int rank = dims.size();
  HR_ASSIGN_OR_RETURN(absl::Span<int64_t> indices,
                      ctx.Allocate<int64_t>(0, {values.size(), rank}));
  Dims rows(levels, 0);  // The current row at each level.
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t* index = &indices[i * rank];
    int64_t item = i;
    for (int axis = rank - 1; axis > levels; --axis) {
      index[axis] = item % dims[axis];
      item /= dims[axis];
    }
    for (int level = levels - 1; level >= 0; --level) {
      while (nested[level][rows[level] + 1] <= item) ++rows[level];
      index[level + 1] = item - nested[level][rows[level]];
      item = rows[level];
    }
    index[0] = item;
  }
  ctx.set_output(1, values.Reshaped({values.size()}));
  ctx.set_output(2, Tensor::Vector<int64_t>(dims));
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK*Tsplits,"
    " rt_dense_values: T) ->"
    " (sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64)")
    .Attr("Tsplits: index = int64")
    .Shape(ToSparseShape)
    .Compute(ToSparse);

}  // namespace
}  // namespace headrace
