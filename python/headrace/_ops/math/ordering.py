"""Sorting and searching."""

from __future__ import annotations

from typing import Any, NamedTuple

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array import constructors
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.shapes import ensure_shape, reshape, shape, size
from headrace._ops.control.checks import Assert
from headrace._ops.math import pointwise
from headrace._ops.math.axes import along_last_axis, size_of
from headrace._ops.math.casts import cast
from headrace._ops.math.reductions import reduce_all, reduce_sum


class TopKV2(NamedTuple):
    """The result of `top_k`."""

    values: Tensor
    indices: Tensor


def argmax(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Any:
    """Where the largest element first occurs along `axis`, which is 0 by default."""
    return apply("ArgMax", input, 0 if axis is None else axis, output_type=output_type)


def argmin(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None) -> Any:
    """Where the smallest element first occurs along `axis`, which is 0 by default."""
    return apply("ArgMin", input, 0 if axis is None else axis, output_type=output_type)


def top_k(
    input: Any, k: Any = 1, sorted: bool = True, index_type: Any = dtypes.int32, name: str | None = None
) -> TopKV2:
    """The `k` largest elements along the last axis and their places, always from the largest down."""
    return TopKV2(*apply("TopKV2", input, k, sorted=sorted, index_type=index_type))


def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Any:
    """For each row, whether all its predictions are finite and fewer than `k` exceed that of its target."""
    predictions = convert_to_tensor(predictions)
    targets = ensure_shape(targets, predictions.shape.with_rank(2)[:1])
    predictions = ensure_shape(predictions, [targets.shape[0], None])
    chosen = constructors.one_hot(targets, size_of(predictions, 1), True, False)
    own = reduce_sum(where(chosen, predictions, constructors.zeros_like(predictions)), 1, keepdims=True)
    ahead = reduce_sum(cast(predictions > own, dtypes.int64), 1)
    valid = ~reduce_all(~chosen, 1) & reduce_all(pointwise.is_finite(predictions), 1)
    return valid & (ahead < cast(k, dtypes.int64))


def _mirrored(x: Tensor) -> Any:
    """Reverses the order of numbers without overflow. It is its own inverse."""
    return ~x if x.dtype.is_integer else -x


def _sort(values: Any, axis: Any, direction: str, indices: bool) -> Any:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be 'ASCENDING' or 'DESCENDING', not {direction!r}")
    static_axis = get_static_value(convert_to_tensor(axis))
    if static_axis is None or static_axis.size != 1:
        raise ValueError(f"The axis to sort along must be one constant, not {axis!r}")
    rises = direction == "ASCENDING"

    def sort_rows(x: Tensor) -> Any:
        found = top_k(_mirrored(x) if rises else x, size_of(x, -1))
        return found.indices if indices else _mirrored(found.values) if rises else found.values

    return along_last_axis(sort_rows, values, static_axis.item())


def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None) -> Any:
    """Sorts along an axis. NaN comes first in either direction."""
    return _sort(values, axis, direction, indices=False)


def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Any:
    """The int32 places from which `sort` takes its elements. It is always stable."""
    return _sort(values, axis, direction, indices=True)


def invert_permutation(x: Any, name: str | None = None) -> Any:
    """The vector y with y[x[i]] == i."""
    x = ensure_shape(x, [None])
    places = cast(argsort(x), x.dtype)
    is_permutation = reduce_all(gather(x, places) == constructors.range(size(x, x.dtype)))
    Assert(is_permutation, ["Not a permutation:", x])
    return places


def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: str | None = None
) -> Any:
    """Where each value would be inserted into its row: before equal elements, or after them on side "right"."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    sorted_sequence, values = convert_together([sorted_sequence, values])
    rows = [x[None] if x.shape.rank == 1 else reshape(x, [-1, size_of(x, -1)]) for x in (sorted_sequence, values)]
    places = apply("LowerBound" if side == "left" else "UpperBound", *rows, out_type=out_type)
    return reshape(places, shape(values))
