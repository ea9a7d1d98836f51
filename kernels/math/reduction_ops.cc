// Reductions and running totals. The order in which a result's terms are
// combined does not depend on the leading axes, so batching keeps its bits.

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/math/batching_rules.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/math/fold.h"

namespace headrace::math {
namespace {

// Bit i stands for axis i.
using AxisSet = uint64_t;

bool Contains(AxisSet axes, int axis) { return (axes >> axis & 1) != 0; }

absl::StatusOr<AxisSet> ReadAxes(const Tensor& indices, int rank) {
  AxisSet axes = 0;
  for (int64_t i = 0; i < indices.size(); ++i) {
    HR_ASSIGN_OR_RETURN(const int axis,
                        CanonicalAxis(IndexAt(indices, i), rank));
    if (Contains(axes, axis)) {
      return InvalidArgument("axis ", axis, " is listed twice");
    }
    axes |= AxisSet{1} << axis;
  }
  return axes;
}

absl::Status ReductionShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRankAtMost(1, 1).status());
  const TensorShape& input = c.input(0);
  const bool keep_dims = c.attr("keep_dims").b();
  if (!input.has_rank()) return absl::OkStatus();
  if (c.input_constant(1) == nullptr) {
    if (keep_dims) c.set_output(0, TensorShape::UnknownOfRank(input.rank()));
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(const AxisSet axes,
                      ReadAxes(*c.input_constant(1), input.rank()));
  TensorShape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!Contains(axes, axis)) {
      shape.AddDim(input.dim(axis));
    } else if (keep_dims) {
      shape.AddDim(1);
    }
  }
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

// The widest type of T's kind. A sum kept in it loses nothing that T can show.
template <typename T>
using Widest = std::conditional_t<
    std::is_integral_v<T>,
    std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>,
    std::conditional_t<std::is_floating_point_v<T>, double, Complex128>>;

// Independent partial results let the compiler use vectors.
template <typename F, typename Total, typename T>
Total FoldRun(const T* x, int64_t size) {
  constexpr int kLanes = 16;
  Total total = x[0];
  int64_t i = 1;
  if (size >= 2 * kLanes) {
    std::array<Total, kLanes> lanes;
    std::copy_n(x + i, kLanes, lanes.begin());
    for (i += kLanes; i + kLanes <= size; i += kLanes) {
      for (int j = 0; j < kLanes; ++j) {
        lanes[j] = F()(lanes[j], Total(x[i + j]));
      }
    }
    for (const Total lane : lanes) total = F()(total, lane);
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (; i < size; ++i) total = F()(total, Total(x[i]));
  return total;
}

template <typename F, typename Total, typename T>
void FoldAxis(const T* x, AxisView view, Total* __restrict out) {
  for (int64_t block = 0; block < view.outer; ++block) {
    if (view.inner == 1) {
      *out = FoldRun<F, Total>(x, view.size);
    } else {
      std::copy_n(x, view.inner, out);
      for (int64_t i = 1; i < view.size; ++i) {
        const T* row = x + i * view.inner;
        for (int64_t j = 0; j < view.inner; ++j) {
          out[j] = F()(out[j], Total(row[j]));
        }
      }
    }
    x += view.size * view.inner;
    out += view.inner;
  }
}

// Sums and products come back in the widest dtype of their kind.
template <Fold kFold>
absl::StatusOr<Tensor> FoldOnce(const Tensor& x, AxisView view) {
  return DispatchFold<kFold>(
      x.dtype(), [&]<typename F, typename T>() -> absl::StatusOr<Tensor> {
        constexpr bool kGrows = kFold == Fold::kSum || kFold == Fold::kProduct;
        using Total = std::conditional_t<kGrows, Widest<T>, T>;
        HR_ASSIGN_OR_RETURN(
            Tensor out,
            Tensor::Allocate(kDataTypeOf<Total>, {view.outer * view.inner}));
        FoldAxis<F>(x.flat<T>().data(), view, out.mutable_flat<Total>().data());
        return out;
      });
}

// Folds each run of neighboring axes in one pass. Input 0 is not empty.
template <Fold kFold>
absl::StatusOr<Tensor> FoldAxes(const KernelContext& ctx) {
  const Tensor& input = ctx.input(0);
  HR_ASSIGN_OR_RETURN(const AxisSet axes, ReadAxes(ctx.input(1), input.rank()));
  HR_ASSIGN_OR_RETURN(Tensor x,
                      input.dtype() == DataType::kBool
                          ? input.Reinterpreted(DataType::kUint8, input.shape())
                          : Cast(input, ComputeDataType(input.dtype())));
  int64_t inner = 1;
  int64_t run = 1;
  for (int axis = input.rank() - 1; axis >= -1; --axis) {
    if (axis >= 0 && Contains(axes, axis)) {
      run *= input.dim(axis);
      continue;
    }
    if (run > 1) {
      HR_ASSIGN_OR_RETURN(
          x, FoldOnce<kFold>(x, {x.size() / run / inner, run, inner}));
      run = 1;
    }
    if (axis >= 0) inner *= input.dim(axis);
  }
  return x;
}

template <Fold kFold>
absl::Status Reduce(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  if (ctx.input(0).size() != 0) {
    HR_ASSIGN_OR_RETURN(const Tensor totals, FoldAxes<kFold>(ctx));
    return CastInto(totals, *out);
  }
  if (out->dtype() != DataType::kBool) return FillIdentity(kFold, *out);
  std::ranges::fill(out->mutable_flat<bool>(), kFold == Fold::kMinimum);
  return absl::OkStatus();
}

absl::Status Mean(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  if (ctx.input(0).size() == 0) {
    return Dispatch<kNumberTypes>(out->dtype(), [&]<typename T>() {
      const float mean = std::is_integral_v<T> ? 0 : NAN;
      std::ranges::fill(out->mutable_flat<T>(), T(mean));
      return absl::OkStatus();
    });
  }
  HR_ASSIGN_OR_RETURN(Tensor sums, FoldAxes<Fold::kSum>(ctx));
  const int64_t count = ctx.input(0).size() / out->size();
  if (count > 1) {
    constexpr TypeSet kWidestTypes =
        TypesOf(DataType::kInt64, DataType::kUint64, DataType::kFloat64,
                DataType::kComplex128);
    HR_RETURN_IF_ERROR(Dispatch<kWidestTypes>(sums.dtype(), [&]<typename T>() {
      for (T& sum : sums.mutable_flat<T>()) sum /= count;
      return absl::OkStatus();
    }));
  }
  return CastInto(sums, *out);
}

void Reduction(OpBuilder& op) {
  op.Attr("keep_dims: bool = false")
      .Attr("Tidx: index = int32")
      .Shape(ReductionShape);
}

HR_REGISTER_OP("Sum(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: number")
    .With(Reduction)
    .Batching(batching::Reduce)
    .Compute(Reduce<Fold::kSum>);
HR_REGISTER_OP("Prod(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: number")
    .With(Reduction)
    .Batching(batching::Reduce)
    .Compute(Reduce<Fold::kProduct>);
HR_REGISTER_OP("Mean(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: number")
    .With(Reduction)
    .Batching(batching::Reduce)
    .Compute(Mean);
HR_REGISTER_OP("Min(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: real")
    .With(Reduction)
    .Batching(batching::Reduce)
    .Compute(Reduce<Fold::kMinimum>);
HR_REGISTER_OP("Max(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: real")
    .With(Reduction)
    .Batching(batching::Reduce)
    .Compute(Reduce<Fold::kMaximum>);
HR_REGISTER_OP("All(input: bool, reduction_indices: Tidx) -> (output: bool)")
    .With(Reduction)
    .Batching(batching::Reduce)
    .Compute(Reduce<Fold::kMinimum>);
HR_REGISTER_OP("Any(input: bool, reduction_indices: Tidx) -> (output: bool)")
    .With(Reduction)
    .Batching(batching::Reduce)
    .Compute(Reduce<Fold::kMaximum>);

absl::Status ScanShape(InferenceContext& c) {
  HR_RETURN_IF_ERROR(c.WithRank(1, 0).status());
  if (c.input(0).has_rank() && c.input_int(1)) {
    HR_RETURN_IF_ERROR(
        CanonicalAxis(*c.input_int(1), c.input(0).rank()).status());
  }
  return UnchangedShape(c);
}

// Fills `out` with the running totals of `x`, whose dtype is T's.
template <typename F, typename T>
absl::Status ScanAxis(const KernelContext& ctx, const Tensor& x, T identity,
                      Tensor& out) {
  HR_ASSIGN_OR_RETURN(const int axis,
                      CanonicalAxis(IndexAt(ctx.input(1), 0), x.rank()));
  const AxisView view = AxisView::Of(x.shape(), axis);
  const bool exclusive = ctx.attr("exclusive").b();
  const bool reverse = ctx.attr("reverse").b();
  const T* in = x.flat<T>().data();
  T* totals = out.mutable_flat<T>().data();
  for (int64_t line = 0; line < view.outer * view.inner; ++line) {
    const int64_t first =
        line / view.inner * view.size * view.inner + line % view.inner;
    T total = identity;
    for (int64_t i = 0; i < view.size; ++i) {
      const int64_t at = first + (reverse ? view.size - 1 - i : i) * view.inner;
      const T next = F()(total, in[at]);
      totals[at] = exclusive ? total : next;
      total = next;
    }
  }
  return absl::OkStatus();
}

template <Fold kFold>
absl::Status Scan(KernelContext& ctx) {
  return ComputeWidened(ctx, [&](const Tensor& x, Tensor& out) {
    return DispatchFold<kFold>(x.dtype(), [&]<typename F, typename T>() {
      return ScanAxis<F>(ctx, x, Identity<T>(kFold), out);
    });
  });
}

struct LogAddExp {
  template <typename T>
  T operator()(T x, T y) const {
    const T larger = Maximum()(x, y);
    if (std::isinf(larger)) return larger;
    return larger + std::log1p(std::exp(-std::abs(x - y)));
  }
};

absl::Status CumulativeLogsumexp(KernelContext& ctx) {
  return ComputeWidened(ctx, [&](const Tensor& x, Tensor& out) {
    return Dispatch<kWideFloatTypes>(x.dtype(), [&]<typename T>() {
      return ScanAxis<LogAddExp>(ctx, x, Identity<T>(Fold::kMaximum), out);
    });
  });
}

void Cumulative(OpBuilder& op) {
  op.Attr("exclusive: bool = false")
      .Attr("reverse: bool = false")
      .Attr("Tidx: index = int32")
      .Shape(ScanShape);
}

HR_REGISTER_OP("Cumsum(x: T, axis: Tidx) -> (out: T)")
    .Attr("T: number")
    .With(Cumulative)
    .Batching(batching::Reduce)
    .Compute(Scan<Fold::kSum>);
HR_REGISTER_OP("Cumprod(x: T, axis: Tidx) -> (out: T)")
    .Attr("T: number")
    .With(Cumulative)
    .Batching(batching::Reduce)
    .Compute(Scan<Fold::kProduct>);
HR_REGISTER_OP("CumulativeLogsumexp(x: T, axis: Tidx) -> (out: T)")
    .Attr("T: floating")
    .With(Cumulative)
    .Compute(CumulativeLogsumexp);

}  // namespace
}  // namespace headrace::math
