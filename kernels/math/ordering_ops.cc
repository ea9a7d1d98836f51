// Ops that find elements by their order.

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "headrace/framework/batching/rules.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/math/batching_rules.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/math/extrema.h"
#include "headrace/kernels/math/fold.h"
#include "headrace/kernels/math/largest.h"

namespace headrace::math {
namespace {

absl::Status ArgExtremumShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRankAtLeast(0, 1));
  if (!shape.has_rank()) return absl::OkStatus();
  if (const std::optional<int64_t> dimension = c.input_int(1)) {
    HR_ASSIGN_OR_RETURN(const int axis,
                        CanonicalAxis(*dimension, shape.rank()));
    shape.RemoveDim(axis);
  } else {
    shape = TensorShape::UnknownOfRank(shape.rank() - 1);
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

template <Fold kFold>
absl::Status ArgExtremum(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const Tensor& input = ctx.input(0);
  HR_ASSIGN_OR_RETURN(const int axis,
                      CanonicalAxis(IndexAt(ctx.input(1), 0), input.rank()));
  if (input.dim(axis) == 0) {
    return InvalidArgument("axis ", axis, " is empty in shape ", input.shape());
  }
  HR_ASSIGN_OR_RETURN(const Tensor x,
                      Cast(input, input.dtype() == DataType::kBool
                                      ? DataType::kUint8
                                      : ComputeDataType(input.dtype())));
  return ComputeAs(DataType::kInt64, *out, [&](Tensor& indices) {
    return FindExtrema(kFold, x, AxisView::Of(x.shape(), axis),
                       indices.mutable_flat<int64_t>().data());
  });
}

void ArgExtremumAttrs(OpBuilder& op) {
  op.Attr("T: {real, bool}")
      .Attr("Tidx: index = int32")
      .Attr("output_type: {int16, uint16, index} = int64")
      .Shape(ArgExtremumShape);
}

HR_REGISTER_OP("ArgMax(input: T, dimension: Tidx) -> (output: output_type)")
    .With(ArgExtremumAttrs)
    .Batching(batching::AlongAxes<0, 1>)
    .Compute(ArgExtremum<Fold::kMaximum>);
HR_REGISTER_OP("ArgMin(input: T, dimension: Tidx) -> (output: output_type)")
    .With(ArgExtremumAttrs)
    .Batching(batching::AlongAxes<0, 1>)
    .Compute(ArgExtremum<Fold::kMinimum>);

// Sorting is compiled once, for integers that are ordered as the elements are.
// NaN is above every number, and the two zeros are equal.
template <typename T>
int64_t OrderKey(T x) {
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  if constexpr (std::is_same_v<T, uint64_t>) {
    return x ^ ~kLargest;
  } else if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    if (x != x) return kLargest;
    const int64_t magnitude = std::bit_cast<int64_t>(double{x}) & kLargest;
    return x < 0 ? -magnitude : magnitude;
  }
}

absl::StatusOr<Tensor> OrderKeys(const Tensor& x) {
  if (x.dtype() == DataType::kInt64) return x;
  HR_ASSIGN_OR_RETURN(Tensor keys,
                      Tensor::Allocate(DataType::kInt64, x.shape()));
  HR_RETURN_IF_ERROR(Dispatch<kRealTypes>(x.dtype(), [&]<typename T>() {
    std::ranges::transform(x.flat<T>(), keys.mutable_flat<int64_t>().begin(),
                           OrderKey<ComputeType<T>>);
    return absl::OkStatus();
  }));
  return keys;
}

absl::Status TopKShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, c.WithRankAtLeast(0, 1));
  HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
  const std::optional<int64_t> k = c.input_int(1);
  if (k && (*k < 0 || (shape.dim(-1) != kUnknownDim && *k > shape.dim(-1)))) {
    return InvalidArgument("cannot take the top ", *k,
                           " along the last axis of shape ", shape);
  }
  shape.set_dim(shape.rank() - 1, k.value_or(kUnknownDim));
  c.set_output(0, shape);
  c.set_output(1, shape);
  return absl::OkStatus();
}

// So few are ordered by comparing all pairs, which takes no branch.
constexpr int64_t kTinyRow = 6;

// Puts the positions of the `k` largest keys first, in stable order.
void OrderLargest(const int64_t* keys, int64_t k, absl::Span<int64_t> order) {
  if (const int64_t size = std::ssize(order); size <= kTinyRow) {
    for (int64_t i = 0; i < size; ++i) {
      int64_t rank = 0;
      for (int64_t j = 0; j < kTinyRow && j < size; ++j) {
        rank += (keys[j] > keys[i]) | ((keys[j] == keys[i]) & (j < i));
      }
      order[rank] = i;
    }
    return;
  }
  std::iota(order.begin(), order.end(), 0);
  const auto before = [keys](int64_t a, int64_t b) {
    return keys[a] != keys[b] ? keys[a] > keys[b] : a < b;
  };
  // A heap of few turns most others away with one comparison.
  constexpr int64_t kFew = 16;
  if (k <= std::ssize(order) / kFew) {
    return std::partial_sort(order.begin(), order.begin() + k, order.end(),
                             before);
  }
  std::nth_element(order.begin(), order.begin() + k, order.end(), before);
  std::sort(order.begin(), order.begin() + k, before);
}

absl::Status FindAnyLargest(const KernelContext& ctx, Tensor& indices) {
  const int64_t width = ctx.input(0).dim(-1), k = indices.dim(-1);
  HR_ASSIGN_OR_RETURN(const Tensor keys, OrderKeys(ctx.input(0)));
  HR_ASSIGN_OR_RETURN(Tensor scratch,
                      Tensor::Allocate(DataType::kInt64, {width}));
  const absl::Span<int64_t> order = scratch.mutable_flat<int64_t>();
  for (int64_t row = 0; row < keys.size() / width; ++row) {
    HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
    OrderLargest(&keys.flat<int64_t>()[row * width], k, order);
    std::copy_n(order.begin(), k, &indices.mutable_flat<int64_t>()[row * k]);
  }
  return absl::OkStatus();
}

// For elements that a T holds exactly.
template <typename T>
absl::Status FindNarrowLargest(const KernelContext& ctx, Tensor& indices) {
  HR_ASSIGN_OR_RETURN(const Tensor x, Cast(ctx.input(0), kDataTypeOf<T>));
  const int64_t width = x.dim(-1), k = indices.dim(-1);
  LargestFinder finder;
  for (int64_t row = 0; row < x.size() / width; ++row) {
    HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
    finder.Find(x.flat<T>().subspan(row * width, width),
                indices.mutable_flat<int32_t>().subspan(row * k, k));
  }
  return absl::OkStatus();
}

// The result is always sorted, which `sorted = false` allows too.
absl::Status TopK(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * values, ctx.AllocateInferred());
  const Tensor& x = ctx.input(0);
  const bool is_narrow =
      DataTypeSize(x.dtype()) <= 4 && x.dtype() != DataType::kUint32 &&
      x.dim(-1) > kTinyRow && std::in_range<int32_t>(x.dim(-1));
  const auto find = !is_narrow                     ? FindAnyLargest
                    : IsIn(x.dtype(), kFloatTypes) ? FindNarrowLargest<float>
                                                   : FindNarrowLargest<int32_t>;
  return ComputeAs(is_narrow ? DataType::kInt32 : DataType::kInt64,
                   ctx.output(1), [&](Tensor& indices) -> absl::Status {
                     HR_RETURN_IF_ERROR(find(ctx, indices));
                     const int64_t width = x.dim(-1), k = indices.dim(-1);
                     DispatchBySize(x.dtype(), [&]<typename T>() {
                       const T* row = x.bits<T>().data();
                       T* const out = values->mutable_bits<T>().data();
                       for (int64_t first = 0; first < indices.size();
                            first += k, row += width) {
                         for (int64_t i = first; i < first + k; ++i)
                           out[i] = row[IndexAt(indices, i)];
                       }
                     });
                     return absl::OkStatus();
                   });
}

HR_REGISTER_OP("TopKV2(input: T, k: Tk) -> (values: T, indices: index_type)")
    .Attr("sorted: bool = true")
    .Attr("T: real")
    .Attr("Tk: index = int32")
    .Attr("index_type: {int16, index} = int32")
    .Shape(TopKShape)
    .Compute(TopK);

absl::Status BoundShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape sorted, c.WithRank(0, 2));
  HR_ASSIGN_OR_RETURN(TensorShape values, c.WithRank(1, 2));
  if (!values.IsCompatibleWith({sorted.dim(0), kUnknownDim})) {
    return InvalidArgument("there are ", sorted.dim(0), " sorted rows, but ",
                           values.dim(0), " rows of values");
  }
  c.set_output(0, std::move(values));
  return absl::OkStatus();
}

// How many leading elements of a row are `Before` each of that row's values.
template <typename Before>
absl::Status Bound(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const Tensor& sorted = ctx.input(0);
  return ComputeAs(DataType::kInt64, *out, [&](Tensor& counts) {
    return Dispatch<kRealTypes | TypesOf(DataType::kString)>(
        sorted.dtype(), [&]<typename T>() {
          const absl::Span<const T> values = ctx.input(1).flat<T>();
          for (int64_t i = 0; i < counts.size(); ++i) {
            const absl::Span<const T> row = sorted.flat<T>().subspan(
                i / counts.dim(1) * sorted.dim(1), sorted.dim(1));
            const auto end = std::partition_point(
                row.begin(), row.end(),
                [&](const T& x) { return Before()(x, values[i]); });
            counts.mutable_flat<int64_t>()[i] = end - row.begin();
          }
          return absl::OkStatus();
        });
  });
}

struct NotAfter {
  bool operator()(const auto& x, const auto& y) const { return !(y < x); }
};

HR_REGISTER_OP("LowerBound(sorted_inputs: T, values: T) -> (output: out_type)")
    .Attr("T: {real, string}")
    .Attr("out_type: index = int32")
    .Shape(BoundShape)
    .Batching(batching::Search)
    .Compute(Bound<std::less<>>);
HR_REGISTER_OP("UpperBound(sorted_inputs: T, values: T) -> (output: out_type)")
    .Attr("T: {real, string}")
    .Attr("out_type: index = int32")
    .Shape(BoundShape)
    .Batching(batching::Search)
    .Compute(Bound<NotAfter>);

}  // namespace
}  // namespace headrace::math
