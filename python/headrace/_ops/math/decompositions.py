"""Solving and factoring real matrices that are not empty."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.constructors import zeros_like
from headrace._ops.array.gathering import where
from headrace._ops.math import pointwise
from headrace._ops.math.axes import size_of
from headrace._ops.math.casts import cast
from headrace._ops.math.matrices import band_part, diag_part
from headrace._ops.math.products import matmul
from headrace._ops.math.reductions import count_nonzero, reduce_sum


class LogMatrixDeterminant(NamedTuple):
    """The result of `slogdet`."""

    sign: Tensor
    log_abs_determinant: Tensor


def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Any:
    """The inverse, or that of the adjoint."""
    return apply("MatrixInverse", input, adjoint=adjoint)


def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Any:
    """The x for which matrix @ x == rhs."""
    return apply("MatrixSolve", matrix, rhs, adjoint=adjoint)


def triangular_solve(matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None) -> Any:
    """`solve` with only one triangle of the matrix. The leading axes broadcast."""
    matrix, rhs = convert_together([matrix, rhs])
    triangle = band_part(matrix, -1, 0) if lower else band_part(matrix, 0, -1)
    if matrix.shape.rank != 2 or rhs.shape.rank != 2:
        batch = zeros_like(reduce_sum(matrix, [-2, -1]) + reduce_sum(rhs, [-2, -1]))[..., None, None]
        triangle, rhs = triangle + batch, rhs + batch
    return solve(triangle, rhs, adjoint)


def det(input: Any, name: str | None = None) -> Any:
    """The determinant."""
    return apply("MatrixDeterminant", input)


def slogdet(input: Any, name: str | None = None) -> LogMatrixDeterminant:
    """The determinant's sign, and the logarithm of its magnitude."""
    return LogMatrixDeterminant(*apply("LogMatrixDeterminant", input))


def cholesky(input: Any, name: str | None = None) -> Any:
    """The lower triangle L with L @ transpose(L) == input, or NaN if that is not positive definite."""
    return apply("Cholesky", input)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Any:
    """`solve`, given the matrix's `cholesky` factor."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True)


def logdet(matrix: Any, name: str | None = None) -> Any:
    """The logarithm of a positive definite matrix's determinant."""
    return 2 * reduce_sum(pointwise.log(diag_part(cholesky(matrix))), -1)


def eigh(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues of a symmetric matrix, given by its lower triangle, and the eigenvectors as columns."""
    values, vectors = apply("SelfAdjointEigV2", tensor)
    return values, vectors


def eigvalsh(tensor: Any, name: str | None = None) -> Any:
    """Only the eigenvalues of `eigh`."""
    return apply("SelfAdjointEigV2", tensor, compute_v=False)[0]


def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """(s, u, v) with u @ diag(s) @ transpose(v) == tensor, or only the falling singular values s."""
    factors = apply("Svd", tensor, compute_uv=compute_uv, full_matrices=full_matrices)
    return factors if compute_uv else factors[0]


def _rounding_error(a: Tensor) -> Any:
    """How far rounding may move a singular value, relative to the largest."""
    return cast(pointwise.maximum(size_of(a, -2), size_of(a, -1)), a.dtype) * np.finfo(a.dtype.name).eps


def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Any:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as 0. Arguments are always checked."""
    a = convert_to_tensor(a)
    s, u, v = svd(a)
    ratio = 10 * _rounding_error(a) if rcond is None else convert_to_tensor(rcond, a.dtype)
    inverted = where(s > ratio[..., None] * s[..., :1], 1 / s, zeros_like(s))
    return matmul(v * inverted[..., None, :], u, transpose_b=True)


def matrix_rank(a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None) -> Any:
    """How many singular values exceed `tol`. Arguments are always checked."""
    a = convert_to_tensor(a)
    s = svd(a, compute_uv=False)
    return count_nonzero(s > (_rounding_error(a) * s[..., :1] if tol is None else tol), -1, dtype=dtypes.int32)


def lstsq(matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None) -> Any:
    """The least x that minimizes the squared error of matrix @ x == rhs. `fast` has no meaning here."""
    matrix, rhs = convert_together([matrix, rhs])
    s, u, v = svd(matrix)
    damped = s / (s * s + convert_to_tensor(l2_regularizer, s.dtype))
    inverted = where(s > _rounding_error(matrix) * s[..., :1], damped, zeros_like(s))
    return matmul(v * inverted[..., None, :], matmul(u, rhs, transpose_a=True))
