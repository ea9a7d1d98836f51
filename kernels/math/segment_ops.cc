// Ops that combine the elements or rows that have the same id.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>

#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/for_this_cpu.h"
#include "headrace/kernels/math/axis_folds.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/math/fold.h"

namespace headrace::math {
namespace {

// The scalar input that gives the number of segments or bins.
absl::StatusOr<int64_t> Count(const InferenceContext& c, int index) {
  HR_RETURN_IF_ERROR(c.WithRank(index, 0).status());
  const std::optional<int64_t> count = c.input_int(index);
  if (count.value_or(0) >= 0) return count.value_or(kUnknownDim);
  return InvalidArgument(
      "the number of segments or bins must not be negative, got ", *count);
}

// Calls `fold(row, id)` for each row of the data whose id is not negative.
template <typename FoldRow>
absl::Status ForEachId(const Tensor& ids, int64_t segments, FoldRow fold) {
  return Dispatch<kIndexTypes>(ids.dtype(), [&]<typename Index>() {
    const absl::Span<const Index> all = ids.flat<Index>();
    for (size_t i = 0; i < all.size(); ++i) {
      const int64_t id = all[i];
      if (id >= segments) {
        return InvalidArgument("segment id ", id, " is not in [0, ", segments,
                               ")");
      }
      if (id >= 0) fold(i, id);
    }
    return absl::OkStatus();
  });
}

// Folds each row of `data` into the row of `out` that its id names.
template <Fold kFold>
absl::Status FoldRows(const Tensor& data, const Tensor& ids, Tensor& out) {
  if (data.size() == 0) return absl::OkStatus();
  const int64_t width = data.size() / ids.size();
  // A call for each row would cost more than its few numbers.
  constexpr int64_t kNarrow = 4;
  if (width <= kNarrow && !IsIn(data.dtype(), kHalfTypes)) {
    return DispatchFold<kFold>(data.dtype(), [&]<typename F, typename T>() {
      const T* const rows = data.flat<T>().data();
      T* const totals = out.mutable_flat<T>().data();
      return ForEachId(ids, out.dim(0), [=](int64_t row, int64_t id) {
        for (int64_t j = 0; j < kNarrow && j < width; ++j) {
          totals[id * width + j] =
              F()(totals[id * width + j], rows[row * width + j]);
        }
      });
    });
  }
  HR_ASSIGN_OR_RETURN(const BinaryLoop loop, FindFoldLoop(kFold, data.dtype()));
  const int64_t bytes = width * DataTypeSize(data.dtype());
  return ForEachId(ids, out.dim(0), [&](int64_t row, int64_t id) {
    char* total = out.mutable_data() + id * bytes;
    loop(total, data.data() + row * bytes, total, width);
  });
}

absl::Status UnsortedSegmentShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const int64_t count, Count(c, 2));
  const TensorShape& data = c.input(0);
  const TensorShape& ids = c.input(1);
  if (!data.has_rank() || !ids.has_rank()) return absl::OkStatus();
  if (ids.rank() > data.rank() ||
      !data.Subshape(0, ids.rank()).IsCompatibleWith(ids)) {
    return InvalidArgument("the shape of the data, ", data,
                           ", must start with that of the ids, ", ids);
  }
  c.set_output(0, TensorShape({count}).Concatenate(data.Subshape(ids.rank())));
  return absl::OkStatus();
}

// The extremum of an empty segment is the most distant finite number.
absl::Status FillFiniteIdentity(Fold fold, Tensor& out) {
  HR_RETURN_IF_ERROR(FillIdentity(fold, out));
  if (fold == Fold::kSum || fold == Fold::kProduct ||
      !IsIn(out.dtype(), kFloatTypes)) {
    return absl::OkStatus();
  }
  // In every format, its bits come just before those of the infinity.
  return DispatchBySize(out.dtype(), [&]<typename Bits>() {
    if constexpr (std::is_integral_v<Bits>) {
      for (Bits& infinity : out.mutable_bits<Bits>()) --infinity;
    }
    return absl::OkStatus();
  });
}

template <Fold kFold>
absl::Status UnsortedSegment(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  HR_RETURN_IF_ERROR(FillFiniteIdentity(kFold, *out));
  return FoldRows<kFold>(ctx.input(0), ctx.input(1), *out);
}

absl::Status SegmentShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRankAtLeast(0, 1));
  HR_ASSIGN_OR_RETURN(const TensorShape ids, c.WithRank(1, 1));
  if (!ids.IsCompatibleWith({shape.dim(0)})) {
    return InvalidArgument("there are ", shape.dim(0), " rows, but ",
                           ids.dim(0), " segment ids");
  }
  shape.set_dim(0, kUnknownDim);
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CountSortedSegments(const Tensor& ids) {
  int64_t last = -1;
  HR_RETURN_IF_ERROR(Dispatch<kIndexTypes>(ids.dtype(), [&]<typename Index>() {
    const absl::Span<const Index> all = ids.flat<Index>();
    if (all.empty()) return absl::OkStatus();
    last = all.back();
    // Without an early exit, this is vectorized.
    Index falls = all[0] < 0;
    for (size_t i = 1; i < all.size(); ++i) falls |= all[i] < all[i - 1];
    if (falls == 0 && last < std::numeric_limits<int64_t>::max()) {
      return absl::OkStatus();
    }
    const size_t bad =
        all[0] < 0
            ? 0
            : std::min<size_t>(std::ranges::is_sorted_until(all) - all.begin(),
                               all.size() - 1);
    return InvalidArgument("segment ids must rise from 0 or more, but id ", bad,
                           " is ", all[bad]);
  }));
  return last + 1;
}

// Folds each segment as a reduction would. `out` has the values of empty ones.
absl::Status FoldLongSegments(Fold kind, const Tensor& data, const Tensor& ids,
                              Tensor& out) {
  HR_ASSIGN_OR_RETURN(const AxisFold fold, FindAxisFold(kind, data.dtype()));
  HR_ASSIGN_OR_RETURN(Tensor totals,
                      Tensor::Allocate(fold.total_type, out.shape()));
  HR_RETURN_IF_ERROR(CastInto(out, totals));
  const int64_t width = data.size() / ids.size();
  for (int64_t first = 0, end = 0; first < ids.size(); first = end) {
    const int64_t id = IndexAt(ids, first);
    for (int64_t beyond = ids.size(); end < beyond;) {
      const int64_t middle = std::midpoint(end, beyond);
      IndexAt(ids, middle) > id ? beyond = middle : end = middle + 1;
    }
    fold.totals(
        data.data() + first * width * DataTypeSize(data.dtype()),
        {1, end - first, width},
        totals.mutable_data() + id * width * DataTypeSize(fold.total_type));
  }
  return CastInto(totals, out);
}

// An empty segment gives 1 for a product, and otherwise 0.
template <Fold kFold>
absl::Status Segment(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  const Tensor& data = ctx.input(0);
  const Tensor& ids = ctx.input(1);
  HR_ASSIGN_OR_RETURN(const int64_t count, CountSortedSegments(ids));
  TensorShape shape = data.shape();
  shape.set_dim(0, count);
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.Allocate(0, std::move(shape)));
  HR_RETURN_IF_ERROR(
      FillIdentity(kFold == Fold::kProduct ? kFold : Fold::kSum, *out));
  constexpr int64_t kLongSegment = 32;
  // A product that is taken in another order may overflow.
  if (kFold != Fold::kProduct && data.size() != 0 &&
      count <= ids.size() / kLongSegment && !IsIn(data.dtype(), kHalfTypes)) {
    return FoldLongSegments(kFold, data, ids, *out);
  }
  if (data.size() != 0 &&
      (kFold == Fold::kMinimum || kFold == Fold::kMaximum)) {
    // Any row of a segment will do as the start of its extremum.
    const int64_t width = data.size() / ids.size();
    for (int64_t i = 0; i < ids.size(); ++i) {
      if (i > 0 && IndexAt(ids, i) == IndexAt(ids, i - 1)) continue;
      CopyElements(data, i * width, *out, IndexAt(ids, i) * width, width);
    }
  }
  return FoldRows<kFold>(data, ids, *out);
}

// Registers the sorted and the unsorted op.
#define HR_SEGMENT_OPS(name, types, fold)                           \
  HR_REGISTER_OP("Segment" #name                                    \
                 "(data: T, segment_ids: Tindices) -> (output: T)") \
      .Attr("T: " #types)                                           \
      .Attr("Tindices: index")                                      \
      .Shape(SegmentShape)                                          \
      .Compute(Segment<fold>);                                      \
  HR_REGISTER_OP("UnsortedSegment" #name                            \
                 "(data: T, segment_ids: Tindices, num_segments: "  \
                 "Tnumsegments) -> (output: T)")                    \
      .Attr("T: " #types)                                           \
      .Attr("Tindices: index")                                      \
      .Attr("Tnumsegments: index = int32")                          \
      .Shape(UnsortedSegmentShape)                                  \
      .Compute(UnsortedSegment<fold>)

HR_SEGMENT_OPS(Sum, number, Fold::kSum);
HR_SEGMENT_OPS(Prod, number, Fold::kProduct);
HR_SEGMENT_OPS(Min, real, Fold::kMinimum);
HR_SEGMENT_OPS(Max, real, Fold::kMaximum);

absl::Status BincountShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const int64_t size, Count(c, 1));
  c.set_output(0, {size});
  return absl::OkStatus();
}

absl::Status DenseBincountShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape input, c.WithRankAtMost(0, 2));
  HR_ASSIGN_OR_RETURN(const int64_t size, Count(c, 1));
  if (input.rank() == 2) {
    c.set_output(0, {input.dim(0), size});
  } else if (input.has_rank()) {
    c.set_output(0, {size});
  }
  return absl::OkStatus();
}

// Empty weights stand for ones. A value past the last bin is dropped.
absl::Status CountValues(KernelContext& ctx, bool binary) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const Tensor& values = ctx.input(0);
  const Tensor& weights = ctx.input(2);
  if (weights.size() != 0 && weights.shape() != values.shape()) {
    return InvalidArgument("the weights must have shape ", values.shape(),
                           ", not ", weights.shape());
  }
  const int64_t bins = out->dim(-1);
  const int64_t width = out->rank() == 2 ? values.dim(1) : values.size();
  HR_RETURN_IF_ERROR(FillIdentity(Fold::kSum, *out));
  return Dispatch<kIndexTypes | kWideFloatTypes>(
      out->dtype(), [&]<typename T>() {
        const T* const given =
            weights.size() == 0 ? nullptr : weights.flat<T>().data();
        return Dispatch<kIndexTypes>(values.dtype(), [&]<typename Index>() {
          const absl::Span<const Index> all = values.flat<Index>();
          T* row = out->mutable_flat<T>().data();
          for (size_t first = 0; first < all.size();
               first += width, row += bins) {
            for (size_t i = first, end = first + width; i < end; ++i) {
              if (all[i] < 0)
                return InvalidArgument("cannot count the negative value ",
                                       all[i]);
              if (all[i] >= bins) continue;
              row[all[i]] = binary ? 1
                                   : Add()(row[all[i]],
                                           given == nullptr ? T(1) : given[i]);
            }
          }
          return absl::OkStatus();
        });
      });
}

HR_REGISTER_OP("Bincount(arr: int32, size: int32, weights: T) -> (bins: T)")
    .Attr("T: {index, float32, float64}")
    .Shape(BincountShape)
    .Compute([](KernelContext& ctx) { return CountValues(ctx, false); });
HR_REGISTER_OP(
    "DenseBincount(input: Tidx, size: Tidx, weights: T) -> (output: T)")
    .Attr("Tidx: index")
    .Attr("T: {index, float32, float64}")
    .Attr("binary_output: bool = false")
    .Shape(DenseBincountShape)
    .Compute([](KernelContext& ctx) {
      return CountValues(ctx, ctx.attr("binary_output").b());
    });

absl::Status HistogramShape(InferenceContext& c) {
  if (!c.input(1).IsCompatibleWith({2})) {
    return InvalidArgument("'value_range' must have shape [2], not ",
                           c.input(1));
  }
  HR_ASSIGN_OR_RETURN(const int64_t bins, Count(c, 2));
  if (bins == 0) return InvalidArgument("there must be at least one bin");
  c.set_output(0, {bins});
  return absl::OkStatus();
}

struct Bins {
  double low;
  double step;
  double last;
};

// Returns false if a value is NaN.
template <typename T>
HR_LOOP bool FindBins(Bins bins, const T* values, int64_t size, int32_t* out) {
  int has_nan = 0;
  for (int64_t i = 0; i < size; ++i) {
    const double place =
        (static_cast<double>(values[i]) - bins.low) / bins.step;
    has_nan |= std::isnan(place);
    out[i] = static_cast<int32_t>(std::min(bins.last, std::max(0.0, place)));
  }
  return has_nan == 0;
}

// Values outside the range count toward the bin at that end.
absl::Status Histogram(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  HR_ASSIGN_OR_RETURN(const Tensor range,
                      Cast(ctx.input(1), DataType::kFloat64));
  const double low = range.flat<double>()[0];
  const double high = range.flat<double>()[1];
  const double last = out->size() - 1;
  const double step = high / out->size() - low / out->size();
  if (!(step > 0) || std::isinf(step)) {
    return InvalidArgument("'value_range' must be finite and rise, got [", low,
                           ", ", high, "]");
  }
  return ComputeAs(DataType::kInt64, *out, [&](Tensor& result) {
    const absl::Span<int64_t> counts = result.mutable_flat<int64_t>();
    std::ranges::fill(counts, 0);
    return Dispatch<kRealTypes>(ctx.input(0).dtype(), [&]<typename T>() {
      const auto find =
          ForThisCpu<&FindBins<T>, IsIn(kDataTypeOf<T>, kVectorTypes)>();
      const absl::Span<const T> values = ctx.input(0).flat<T>();
      int32_t found[kTileSize];
      for (size_t first = 0; first < values.size(); first += kTileSize) {
        const absl::Span<const T> tile = values.subspan(first, kTileSize);
        if (!find({low, step, last}, tile.data(), tile.size(), found)) {
          return InvalidArgument("a value is NaN");
        }
        for (size_t i = 0; i < tile.size(); ++i) ++counts[found[i]];
      }
      return absl::OkStatus();
    });
  });
}

HR_REGISTER_OP(
    "HistogramFixedWidth(values: T, value_range: T, nbins: int32) -> (out: "
    "dtype)")
    .Attr("T: real")
    .Attr("dtype: index = int32")
    .Shape(HistogramShape)
    .Compute(Histogram);

}  // namespace
}  // namespace headrace::math
