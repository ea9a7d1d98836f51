"""Ragged tensors from Python lists, from ranges and from other ragged tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace._framework import dtypes, nest
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.shapes import reshape
from headrace._ops.math.casts import cast
from headrace._ops.ragged.broadcasting import with_partitions
from headrace._ops.ragged.dense import splits_dtype
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.ragged.row_partition import RowPartition, common_partition, index_tensor


def _is_row(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or (isinstance(value, (np.ndarray, Tensor)) and value.ndim != 0)


def _depth(pylist: Any) -> tuple[int, bool]:
    """How deeply the lists nest, and whether there are scalars at that depth."""
    depth, items = 0, [pylist]
    while items and all(map(_is_row, items)):
        depth, items = depth + 1, [item for row in items for item in row]
    if any(map(_is_row, items)):
        raise ValueError("All scalars must be nested equally deeply")
    return depth, bool(items)


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> Any:
    """A ragged tensor from nested lists. All but the first dimension are ragged, unless the arguments say less."""
    if isinstance(pylist, RaggedTensor):
        raise TypeError("pylist must be nested lists, not a RaggedTensor")
    depth, has_scalars = _depth(pylist)
    if ragged_rank is None:
        ragged_rank = max(depth - 1 - len(inner_shape or ()), 0 if has_scalars or depth == 1 else 1)
    if ragged_rank < 0 or (has_scalars and ragged_rank >= max(depth, 1)):
        raise ValueError(f"Lists of depth {depth} cannot have ragged_rank={ragged_rank}")
    values, partitions = pylist, []
    for _ in range(ragged_rank):
        splits = np.cumsum([0, *map(len, values)])
        partitions.append(RowPartition(convert_to_tensor(splits, row_splits_dtype)))
        values = [item for row in values for item in row]
    flat = convert_to_tensor(values, dtype)
    if inner_shape is not None and depth > 0:
        if has_scalars and flat.shape[1:] != inner_shape:
            raise ValueError(f"The inner values have shape {flat.shape[1:]}, not inner_shape={inner_shape}")
        flat = reshape(flat, [len(values), *inner_shape])
    return with_partitions(flat, partitions)


def ragged_range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = dtypes.int64,
) -> RaggedTensor:
    """Row i is `tf.range(starts[i], limits[i], deltas[i])`. A scalar serves every row."""
    if limits is None:
        starts, limits = 0, starts
    bounds = [convert_to_tensor(bound, dtype) for bound in (starts, limits, deltas)]
    order = [dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64]
    if any(bound.dtype not in order for bound in bounds):
        raise TypeError(f"A ragged range counts in one of {order}, not in {[bound.dtype for bound in bounds]}")
    dtype = max((bound.dtype for bound in bounds), key=order.index)
    splits, values = apply("RaggedRange", *(cast(bound, dtype) for bound in bounds), Tsplits=row_splits_dtype)
    return RaggedTensor(values, RowPartition(splits))


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with each ragged argument's flat values, and gives the result the rows that they share."""
    ragged = [value for value in nest.general.flatten((args, kwargs)) if isinstance(value, RaggedTensor)]
    if not ragged:
        return op(*args, **kwargs)
    if len({value.ragged_rank for value in ragged}) > 1:
        raise ValueError("All ragged arguments must have the same ragged_rank")
    dtype = splits_dtype(*ragged)
    levels = zip(*(value.with_row_splits_dtype(dtype)._partitions for value in ragged))
    partitions = list(map(common_partition, levels))
    args, kwargs = nest.general.map_structure(
        lambda value: value.flat_values if isinstance(value, RaggedTensor) else value, (args, kwargs)
    )
    result = op(*args, **kwargs)
    result = result if isinstance(result, RaggedTensor) else convert_to_tensor(result)
    if not result.shape[:1].is_compatible_with(ragged[0].flat_values.shape[:1]):
        raise ValueError(
            f"op must keep the number of values: it made shape {result.shape} of {ragged[0].flat_values.shape}"
        )
    return with_partitions(result, partitions)


def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    """The row of each value."""
    splits = index_tensor(splits, "splits")
    return cast(RowPartition(splits).row_ids(), out_type or splits.dtype)


def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Tensor:
    """The row splits for the sorted row numbers of some values."""
    ids = index_tensor(segment_ids, "segment_ids")
    return cast(RowPartition.from_row_ids(ids, num_segments).splits, out_type or ids.dtype)
