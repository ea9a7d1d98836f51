// Ops that make and check the ways of cutting values into rows.

#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/ragged/row_splits.h"

namespace headrace {
namespace {

absl::Status VectorShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRank(0, 1));
  c.set_output(0, shape);
  return absl::OkStatus();
}

HR_REGISTER_OP("_RaggedCheckSplits(row_splits: T, nvals: int64) -> (output: T)")
    .Attr("T: index")
    .Traits(kKeepsElements)
    .Shape(VectorShape)
    .Compute([](KernelContext& ctx) {
      HR_ASSIGN_OR_RETURN(const int64_t count, ctx.IntInput(1));
      ctx.set_output(0, ctx.input(0));
      return RowSplits::Of(ctx.input(0), count).status();
    });

HR_REGISTER_OP("_RaggedSameSplits(row_splits: T, other: T) -> (output: T)")
    .Attr("T: index")
    .Traits(kKeepsElements)
    .Shape(VectorShape)
    .Compute([](KernelContext& ctx) {
      if (!SameContents(ctx.input(0), ctx.input(1))) {
        return InvalidArgument(
            "the ragged tensors must have the same rows, but have the splits ",
            SummarizeValues(ctx.input(0)), " and ",
            SummarizeValues(ctx.input(1)));
      }
      ctx.set_output(0, ctx.input(0));
      return absl::OkStatus();
    });

absl::Status LengthsToSplits(KernelContext& ctx) {
  const Tensor& lengths = ctx.input(0);
  HR_ASSIGN_OR_RETURN(Tensor * splits, ctx.AllocateInferred());
  int64_t total = 0;
  SetIndex(*splits, 0, 0);
  for (int64_t row = 0; row < lengths.size(); ++row) {
    const int64_t length = IndexAt(lengths, row);
    if (length < 0 || __builtin_add_overflow(total, length, &total)) {
      return InvalidArgument("row ", row, " cannot have length ", length);
    }
    SetIndex(*splits, row + 1, total);
  }
  return CheckSplitFits(lengths.dtype(), total);
}

HR_REGISTER_OP("_RaggedLengthsToSplits(row_lengths: T) -> (row_splits: T)")
    .Attr("T: index")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape lengths, c.WithRank(0, 1));
      c.set_output(0, {AddDims(lengths.dim(0), 1)});
      return absl::OkStatus();
    })
    .Compute(LengthsToSplits);

HR_REGISTER_OP("_RaggedRowIdsToSplits(row_ids: T, nrows: T) -> (row_splits: T)")
    .Attr("T: index")
    .Shape([](InferenceContext& c) {
      const int64_t rows = c.input_int(1).value_or(kUnknownDim);
      c.set_output(0, {rows < 0 ? kUnknownDim : AddDims(rows, 1)});
      return c.WithRank(0, 1).status();
    })
    .Compute([](KernelContext& ctx) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const int64_t rows, ctx.IntInput(1));
      if (rows > 0 && rows > ctx.call().max_output_bytes / sizeof(int64_t)) {
        return ResourceExhausted("the output is too large");
      }
      HR_ASSIGN_OR_RETURN(ctx.output(0), SplitsFromRowIds(ctx.input(0), rows));
      return absl::OkStatus();
    });

absl::Status SplitsToRowIds(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(const RowSplits splits, RowSplits::Of(ctx.input(0)));
  HR_ASSIGN_OR_RETURN(Tensor * ids, ctx.Allocate(0, {splits.num_values()}));
  for (int64_t row = 0; row < splits.num_rows(); ++row) {
    for (int64_t i = splits[row], end = splits[row + 1]; i < end; ++i) {
      SetIndex(*ids, i, row);
    }
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("_RaggedSplitsToRowIds(row_splits: T) -> (row_ids: T)")
    .Attr("T: index")
    .Shape([](InferenceContext& c) {
      c.set_output(0, {kUnknownDim});
      return c.WithRank(0, 1).status();
    })
    .Compute(SplitsToRowIds);

absl::Status RangeShape(InferenceContext& c) {
  std::optional<TensorShape> rows;
  bool all_scalars = true;
  for (int i = 0; i < c.num_inputs(); ++i) {
    HR_ASSIGN_OR_RETURN(const TensorShape shape, c.WithRankAtMost(i, 1));
    all_scalars &= shape.is_scalar();
    if (shape.rank() != 1) continue;
    HR_ASSIGN_OR_RETURN(rows, shape.Merge(rows.value_or(shape)));
  }
  const int64_t count = rows ? rows->dim(0) : all_scalars ? 1 : kUnknownDim;
  c.set_output(0, {AddDims(count, 1)});
  c.set_output(1, {kUnknownDim});
  return absl::OkStatus();
}

// Nothing if the range has no length that an int64 holds.
template <typename T>
std::optional<int64_t> RangeLength(T start, T limit, T delta) {
  if (delta == 0) return std::nullopt;
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  if constexpr (std::is_integral_v<T>) {
    const uint64_t from = start, to = limit, step = delta;
    const uint64_t last =
        delta > 0 ? (to - from - 1) / step : (from - to - 1) / -step;
    return last < uint64_t{1} << 62 ? std::optional<int64_t>(last + 1)
                                    : std::nullopt;
  } else {
    const T length = std::ceil((limit - start) / delta);
    return length < 0x1p62 ? std::optional(static_cast<int64_t>(length))
                           : std::nullopt;
  }
}

template <typename T>
absl::Status Range(KernelContext& ctx) {
  const auto at = [&](int input, int64_t row) {
    return ctx.input(input).flat<T>()[ctx.input(input).rank() == 0 ? 0 : row];
  };
  HR_ASSIGN_OR_RETURN(const KernelContext::Shapes shapes, ctx.InferShapes());
  HR_ASSIGN_OR_RETURN(Tensor * splits, ctx.Allocate(0, shapes[0]));
  const int64_t rows = splits->size() - 1;
  int64_t total = 0;
  SetIndex(*splits, 0, 0);
  for (int64_t row = 0; row < rows; ++row) {
    const auto length = RangeLength(at(0, row), at(1, row), at(2, row));
    if (!length || __builtin_add_overflow(total, *length, &total)) {
      return InvalidArgument("cannot count from ", at(0, row), " to ",
                             at(1, row), " in steps of ", at(2, row));
    }
    SetIndex(*splits, row + 1, total);
  }
  HR_RETURN_IF_ERROR(CheckSplitFits(splits->dtype(), total));
  HR_ASSIGN_OR_RETURN(absl::Span<T> values, ctx.Allocate<T>(1, {total}));
  for (int64_t row = 0, i = 0; row < rows; ++row) {
    const int64_t end = IndexAt(*splits, row + 1);
    if (i == end) continue;
    const T delta = at(2, row);
    values[i] = at(0, row);
    for (++i; i < end; ++i) values[i] = values[i - 1] + delta;
  }
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "RaggedRange(starts: T, limits: T, deltas: T)"
    " -> (rt_nested_splits: Tsplits, rt_dense_values: T)")
    .Attr("T: {float32, float64, index} = int32")
    .Attr("Tsplits: index = int64")
    .Shape(RangeShape)
    .Compute([](KernelContext& ctx) {
      return Dispatch<kIndexTypes | (kFloatTypes & ~kHalfTypes)>(
          ctx.input(0).dtype(), [&]<typename T>() { return Range<T>(ctx); });
    });

}  // namespace
}  // namespace headrace
