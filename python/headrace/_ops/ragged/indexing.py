"""Indexing and slicing of ragged tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace._framework.context import executing_eagerly
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array import constructors
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.indexing import scalar_index
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import ensure_shape, size
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import maximum, minimum
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.ragged.row_partition import RowPartition, count_rows


def getitem(value: Any, key: Any) -> Any:
    """`value[key]`. A ragged dimension takes a slice, but no single index."""
    keys = list(key) if isinstance(key, (list, tuple)) else [key]
    if not keys:
        return value
    if isinstance(value, Tensor):
        return value[keys]
    first, rest = keys[0], keys[1:]
    if first is Ellipsis:
        return getitem(value, _without_ellipsis(rest, value.shape.rank))
    if first is None:
        inner = getitem(value, rest)
        return inner[None] if isinstance(inner, Tensor) else with_leading_axis(inner)
    if isinstance(first, slice):
        return _index_rows(_slice_rows(value, first), rest)
    return getitem(_row(value, scalar_index(first)), rest)


def with_leading_axis(value: RaggedTensor) -> RaggedTensor:
    return RaggedTensor(value, RowPartition.uniform(convert_to_tensor(1, value.row_splits.dtype), value.nrows()))


def take_ranges(values: Any, starts: Tensor, limits: Tensor, step: Any = 1, uniform_length: Any = None) -> RaggedTensor:
    """Row i is values[starts[i]:limits[i]:step], with bounds that lie within the values."""
    splits, places = apply("RaggedRange", starts, limits, step, Tsplits=starts.dtype)
    return RaggedTensor(gather(values, places), RowPartition(splits, uniform_length))


def _is_whole(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _without_ellipsis(rest: Sequence[Any], rank: int | None) -> list[Any]:
    if not rest:
        return []
    if rank is None:
        raise ValueError("An ellipsis needs a RaggedTensor whose rank is known")
    skipped = rank - sum(key is not None for key in rest)
    if skipped < 0:
        raise IndexError(f"Too many indices for a RaggedTensor of rank {rank}")
    return [*[slice(None)] * skipped, *rest]


def _row(value: RaggedTensor, index: int | Tensor) -> Any:
    known, nrows = get_static_value(index), value.shape[0]
    if executing_eagerly() and not -nrows <= known < nrows:
        raise IndexError(f"Row {known} is out of bounds for a RaggedTensor with {nrows} rows")
    row = value.values[value.row_starts()[index] : value.row_limits()[index]]
    if isinstance(row, Tensor):
        row.set_shape(value.shape[1:])
    return row


def _slice_rows(value: RaggedTensor, key: slice) -> RaggedTensor:
    if _is_whole(key):
        return value
    if key.step is not None and get_static_value(key.step) != 1:
        starts, limits = (ensure_shape(bounds[key], [None]) for bounds in (value.row_starts(), value.row_limits()))
        return take_ranges(value.values, starts, limits, 1, value.uniform_row_length)
    # Neighbouring rows have neighbouring values, which need no copy.
    limits = value.row_limits()[key]
    first = concat([value.row_starts()[key][:1], [0]], 0)[0]
    splits = concat([[first], limits], 0)
    return RaggedTensor(value.values[first : splits[-1]], RowPartition(splits - first, value.uniform_row_length))


def _index_rows(value: Any, keys: Sequence[Any]) -> Any:
    """Applies `keys` to each row."""
    if not keys:
        return value
    if isinstance(value, Tensor):
        return value[(slice(None), *keys)]
    first, rest = keys[0], keys[1:]
    if first is Ellipsis:
        return _index_rows(value, _without_ellipsis(rest, value.shape[1:].rank))
    if first is None:
        inner = _index_rows(value, rest)
        dtype = value.row_splits.dtype
        return RaggedTensor(inner, RowPartition.uniform(count_rows(inner, dtype), convert_to_tensor(1, dtype)))
    if isinstance(first, slice):
        value = value if _is_whole(first) else _slice_columns(value, first)
        return value.with_values(_index_rows(value.values, rest))
    if value.uniform_row_length is None:
        raise ValueError("Cannot take one index of a ragged dimension, since a row may lack it; take a slice")
    column = constructors.range(value.uniform_row_length)[scalar_index(first)]
    return _index_rows(gather(value.values, value.row_starts() + column), rest)


def _slice_columns(value: RaggedTensor, key: slice) -> RaggedTensor:
    dtype = value.row_splits.dtype
    start, stop, step = (None if k is None else cast(scalar_index(k), dtype) for k in (key.start, key.stop, key.step))
    step = convert_to_tensor(1, dtype) if step is None else step
    lengths = value.row_lengths()
    # Going backwards, the bounds run from the last value to the place before the first.
    low = -cast(step < 0, dtype)
    high = lengths + low

    def place(bound: Tensor | None, forwards: Any, backwards: Any) -> Tensor:
        if bound is None:
            return _choose(step < 0, backwards, forwards)
        return _choose(bound < 0, maximum(bound + lengths, low), minimum(bound, high))

    uniform = value.uniform_row_length
    if uniform is not None:
        uniform = size(constructors.range(uniform)[key], dtype)
    starts = value.row_starts()
    return take_ranges(value.values, starts + place(start, low, high), starts + place(stop, high, low), step, uniform)


def _choose(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    known = get_static_value(condition)
    return where(condition, then, otherwise) if known is None else then if known else otherwise
