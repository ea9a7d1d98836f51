"""Factoring real matrices by clearing one column after another. These are loops of ops, and so suit small matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.array import constructors
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.shapes import ensure_shape
from headrace._ops.control.checks import assert_equal, assert_none_equal
from headrace._ops.control.loops import while_loop
from headrace._ops.math import pointwise
from headrace._ops.math.axes import known_rank, size_of
from headrace._ops.math.casts import cast
from headrace._ops.math.matrices import band_part, diag_part
from headrace._ops.math.ordering import argmax
from headrace._ops.math.reductions import reduce_sum


class Qr(NamedTuple):
    """The result of `qr`."""

    q: Tensor
    r: Tensor


class Lu(NamedTuple):
    """The result of `lu`."""

    lu: Tensor
    p: Tensor


def _real_matrices(x: Any) -> Tensor:
    matrices = convert_to_tensor(x)
    if not matrices.dtype.is_floating or known_rank(matrices) < 2:
        raise ValueError(f"Expected matrices of real floats, not {matrices.dtype.name} of shape {matrices.shape}")
    return matrices


def _for_each_column(count: Any, step: Callable[..., tuple[Any, ...]], *state: Any) -> Any:
    def body(index: Any, *now: Any) -> tuple[Any, ...]:
        return index + 1, *(ensure_shape(new, old.shape) for new, old in zip(step(index, *now), now))

    return while_loop(lambda index, *_: index < count, body, (0, *state))[1:]


def _column(matrices: Any, index: Any) -> Any:
    return gather(matrices, [index], axis=-1)


def _reflected(matrices: Any, normal: Any) -> Any:
    """`normal` is a column of length 1, or of zeros to change nothing."""
    return matrices - 2 * normal * reduce_sum(normal * matrices, -2, keepdims=True)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Qr:
    """Orthonormal columns q and an upper triangle r with q @ r == input. With `full_matrices`, q is square."""
    given = _real_matrices(input)
    height, width = size_of(given, -2), size_of(given, -1)
    count = pointwise.minimum(height, width)
    rows, columns = constructors.range(height)[:, None], constructors.range(width)

    def clear(index: Any, r: Any, normals: Any) -> tuple[Any, Any]:
        """Householder's reflection. It flips the diagonal's sign, so that nothing cancels."""
        column = _column(r, index)
        head = gather(column, [index], axis=-2)
        tail = where(rows > index, column, constructors.zeros_like(column))
        rest = reduce_sum(tail * tail, -2, keepdims=True)
        length = pointwise.sqrt(head * head + rest)
        head = where(head >= 0, head + length, head - length)
        normal = where(rows == index, head, tail) * pointwise.rsqrt(head * head + rest)
        normal = where(rest == 0, constructors.zeros_like(normal), normal)
        return _reflected(r, normal), where(columns == index, normal, normals)

    wide = cast(given, dtypes.float64)
    r, normals = _for_each_column(count, clear, wide, constructors.zeros_like(wide))
    kept = height if full_matrices else count
    batch = constructors.zeros_like(reduce_sum(wide, [-2, -1], keepdims=True))
    identity = constructors.eye(height, kept, dtype=dtypes.float64) + batch
    (q,) = _for_each_column(count, lambda turn, q: (_reflected(q, _column(normals, count - 1 - turn)),), identity)
    return Qr(cast(q, given.dtype), cast(band_part(r[..., :kept, :], 0, -1), given.dtype))


def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Lu:
    """Triangles whose product has the rows of an invertible matrix in the order p.

    They share one matrix, without the lower one's diagonal of ones.
    """
    given = _real_matrices(input)
    batch_dims = known_rank(given) - 2
    assert_equal(size_of(given, -2), size_of(given, -1), "lu needs square matrices")
    given = ensure_shape(given, [*[None] * batch_dims, given.shape[-1], given.shape[-2]])
    size = size_of(given, -1)
    places = constructors.range(size)

    def clear(index: Any, both: Any, order: Any) -> tuple[Any, Any]:
        sizes = pointwise.abs(gather(both, index, axis=-1))
        largest = argmax(where(places >= index, sizes, -constructors.ones_like(sizes)), -1, dtypes.int32)[..., None]
        swap = where(places == index, largest, where(places == largest, index, places))
        both, order = (gather(each, swap, batch_dims=batch_dims) for each in (both, order))
        row = gather(both, [index], axis=-2)
        factors = pointwise.divide_no_nan(_column(both, index), _column(row, index))
        cleared = where(places == index, factors, both - factors * row)
        return where((places[:, None] > index) & (places >= index), cleared, both), order

    order = constructors.zeros_like(reduce_sum(given, -1), dtypes.int32) + places
    both, order = _for_each_column(size, clear, cast(given, dtypes.float64), order)
    assert_none_equal(diag_part(both), constructors.zeros([], dtypes.float64), message="The matrix is not invertible")
    return Lu(cast(both, given.dtype), cast(order, output_idx_type))
