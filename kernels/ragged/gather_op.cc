// For graphs from TensorFlow. The Python package composes this from other ops.

#include <cstdint>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/ragged/row_splits.h"

namespace headrace {
namespace {

absl::Status GatherShape(InferenceContext& c) {
  const int levels = c.num_outputs() - 1;
  for (int i = 0; i < levels; ++i) c.set_output(i, {kUnknownDim});
  HR_ASSIGN_OR_RETURN(TensorShape shape,
                      c.WithRankAtLeast(c.num_inputs() - 2, 1));
  if (shape.has_rank()) shape.set_dim(0, kUnknownDim);
  c.set_output(levels, std::move(shape));
  return absl::OkStatus();
}

absl::Status SetSplits(KernelContext& ctx, int output,
                       absl::Span<const int64_t> splits) {
  HR_ASSIGN_OR_RETURN(
      ctx.output(output),
      IndexTensor(ctx.input(0).dtype(), {std::ssize(splits)}, splits));
  return absl::OkStatus();
}

absl::Status Gather(KernelContext& ctx) {
  const int levels = ctx.num_inputs() - 2;
  const Tensor& values = ctx.input(levels);
  const Tensor& indices = ctx.input(levels + 1);
  if (levels < 1 || ctx.num_outputs() != levels + indices.rank()) {
    return InvalidArgument("indices of rank ", indices.rank(), " into ", levels,
                           " ragged dimensions do not give ",
                           ctx.num_outputs() - 1);
  }
  std::vector<const Tensor*> inputs;
  for (int i = 0; i < levels; ++i) inputs.push_back(&ctx.input(i));
  HR_ASSIGN_OR_RETURN(const NestedSplits nested,
                      CheckNestedSplits(inputs, values));

  // The chosen rows of the level at hand, as [begin, end).
  std::vector<std::pair<int64_t, int64_t>> runs;
  for (int64_t row : IndexVector(indices)) {
    if (row < 0 || row >= nested[0].num_rows()) {
      return InvalidArgument("index ", row, " is not in [0, ",
                             nested[0].num_rows(), ")");
    }
    runs.emplace_back(row, row + 1);
  }
  int output = 0;
  int64_t rows = 1;
  for (int axis = 0; axis + 1 < indices.rank(); ++axis) {
    rows = MultiplyDims(rows, indices.dim(axis));
    HR_ASSIGN_OR_RETURN(
        ctx.output(output),
        Tensor::Allocate(ctx.input(0).dtype(), {AddDims(rows, 1)}));
    HR_RETURN_IF_ERROR(CheckSplitFits(ctx.input(0).dtype(), indices.size()));
    for (int64_t i = 0; i <= rows; ++i) {
      SetIndex(ctx.output(output), i, i * indices.dim(axis + 1));
    }
    ++output;
  }
  for (const RowSplits& level : nested) {
    std::vector<int64_t> splits = {0};
    for (auto& [begin, end] : runs) {
      for (int64_t row = begin; row < end; ++row) {
        splits.push_back(AddDims(splits.back(), level[row + 1] - level[row]));
      }
      begin = level[begin];
      end = level[end];
    }
    rows = splits.back();
    // A scalar index drops the outermost dimension.
    if (indices.rank() == 0 && &level == &nested[0]) continue;
    HR_RETURN_IF_ERROR(SetSplits(ctx, output++, splits));
  }

  TensorShape shape = values.shape();
  shape.set_dim(0, rows);
  Tensor& gathered = ctx.output(output);
  HR_ASSIGN_OR_RETURN(gathered, Tensor::Allocate(values.dtype(), shape));
  if (gathered.size() == 0) return absl::OkStatus();
  const int64_t width = gathered.size() / rows;
  int64_t at = 0;
  for (const auto& [begin, end] : runs) {
    CopyElements(values, begin * width, gathered, at, (end - begin) * width);
    at += (end - begin) * width;
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK*Tsplits,"
    " params_dense_values: Tvalues, indices: Tindices) ->"
    " (output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits,"
    " output_dense_values: Tvalues)")
    .Attr("Tindices: index")
    .Attr("Tsplits: index = int64")
    .Shape(GatherShape)
    .Compute(Gather);

}  // namespace
}  // namespace headrace
