// Linear algebra on real matrices, by Eigen. Pipelines use it on few and small
// ones, so all of it is compiled once, for double.

#include <algorithm>
#include <cmath>

#include "Eigen/Cholesky"
#include "Eigen/Eigenvalues"
#include "Eigen/LU"
#include "Eigen/QR"
#include "Eigen/SVD"
#include "absl/container/inlined_vector.h"
#include "headrace/framework/op.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/cast.h"

namespace headrace::math {
namespace {

using Matrix = Eigen::MatrixXd;
using RowMajorMatrix =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Matrices = absl::InlinedVector<Matrix, 3>;

// Computes the outputs for one matrix of each input, of which the first is not
// empty. Outputs that it leaves out must have no elements.
using MatrixFunction = absl::StatusOr<Matrices> (*)(const Node& node,
                                                    const Matrices& inputs);

TensorShape BatchOf(const TensorShape& matrices) {
  return matrices.Subshape(0, matrices.rank() - 2);
}

// Makes `result` item `index` of `out`, whose items have its size.
absl::Status Store(const Matrix& result, int64_t index, Tensor& out) {
  const RowMajorMatrix rows = result;
  return Dispatch<kFloatTypes>(out.dtype(), [&]<typename T>() {
    std::transform(rows.data(), rows.data() + rows.size(),
                   out.mutable_flat<T>().begin() + index * rows.size(),
                   Convert<T, double>);
    return absl::OkStatus();
  });
}

absl::Status MapMatrices(KernelContext& ctx, MatrixFunction function) {
  HR_RETURN_IF_ERROR(ctx.AllocateInferred().status());
  const Tensor& first = ctx.input(0);
  const int64_t count = BatchOf(first.shape()).num_elements();
  if (count != 0 && first.size() == 0) {
    return InvalidArgument("the matrices of shape ", first.shape(),
                           " are empty");
  }
  for (int64_t index = 0; index < count; ++index) {
    HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
    Matrices inputs;
    for (const Tensor* input : ctx.inputs()) {
      const int64_t size = input->size() / count;
      HR_ASSIGN_OR_RETURN(
          const Tensor matrix,
          Cast(input->View(index * size, {size}), DataType::kFloat64));
      inputs.push_back(Eigen::Map<const RowMajorMatrix>(
          matrix.flat<double>().data(), input->dim(-2), input->dim(-1)));
    }
    HR_ASSIGN_OR_RETURN(const Matrices results, function(ctx.node(), inputs));
    for (size_t i = 0; i < results.size(); ++i) {
      HR_RETURN_IF_ERROR(Store(results[i], index, ctx.output(i)));
    }
  }
  return absl::OkStatus();
}

auto OnMatrices(MatrixFunction function) {
  return [function](OpBuilder& op) {
    op.Attr("T: floating").Factory([function](const Node&) -> Kernel {
      return
          [function](KernelContext& ctx) { return MapMatrices(ctx, function); };
    });
  };
}

// The shape of input 0, whose matrices must be square.
absl::StatusOr<TensorShape> Square(const InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape shape, c.WithRankAtLeast(0, 2));
  const int64_t size = std::max(shape.dim(-2), shape.dim(-1));
  const TensorShape square = BatchOf(shape).Concatenate({size, size});
  if (square.IsCompatibleWith(shape)) return square;
  return InvalidArgument("the matrices of shape ", shape, " are not square");
}

absl::Status SquareShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, Square(c));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::Status SolutionShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(TensorShape shape, Square(c));
  HR_ASSIGN_OR_RETURN(const TensorShape rhs, c.WithRankAtLeast(1, 2));
  shape.set_dim(-1, kUnknownDim);
  HR_ASSIGN_OR_RETURN(shape, shape.Merge(rhs));
  c.set_output(0, std::move(shape));
  return absl::OkStatus();
}

absl::StatusOr<Matrices> SolveFor(const Node& node, const Matrix& matrix,
                                  const Matrix& rhs) {
  const Eigen::PartialPivLU<Matrix> lu(
      node.attr("adjoint").b() ? Matrix(matrix.transpose()) : matrix);
  if (!(lu.matrixLU().diagonal().array().abs() > 0).all()) {
    return InvalidArgument("the matrix is not invertible");
  }
  if (rhs.size() == 0) return Matrices();
  return Matrices{lu.solve(rhs)};
}

HR_REGISTER_OP("MatrixSolve(matrix: T, rhs: T) -> (output: T)")
    .Attr("adjoint: bool = false")
    .Shape(SolutionShape)
    .With(OnMatrices([](const Node& node, const Matrices& inputs) {
      return SolveFor(node, inputs[0], inputs[1]);
    }));

HR_REGISTER_OP("MatrixInverse(input: T) -> (output: T)")
    .Attr("adjoint: bool = false")
    .Shape(SquareShape)
    .With(OnMatrices([](const Node& node, const Matrices& inputs) {
      const int64_t size = inputs[0].rows();
      return SolveFor(node, inputs[0], Matrix::Identity(size, size));
    }));

Matrix Scalar(double value) { return Matrix::Constant(1, 1, value); }

absl::StatusOr<Matrices> Determinant(const Node&, const Matrices& inputs) {
  return Matrices{Scalar(Eigen::PartialPivLU<Matrix>(inputs[0]).determinant())};
}

absl::StatusOr<Matrices> LogDeterminant(const Node&, const Matrices& inputs) {
  const Eigen::PartialPivLU<Matrix> lu(inputs[0]);
  const auto pivots = lu.matrixLU().diagonal().array();
  return Matrices{
      Scalar(lu.permutationP().determinant() * pivots.sign().prod()),
      Scalar(pivots.abs().log().sum())};
}

absl::Status DeterminantShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape shape, Square(c));
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, BatchOf(shape));
  return absl::OkStatus();
}

HR_REGISTER_OP("MatrixDeterminant(input: T) -> (output: T)")
    .Shape(DeterminantShape)
    .With(OnMatrices(Determinant));
HR_REGISTER_OP(
    "LogMatrixDeterminant(input: T) -> (sign: T, log_abs_determinant: T)")
    .Shape(DeterminantShape)
    .With(OnMatrices(LogDeterminant));

// The lower triangle is NaN if the matrix is not positive definite.
absl::StatusOr<Matrices> Cholesky(const Node&, const Matrices& inputs) {
  const Eigen::LLT<Matrix> llt(inputs[0]);
  Matrix lower = llt.matrixL();
  if (llt.info() != Eigen::Success) {
    lower.triangularView<Eigen::Lower>().setConstant(NAN);
  }
  return Matrices{std::move(lower)};
}

HR_REGISTER_OP("Cholesky(input: T) -> (output: T)")
    .Shape(SquareShape)
    .With(OnMatrices(Cholesky));

absl::StatusOr<Matrices> SymmetricEigen(const Node& node,
                                        const Matrices& inputs) {
  const bool vectors = node.attr("compute_v").b();
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(
      inputs[0], vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) {
    return InvalidArgument("found no eigenvalues; is the matrix finite?");
  }
  if (!vectors) return Matrices{solver.eigenvalues()};
  return Matrices{solver.eigenvalues(), solver.eigenvectors()};
}

HR_REGISTER_OP("SelfAdjointEigV2(input: T) -> (e: T, v: T)")
    .Attr("compute_v: bool = true")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape shape, Square(c));
      c.set_output(0, shape.Subshape(0, shape.rank() - 1));
      c.set_output(1, c.attr("compute_v").b() ? shape : TensorShape({0}));
      return absl::OkStatus();
    })
    .With(OnMatrices(SymmetricEigen));

absl::Status SvdShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape shape, c.WithRankAtLeast(0, 2));
  const int64_t count = std::min(shape.dim(-2), shape.dim(-1));
  c.set_output(0, BatchOf(shape).Concatenate({count}));
  for (const int output : {1, 2}) {
    const int64_t rows = shape.dim(output - 3);
    const int64_t columns = c.attr("full_matrices").b() ? rows : count;
    c.set_output(output, c.attr("compute_uv").b()
                             ? BatchOf(shape).Concatenate({rows, columns})
                             : TensorShape({0}));
  }
  return absl::OkStatus();
}

// Adds to orthonormal columns until they make a square matrix.
Matrix CompleteBasis(const Matrix& columns) {
  Matrix basis = Eigen::ColPivHouseholderQR<Matrix>(columns).householderQ();
  basis.leftCols(columns.cols()) = columns;
  return basis;
}

absl::StatusOr<Matrices> Svd(const Node& node, const Matrices& inputs) {
  const Eigen::JacobiSVD<Matrix, Eigen::ComputeThinU | Eigen::ComputeThinV> svd(
      inputs[0]);
  if (svd.info() != Eigen::Success) {
    return InvalidArgument("found no singular values; is the matrix finite?");
  }
  if (!node.attr("compute_uv").b()) return Matrices{svd.singularValues()};
  if (!node.attr("full_matrices").b()) {
    return Matrices{svd.singularValues(), svd.matrixU(), svd.matrixV()};
  }
  return Matrices{svd.singularValues(), CompleteBasis(svd.matrixU()),
                  CompleteBasis(svd.matrixV())};
}

HR_REGISTER_OP("Svd(input: T) -> (s: T, u: T, v: T)")
    .Attr("compute_uv: bool = true")
    .Attr("full_matrices: bool = false")
    .Shape(SvdShape)
    .With(OnMatrices(Svd));

}  // namespace
}  // namespace headrace::math
