// Packs ragged tensors into variants, which is how they travel in a dataset.

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/ragged/packed_tensors.h"
#include "headrace/kernels/ragged/row_splits.h"

namespace headrace {
namespace {

using Parts = absl::Span<const Tensor>;

// One row, with splits of its own that start at 0 and a view of its values.
absl::StatusOr<Variant> PackRow(const NestedSplits& nested, DataType dtype,
                                const Tensor& values, int64_t row) {
  PackedTensors::Tensors parts;
  int64_t begin = nested[0][row];
  int64_t end = nested[0][row + 1];
  for (const RowSplits& splits : absl::MakeConstSpan(nested).subspan(1)) {
    Tensor& own = parts.emplace_back();
    HR_RETURN_IF_ERROR(own.Reallocate(dtype, {end - begin + 1}));
    for (int64_t i = begin; i <= end; ++i) {
      SetIndex(own, i - begin, splits[i] - splits[begin]);
    }
    begin = splits[begin];
    end = splits[end];
  }
  parts.push_back(values.Rows(begin, end));
  return std::make_shared<PackedRagged>(std::move(parts));
}

absl::Status PackRows(KernelContext& ctx) {
  const Tensor& values = *ctx.inputs().back();
  HR_ASSIGN_OR_RETURN(
      const NestedSplits nested,
      CheckNestedSplits(ctx.inputs().first(ctx.num_inputs() - 1), values));
  HR_ASSIGN_OR_RETURN(absl::Span<Variant> rows,
                      ctx.Allocate<Variant>(0, {nested[0].num_rows()}));
  for (size_t row = 0; row < rows.size(); ++row) {
    HR_ASSIGN_OR_RETURN(rows[row],
                        PackRow(nested, ctx.input(0).dtype(), values, row));
  }
  return absl::OkStatus();
}

absl::Status PackWhole(KernelContext& ctx) {
  PackedTensors::Tensors parts;
  for (const Tensor* input : ctx.inputs()) parts.push_back(*input);
  ctx.output(0).SetScalar<Variant>(
      std::make_shared<PackedRagged>(std::move(parts)));
  return absl::OkStatus();
}

absl::Status ToVariantShape(InferenceContext& c) {
  if (!c.attr("batched_input").b()) return ScalarShape(c);
  if (c.num_inputs() == 1) {
    return InvalidArgument("a batched input must have a ragged dimension");
  }
  HR_ASSIGN_OR_RETURN(const TensorShape splits, c.WithRank(0, 1));
  c.set_output(0, {splits.dim(0) > 0 ? splits.dim(0) - 1 : kUnknownDim});
  return absl::OkStatus();
}

// The second name is TensorFlow's.
const bool kLoadable =
    StorableValue::Register(PackedRagged::kTypeName,
                            LoadPacked<PackedRagged>) &&
    StorableValue::Register("RaggedTensorVariant", LoadPacked<PackedRagged>);

HR_REGISTER_OP(
    "RaggedTensorToVariant(rt_nested_splits: RAGGED_RANK*Tsplits,"
    " rt_dense_values: Tvalues) -> (encoded_ragged: variant)")
    .Attr("Tsplits: index = int64")
    .Attr("batched_input: bool")
    .Shape(ToVariantShape)
    .Factory([](const Node& node) -> absl::StatusOr<Kernel> {
      return node.attr("batched_input").b() ? PackRows : PackWhole;
    });

absl::Status FromVariantShape(InferenceContext& c) {
  const int ragged_rank = c.num_outputs() - 1;
  const int64_t packed_rank = c.attr("input_ragged_rank").i();
  const int batch_rank = c.input(0).rank();
  if (batch_rank > ragged_rank || (batch_rank >= 0 && packed_rank >= 0 &&
                                   packed_rank != ragged_rank - batch_rank)) {
    return InvalidArgument("variants of shape ", c.input(0),
                           " cannot make a tensor of ragged rank ",
                           ragged_rank);
  }
  TensorShape shape = c.attr("shape").shape();
  if (ragged_rank > 0 && shape.has_rank() && shape.rank() <= ragged_rank) {
    return InvalidArgument("shape ", shape, " cannot have ragged rank ",
                           ragged_rank);
  }
  for (int level = 0; level < ragged_rank; ++level) {
    c.set_output(level, {level == 0 ? AddDims(shape.dim(0), 1) : kUnknownDim});
  }
  if (ragged_rank > 0) {
    shape = shape.Subshape(ragged_rank);
    shape.set_dim(0, kUnknownDim);
  }
  c.set_output(ragged_rank, shape);
  return absl::OkStatus();
}

// Unpacks a variant that should have `ragged_rank` and the node's dtypes.
absl::StatusOr<Parts> UnpackChecked(const Node& node, const Variant& variant,
                                    int ragged_rank) {
  HR_ASSIGN_OR_RETURN(const Parts parts, Unpack<PackedRagged>(variant));
  if (parts.size() != ragged_rank + 1) {
    return InvalidArgument("expected ragged rank ", ragged_rank, ", found ",
                           std::ssize(parts) - 1);
  }
  const int first_output = node.num_outputs() - parts.size();
  absl::InlinedVector<const Tensor*, 4> splits;
  for (int i = 0; i <= ragged_rank; ++i) {
    const DataType wanted = node.output(first_output + i).spec.dtype;
    if (parts[i].dtype() != wanted) {
      return InvalidArgument("expected ", wanted,
                             i < ragged_rank ? " row splits" : " values",
                             ", found ", parts[i].dtype());
    }
    if (i < ragged_rank) splits.push_back(&parts[i]);
  }
  HR_RETURN_IF_ERROR(CheckNestedSplits(splits, parts.back()).status());
  return parts;
}

// The splits that the leading dimensions of a batch of variants turn into.
absl::Status WriteUniformSplits(KernelContext& ctx, const TensorShape& batch) {
  for (int level = 0; level + 1 < batch.rank(); ++level) {
    const int64_t rows = batch.Subshape(0, level + 1).num_elements();
    const int64_t total = batch.Subshape(0, level + 2).num_elements();
    if (rows < 0 || total < 0) {
      return InvalidArgument("the batch shape ", batch, " is too large");
    }
    HR_ASSIGN_OR_RETURN(Tensor * splits,
                        ctx.Allocate(level, {AddDims(rows, 1)}));
    HR_RETURN_IF_ERROR(CheckSplitFits(splits->dtype(), total));
    for (int64_t row = 0; row <= rows; ++row) {
      SetIndex(*splits, row, row * batch.dim(level + 1));
    }
  }
  return absl::OkStatus();
}

// Joins the splits at `level` of all items. Level -1 makes each item one row.
absl::Status JoinSplits(KernelContext& ctx, absl::Span<const Parts> items,
                        int level, int output) {
  int64_t rows = 0;
  for (Parts item : items) rows += level < 0 ? 1 : item[level].size() - 1;
  HR_ASSIGN_OR_RETURN(Tensor * joined, ctx.Allocate(output, {rows + 1}));
  int64_t row = 0;
  int64_t base = 0;
  SetIndex(*joined, 0, 0);
  for (Parts item : items) {
    const Tensor& below = item[level + 1];
    const int64_t end =
        AddDims(base, below.dim(0) - (&below == &item.back() ? 0 : 1));
    if (end < 0) return InvalidArgument("the batch has too many rows");
    for (int64_t i = 1; level >= 0 && i < item[level].size(); ++i) {
      SetIndex(*joined, ++row, base + IndexAt(item[level], i));
    }
    if (level < 0) SetIndex(*joined, ++row, end);
    base = end;
  }
  return CheckSplitFits(joined->dtype(), base);
}

absl::Status JoinValues(KernelContext& ctx, absl::Span<const Parts> items) {
  const int output = ctx.num_outputs() - 1;
  TensorShape shape = items.empty() ? ctx.node().output(output).spec.shape
                                    : items[0].back().shape();
  if (!shape.has_rank()) shape = {0};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis == 0 || shape.dim(axis) < 0) shape.set_dim(axis, 0);
  }
  for (Parts item : items) {
    const Tensor& values = item.back();
    if (values.shape().dims().subspan(1) != shape.dims().subspan(1)) {
      return InvalidArgument("cannot stack values of shapes ",
                             items[0].back().shape(), " and ", values.shape(),
                             ": only their first dimension may differ");
    }
    shape.set_dim(0, AddDims(shape.dim(0), values.dim(0)));
  }
  HR_ASSIGN_OR_RETURN(Tensor * joined, ctx.Allocate(output, shape));
  int64_t offset = 0;
  for (Parts item : items) {
    CopyElements(item.back(), 0, *joined, offset, item.back().size());
    offset += item.back().size();
  }
  return absl::OkStatus();
}

absl::Status Stack(KernelContext& ctx, int packed_rank) {
  const Tensor& batch = ctx.input(0);
  std::vector<Parts> items;
  items.reserve(batch.size());
  for (const Variant& variant : batch.flat<Variant>()) {
    HR_ASSIGN_OR_RETURN(items.emplace_back(),
                        UnpackChecked(ctx.node(), variant, packed_rank));
    if (items.back().back().rank() == 0) {
      return InvalidArgument("a scalar cannot be a row of a ragged tensor");
    }
  }
  HR_RETURN_IF_ERROR(WriteUniformSplits(ctx, batch.shape()));
  for (int level = -1; level < packed_rank; ++level) {
    HR_RETURN_IF_ERROR(JoinSplits(ctx, items, level, batch.rank() + level));
  }
  return JoinValues(ctx, items);
}

absl::Status FromVariant(KernelContext& ctx) {
  const int packed_rank = ctx.num_outputs() - 1 - ctx.input(0).rank();
  if (packed_rank < 0) return ctx.InferShapes().status();
  if (ctx.input(0).rank() > 0) {
    HR_RETURN_IF_ERROR(Stack(ctx, packed_rank));
  } else {
    HR_ASSIGN_OR_RETURN(
        const Parts parts,
        UnpackChecked(ctx.node(), ctx.input(0).scalar<Variant>(), packed_rank));
    for (int i = 0; i <= packed_rank; ++i) ctx.set_output(i, parts[i]);
  }
  for (int i = 0; i < ctx.num_outputs(); ++i) {
    const TensorShape& wanted = ctx.node().output(i).spec.shape;
    if (!ctx.output(i).shape().IsCompatibleWith(wanted)) {
      return InvalidArgument("the ragged tensor does not have shape ",
                             ctx.attr("shape").shape(), ": a part has shape ",
                             ctx.output(i).shape(), ", not ", wanted);
    }
  }
  return absl::OkStatus();
}

// `shape` is an addition to TensorFlow's op: what is known of the result's.
HR_REGISTER_OP(
    "RaggedTensorFromVariant(encoded_ragged: variant) ->"
    " (output_nested_splits: output_ragged_rank*Tsplits,"
    " output_dense_values: Tvalues)")
    .Attr("input_ragged_rank: int")
    .Attr("Tsplits: index = int64")
    .Attr("shape: shape = unknown")
    .Shape(FromVariantShape)
    .Compute(FromVariant);

}  // namespace
}  // namespace headrace
