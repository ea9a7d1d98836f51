"""Joining, splitting, tiling and reversing ragged tensors."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import override
from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.tensor import Tensor, get_static_value, is_tensor
from headrace._ops.array import constructors, joining as array_joining
from headrace._ops.array.gathering import gather
from headrace._ops.array.joining import concat, split
from headrace._ops.array.layout import repeat, tile
from headrace._ops.array.shapes import reshape, size
from headrace._ops.math.casts import cast
from headrace._ops.ragged.dense import ragged_rank_of, splits_dtype, with_ragged_rank
from headrace._ops.ragged.indexing import take_ranges
from headrace._ops.ragged.ragged_tensor import RaggedTensor, as_tensor_or_ragged, positive_axis
from headrace._ops.ragged.row_partition import RowPartition, common_partition, count_rows


def _operands(values: Any) -> tuple[list[Any], int | None]:
    """The tensors to join, and their rank."""
    values = list(values) if isinstance(values, (list, tuple)) else [values]
    if not values:
        raise ValueError("There is nothing to join")
    dtype = next((value.dtype for value in values if is_tensor(value)), None)
    values = [as_tensor_or_ragged(value, dtype_hint=dtype) for value in values]
    ranks = {value.shape.rank for value in values} - {None}
    if len(ranks) > 1:
        raise ValueError(f"Cannot join tensors of shapes {', '.join(str(value.shape) for value in values)}")
    return values, ranks.pop() if ranks else None


def _equally_ragged(values: Sequence[Any], dtype: DType) -> list[RaggedTensor]:
    ragged_rank = max(1, *map(ragged_rank_of, values))
    return [with_ragged_rank(value, ragged_rank, dtype) for value in values]


def _append_rows(values: Sequence[Any]) -> Any:
    """Joins equally ragged tensors along the first axis."""
    if isinstance(values[0], Tensor):
        return concat(values, 0)
    rows = RowPartition.from_lengths(concat([value.row_lengths() for value in values], 0))
    return RaggedTensor(_append_rows([value.values for value in values]), rows)


def _alternate_rows(values: Sequence[RaggedTensor]) -> RaggedTensor:
    """The first row of each tensor, then the second of each, and so on."""
    lengths = array_joining.stack([value.row_lengths() for value in values], 1)
    offsets = itertools.accumulate(count_rows(value.values, lengths.dtype) for value in values[:-1])
    starts = array_joining.stack(
        [values[0].row_starts(), *(v.row_starts() + o for v, o in zip(values[1:], offsets))], 1
    )
    joined = _append_rows([value.values for value in values])
    return take_ranges(joined, reshape(starts, [-1]), reshape(starts + lengths, [-1]))


@override("concat", RaggedTensor)
def _concat(values: Any, axis: Any, name: Any = None) -> Any:
    values, rank = _operands(values)
    axis = positive_axis(axis, rank)
    if len(values) == 1:
        return values[0]
    values = _equally_ragged(values, splits_dtype(*values))
    if axis == 0:
        return _append_rows(values)
    if axis == 1:
        mixed = _alternate_rows(values)
        return RaggedTensor(mixed.values, RowPartition(mixed.row_splits[:: len(values)]))
    rows = common_partition([value._partition for value in values])
    return RaggedTensor(concat([value.values for value in values], axis - 1), rows)


def stack(values: Any, axis: int = 0, name: str | None = None) -> Any:
    """Joins tensors of one rank along a new dimension. Their sizes may differ."""
    values, rank = _operands(values)
    axis = positive_axis(axis, None if rank is None else rank + 1)
    dtype = splits_dtype(*values)
    if (rank, axis) == (1, 0):
        dtype = dtypes.int32  # As in TensorFlow.
    elif rank is not None and axis >= rank - 1 and not any(map(ragged_rank_of, values)):
        return array_joining.stack(values, axis)
    else:
        values = _equally_ragged(values, dtype)
    if axis == 0:
        rows = RowPartition.from_lengths(array_joining.stack([count_rows(value, dtype) for value in values]))
        return RaggedTensor(_append_rows(values), rows)
    if axis == 1:
        return RaggedTensor(
            _alternate_rows(values), RowPartition(constructors.range(values[0].nrows() + 1) * len(values))
        )
    rows = common_partition([value._partition for value in values])
    return RaggedTensor(stack([value.values for value in values], axis - 1), rows)


override("stack", RaggedTensor)(stack)


@override("split", RaggedTensor)
def _split(value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: Any = None) -> list[Any]:
    axis = positive_axis(axis, value.shape.rank)
    if 0 < axis <= value.ragged_rank and value._partitions[axis - 1].uniform_length is None:
        raise ValueError(f"Cannot split axis {axis}, which is ragged")
    if not isinstance(num_or_size_splits, numbers.Integral):
        num_or_size_splits = convert_to_tensor(num_or_size_splits)
    parts = split(constructors.range(value.bounding_shape(axis)), num_or_size_splits, num=num)
    bounds = itertools.accumulate(map(size, parts), initial=0)
    return [value[(*[slice(None)] * axis, slice(start, stop))] for start, stop in itertools.pairwise(bounds)]


@override("tile", RaggedTensor)
def _tile(input: Any, multiples: Any, name: Any = None) -> Any:
    multiples = cast(convert_to_tensor(multiples), input.row_splits.dtype)
    multiples.shape.assert_is_compatible_with([input.shape.rank])
    values = tile(input.values, concat([[1], multiples[2:]], 0))
    rows = tile(constructors.range(input.nrows()), multiples[:1])
    pieces = repeat(rows, multiples[1])
    tiled = take_ranges(values, gather(input.row_starts(), pieces), gather(input.row_limits(), pieces))
    return RaggedTensor(tiled.values, RowPartition.from_lengths(gather(input.row_lengths(), rows) * multiples[1]))


@override("reverse", RaggedTensor)
def _reverse(tensor: Any, axis: Any, name: Any = None) -> Any:
    axes = get_static_value(convert_to_tensor(axis))
    if axes is None or axes.ndim != 1:
        raise TypeError("To reverse a RaggedTensor, axis must be a list that is known while tracing")
    chosen = {positive_axis(axis, tensor.shape.rank) for axis in axes}
    return tensor[[slice(None, None, -1 if axis in chosen else None) for axis in range(max(chosen, default=-1) + 1)]]
