// Reductions and running totals.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <type_traits>

#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/math/axis_folds.h"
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

absl::StatusOr<Tensor> FoldOnce(Fold kind, const Tensor& x, AxisView view) {
  HR_ASSIGN_OR_RETURN(const AxisFold fold, FindAxisFold(kind, x.dtype()));
  HR_ASSIGN_OR_RETURN(
      Tensor out, Tensor::Allocate(fold.total_type, {view.outer * view.inner}));
  fold.totals(x.data(), view, out.mutable_data());
  return out;
}

// The loop for a reduction of the last axis alone, if it is one and has one.
std::optional<ElementwiseLoop> FindRowLoop(Fold kind, DataType dtype, int rank,
                                           const Tensor* axes) {
  if (axes == nullptr || axes->size() != 1 || rank < 1 ||
      IsIn(dtype, kHalfTypes) ||
      (IndexAt(*axes, 0) != -1 && IndexAt(*axes, 0) != rank - 1)) {
    return {};
  }
  const absl::StatusOr<AxisFold> fold =
      FindAxisFold(kind, dtype == DataType::kBool ? DataType::kUint8 : dtype);
  if (!fold.ok()) return {};
  return ElementwiseLoop{.fold = fold->rows};
}

// Folds each run of neighboring axes in one pass. Input 0 is not empty.
absl::StatusOr<Tensor> FoldAxes(Fold fold, const KernelContext& ctx) {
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
          x, FoldOnce(fold, x, {x.size() / run / inner, run, inner}));
      run = 1;
    }
    if (axis >= 0) inner *= input.dim(axis);
  }
  return x;
}

template <Fold kFold>
absl::Status Reduce(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  if (const Tensor& x = ctx.input(0); x.size() != 0) {
    if (const auto loop =
            FindRowLoop(kFold, x.dtype(), x.rank(), &ctx.input(1))) {
      loop->fold(x.data(), out->mutable_data(), out->size(), x.dim(-1));
      return absl::OkStatus();
    }
    HR_ASSIGN_OR_RETURN(const Tensor totals, FoldAxes(kFold, ctx));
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
  HR_ASSIGN_OR_RETURN(Tensor sums, FoldAxes(Fold::kSum, ctx));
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
      .Shape(ReductionShape)
      .Batching(batching::Reduce);
}

template <Fold kFold>
void Folding(OpBuilder& op) {
  op.With(Reduction).Compute(Reduce<kFold>);
  RegisterLoop(op.def().name, [](const Node& node) {
    const Output& x = node.input(0);
    return FindRowLoop(kFold, x.dtype(), x.shape().rank(),
                       node.input(1).constant());
  });
}

HR_REGISTER_OP("Sum(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: number")
    .With(Folding<Fold::kSum>);
HR_REGISTER_OP("Prod(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: number")
    .With(Folding<Fold::kProduct>);
HR_REGISTER_OP("Mean(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: number")
    .With(Reduction)
    .Compute(Mean);
HR_REGISTER_OP("Min(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: real")
    .With(Folding<Fold::kMinimum>);
HR_REGISTER_OP("Max(input: T, reduction_indices: Tidx) -> (output: T)")
    .Attr("T: real")
    .With(Folding<Fold::kMaximum>);
HR_REGISTER_OP("All(input: bool, reduction_indices: Tidx) -> (output: bool)")
    .With(Folding<Fold::kMinimum>);
HR_REGISTER_OP("Any(input: bool, reduction_indices: Tidx) -> (output: bool)")
    .With(Folding<Fold::kMaximum>);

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
  const int64_t step = reverse ? -view.inner : view.inner;
  for (int64_t block = 0; block < view.outer; ++block) {
    int64_t at =
        (block * view.size + (reverse ? view.size - 1 : 0)) * view.inner;
    if (view.inner == 1) {
      T total = identity;
      for (int64_t i = 0; i < view.size; ++i, at += step) {
        const T next = F()(total, in[at]);
        totals[at] = exclusive ? total : next;
        total = next;
      }
      continue;
    }
    for (int64_t j = at; j < at + view.inner; ++j) {
      totals[j] = exclusive ? identity : F()(identity, in[j]);
    }
    for (int64_t i = 1; i < view.size; ++i, at += step) {
      const T* const terms = in + (exclusive ? at : at + step);
      const T* const before = totals + at;
      T* const row = totals + at + step;
      for (int64_t j = 0; j < view.inner; ++j)
        row[j] = F()(before[j], terms[j]);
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
