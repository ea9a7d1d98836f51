#include <algorithm>
#include <complex>
#include <string_view>

#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/array/strided_copy.h"
#include "headrace/kernels/math/cast.h"
#include "headrace/kernels/math/matrix_product.h"

namespace headrace::math {
namespace {

// Integers are multiplied in int64, which wraps as the narrower ones do.
constexpr TypeSet kProductTypes =
    kWideFloatTypes | kComplexTypes | TypesOf(DataType::kInt64);

// Rows that are multiplied between two checks for cancellation.
constexpr int64_t kRowsPerStep = 768;

// The attributes that turn each operand over, and whether they also conjugate.
struct Flags {
  std::string_view flip_a;
  std::string_view flip_b;
  bool conjugate;
};
constexpr Flags kTransposes = {"transpose_a", "transpose_b", false};
constexpr Flags kAdjoints = {"adj_x", "adj_y", true};

template <const Flags& kFlags>
absl::Status ProductShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape a, c.WithRankAtLeast(0, 2));
  HR_ASSIGN_OR_RETURN(const TensorShape b, c.WithRankAtLeast(1, 2));
  const int a_rows = c.attr(kFlags.flip_a).b() ? -1 : -2;
  const int b_rows = c.attr(kFlags.flip_b).b() ? -1 : -2;
  const int a_columns = -3 - a_rows;
  const int b_columns = -3 - b_rows;
  if (!TensorShape({a.dim(a_columns)}).IsCompatibleWith({b.dim(b_rows)})) {
    return InvalidArgument("cannot multiply shapes ", a, " and ", b, ": ",
                           a.dim(a_columns), " columns meet ", b.dim(b_rows),
                           " rows");
  }
  HR_ASSIGN_OR_RETURN(const TensorShape batch,
                      BroadcastShapes(a.Subshape(0, a.rank() - 2),
                                      b.Subshape(0, b.rank() - 2)));
  c.set_output(0, batch.Concatenate({a.dim(a_rows), b.dim(b_columns)}));
  return absl::OkStatus();
}

// An operand as Ts, with each of its matrices turned over if `flip`.
template <typename T>
absl::StatusOr<Tensor> Operand(const Tensor& input, bool flip, bool conjugate) {
  HR_ASSIGN_OR_RETURN(Tensor x, Cast(input, kDataTypeOf<T>));
  if (!flip) return x;
  const int64_t rows = x.dim(-2);
  const int64_t columns = x.dim(-1);
  TensorShape shape = x.shape();
  shape.set_dim(-2, columns);
  shape.set_dim(-1, rows);
  HR_ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(x.dtype(), shape));
  const int64_t each = rows * columns;
  if (each == 0) return out;
  CopyStrided(
      x, 0, out, 0,
      {{x.size() / each, each, each}, {columns, 1, rows}, {rows, columns, 1}});
  if constexpr (IsIn(kDataTypeOf<T>, kComplexTypes)) {
    if (conjugate) {
      for (T& value : out.mutable_flat<T>()) value = std::conj(value);
    }
  }
  return out;
}

// The matrix of `operand` that broadcasts to matrix `index` of `out`.
template <typename T>
const T* MatrixAt(const Tensor& operand, const Tensor& out, int64_t index) {
  const T* matrix = operand.flat<T>().data();
  int64_t stride = operand.dim(-2) * operand.dim(-1);
  for (int axis = -3; axis >= -operand.rank(); --axis) {
    matrix += index % operand.dim(axis) * stride;
    stride *= operand.dim(axis);
    index /= out.dim(axis);
  }
  return matrix;
}

template <typename T>
absl::Status MultiplyAll(const KernelContext& ctx, const Flags& flags,
                         Tensor& out) {
  // One row times a turned matrix is that matrix times a column.
  if (const Tensor &row = ctx.input(0), &matrix = ctx.input(1);
      std::is_floating_point_v<T> && matrix.dtype() == out.dtype() &&
      out.rank() == 2 && out.dim(0) == 1 && ctx.attr(flags.flip_b).b()) {
    MultiplyMatrices(matrix.flat<T>().data(), row.flat<T>().data(),
                     out.mutable_flat<T>().data(), out.size(), row.size(), 1);
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(
      const Tensor a,
      Operand<T>(ctx.input(0), ctx.attr(flags.flip_a).b(), flags.conjugate));
  HR_ASSIGN_OR_RETURN(
      const Tensor b,
      Operand<T>(ctx.input(1), ctx.attr(flags.flip_b).b(), flags.conjugate));
  const int64_t depth = a.dim(-1);
  const int64_t columns = out.dim(-1);
  // With only one matrix on the right, those on the left are one tall matrix.
  const int64_t rows = b.rank() == 2 ? out.size() / columns : out.dim(-2);
  T* product = out.mutable_flat<T>().data();
  for (int64_t index = 0; index < out.size() / columns / rows; ++index) {
    for (int64_t row = 0; row < rows; row += kRowsPerStep) {
      HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
      MultiplyMatrices(MatrixAt<T>(a, out, index) + row * depth,
                       MatrixAt<T>(b, out, index),
                       product + (index * rows + row) * columns,
                       std::min(kRowsPerStep, rows - row), depth, columns);
    }
  }
  return absl::OkStatus();
}

template <const Flags& kFlags>
absl::Status MatMul(KernelContext& ctx) {
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const DataType dtype = IsIn(out->dtype(), kIntegerTypes)
                             ? DataType::kInt64
                             : ComputeDataType(out->dtype());
  return ComputeAs(dtype, *out, [&](Tensor& result) {
    return Dispatch<kProductTypes>(dtype, [&]<typename T>() {
      return MultiplyAll<T>(ctx, kFlags, result);
    });
  });
}

// The `grad_` attributes only tell a compiler where a product came from.
HR_REGISTER_OP("MatMul(a: T, b: T) -> (product: T)")
    .Attr("T: number")
    .Attr("transpose_a: bool = false")
    .Attr("transpose_b: bool = false")
    .Attr("grad_a: bool = false")
    .Attr("grad_b: bool = false")
    .Shape([](InferenceContext& c) {
      HR_RETURN_IF_ERROR(c.WithRank(0, 2).status());
      HR_RETURN_IF_ERROR(c.WithRank(1, 2).status());
      return ProductShape<kTransposes>(c);
    })
    .Compute(MatMul<kTransposes>);

HR_REGISTER_OP("BatchMatMulV2(x: T, y: T) -> (output: T)")
    .Attr("T: number")
    .Attr("adj_x: bool = false")
    .Attr("adj_y: bool = false")
    .Attr("grad_x: bool = false")
    .Attr("grad_y: bool = false")
    .Shape(ProductShape<kAdjoints>)
    .Compute(MatMul<kAdjoints>);

}  // namespace
}  // namespace headrace::math
