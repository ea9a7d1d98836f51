"""Parts and norms of matrices."""

from __future__ import annotations

import math
import operator
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.tensor import Tensor
from headrace._ops.array import constructors
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.joining import stack, unstack
from headrace._ops.array.layout import pad
from headrace._ops.array.shapes import ensure_shape, expand_dims, reshape
from headrace._ops.math import pointwise
from headrace._ops.math.axes import canonical_axis, known_rank, permuted, size_of, sizes_of
from headrace._ops.math.casts import cast
from headrace._ops.math.reductions import reduce_euclidean_norm, reduce_max, reduce_sum


def _as_matrices(x: Any) -> Tensor:
    matrices = convert_to_tensor(x)
    if known_rank(matrices) < 2:
        raise ValueError(f"Expected matrices, got a tensor of shape {matrices.shape}")
    return matrices


def matrix_transpose(a: Any, name: str = "matrix_transpose", conjugate: bool = False) -> Any:
    """Swaps the last two axes."""
    a = _as_matrices(a)
    *batch, rows, columns = range(known_rank(a))
    return permuted(pointwise.conj(a) if conjugate else a, [*batch, columns, rows])


def adjoint(matrix: Any, name: str | None = None) -> Any:
    """The conjugate transpose."""
    return matrix_transpose(matrix, conjugate=True)


def _diagonal_numbers(rows: Any, columns: Any) -> Any:
    """For each place in a matrix, how far it is above the main diagonal."""
    return constructors.range(columns) - constructors.range(rows)[:, None]


def _one_diagonal(k: Any) -> int:
    if isinstance(k, (list, tuple)):
        if len(set(k)) != 1:
            raise ValueError(f"Only one diagonal at a time is supported, not the band {k}")
        k = k[0]
    return operator.index(k)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Any:
    """Zeroes what is more than so many diagonals below or above the main one. A negative count keeps all."""
    x = convert_to_tensor(input)
    above = _diagonal_numbers(size_of(x, -2), size_of(x, -1))
    lower, upper = cast(num_lower, dtypes.int32), cast(num_upper, dtypes.int32)
    return where(
        ((lower < 0) | (-above <= lower)) & ((upper < 0) | (above <= upper)), x, constructors.zeros([], x.dtype)
    )


def diag_part(
    input: Any, name: str = "diag_part", k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT"
) -> Any:
    """The diagonal `k` above the main one. With one diagonal, `padding_value` and `align` have no meaning."""
    x, k = _as_matrices(input), _one_diagonal(k)
    *batch, rows, columns = sizes_of(x)
    top, left = max(-k, 0), max(k, 0)
    steps = constructors.range(pointwise.minimum(rows - top, columns - left))
    return gather(reshape(x, [*batch, rows * columns]), (top + steps) * columns + left + steps, axis=-1)


def _put_diagonal(diagonal: Tensor, k: int, rows: Any, columns: Any, background: Tensor) -> Any:
    length = pointwise.minimum(rows - max(-k, 0), columns - max(k, 0))
    diagonal = reshape(diagonal, [*sizes_of(diagonal)[:-1], length])
    margins = [[0, 0]] * (known_rank(diagonal) - 1) + [[max(k, 0), columns - max(k, 0) - length]]
    by_column = pad(diagonal, margins)[..., None, :]
    return where(_diagonal_numbers(rows, columns) == k, by_column, background)


def diag(
    diagonal: Any,
    name: str = "diag",
    k: Any = 0,
    num_rows: int = -1,
    num_cols: int = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Any:
    """Matrices with these values `k` above the main diagonal, square by default. `align` has no meaning."""
    diagonal, k = convert_to_tensor(diagonal), _one_diagonal(k)
    length = size_of(diagonal, -1)
    if num_rows == num_cols == -1:
        rows = columns = length + abs(k)
    else:
        rows = length + max(-k, 0) if num_rows == -1 else num_rows
        columns = length + max(k, 0) if num_cols == -1 else num_cols
    return _put_diagonal(
        diagonal, k, rows, columns, cast(convert_to_tensor(padding_value, dtype_hint=diagonal.dtype), diagonal.dtype)
    )


def set_diag(input: Any, diagonal: Any, name: str = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT") -> Any:
    """Replaces the diagonal `k` above the main one. `align` has no meaning."""
    x, diagonal = convert_together([input, diagonal])
    return _put_diagonal(diagonal, _one_diagonal(k), size_of(x, -2), size_of(x, -1), x)


def tensor_diag(diagonal: Any, name: str | None = None) -> Any:
    """The tensor of twice the rank with result[i..., i...] == diagonal[i...], and zeros elsewhere."""
    diagonal = convert_to_tensor(diagonal)
    return reshape(diag(reshape(diagonal, [-1])), sizes_of(diagonal) * 2)


def tensor_diag_part(input: Any, name: str | None = None) -> Any:
    """The inverse of `tensor_diag`."""
    x = convert_to_tensor(input)
    half = known_rank(x) // 2
    sizes = sizes_of(ensure_shape(x, x.shape.as_list()[half:] * 2))[:half]
    return reshape(diag_part(reshape(x, [math.prod(sizes)] * 2)), sizes)


def trace(x: Any, name: str | None = None) -> Any:
    """The sum of the main diagonal."""
    return reduce_sum(diag_part(x), -1)


def cross(a: Any, b: Any, name: str | None = None) -> Any:
    """The cross products of the vectors of 3 in the last axis."""
    a, b = convert_together([a, b])
    shape = a.shape.merge_with(b.shape)
    (ax, ay, az), (bx, by, bz) = (unstack(ensure_shape(vectors, shape), 3, axis=-1) for vectors in (a, b))
    return stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], axis=-1)


def _vector_norm(x: Tensor, ord: Any, axis: Any, keepdims: bool) -> Any:
    if ord in ("euclidean", 2):
        return reduce_euclidean_norm(x, axis, keepdims)
    if isinstance(ord, str) or not ord > 0:
        raise ValueError(f"The order of a vector norm must be 'euclidean' or a positive number, not {ord!r}")
    sizes = pointwise.abs(x)
    if ord == math.inf:
        return reduce_max(sizes, axis, keepdims)
    return reduce_sum(sizes, axis, keepdims) if ord == 1 else reduce_sum(sizes**ord, axis, keepdims) ** (1 / ord)


def _matrix_norm(x: Tensor, ord: Any, axes: list[int], keepdims: bool) -> Any:
    from headrace._ops.math.decompositions import svd  # The decompositions are built on this module.

    if ord in ("euclidean", "fro"):
        return reduce_euclidean_norm(x, axes, keepdims)
    if ord in (1, math.inf):
        return reduce_max(reduce_sum(pointwise.abs(x), axes[ord != 1], keepdims=True), axes, keepdims)
    if ord != 2:
        raise ValueError(f"The order of a matrix norm must be 'euclidean', 'fro', 1, 2 or inf, not {ord!r}")
    axes = [canonical_axis(axis, known_rank(x)) for axis in axes]
    others = [axis for axis in range(known_rank(x)) if axis not in axes]
    largest = reduce_max(svd(permuted(x, others + axes), compute_uv=False), -1)
    return expand_dims(expand_dims(largest, min(axes)), max(axes)) if keepdims else largest


def norm(
    tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool | None = None, name: str | None = None
) -> Any:
    """The norm of the vectors along one axis, of the matrices in a pair of them, or of all elements."""
    x = convert_to_tensor(tensor)
    if isinstance(axis, (list, tuple)) and len(axis) == 2:
        return cast(_matrix_norm(x, ord, list(axis), bool(keepdims)), x.dtype)
    if not (axis is None or isinstance(axis, int)):
        raise ValueError(f"axis must be None, an integer or a pair of them, not {axis!r}")
    return cast(_vector_norm(x, ord, axis, bool(keepdims)), x.dtype)


def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None) -> tuple[Any, Any]:
    """The tensor over its `norm`, and that norm with its axes kept."""
    size = norm(tensor, ord, axis, keepdims=True)
    return tensor / size, size
