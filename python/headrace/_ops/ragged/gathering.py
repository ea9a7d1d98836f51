"""Picking from ragged tensors, and with ragged indices."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import override
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array import gathering as array_gathering, shapes
from headrace._ops.array.constructors import ones, zeros
from headrace._ops.array.gathering import gather, gather_nd, where
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import without_static_size
from headrace._ops.control.checks import Assert
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import argsort
from headrace._ops.math.reductions import reduce_all
from headrace._ops.ragged.dense import as_ragged, merge_dims, splits_dtype
from headrace._ops.ragged.indexing import take_ranges
from headrace._ops.ragged.ragged_tensor import RaggedTensor, as_tensor_or_ragged, positive_axis
from headrace._ops.ragged.row_partition import RowPartition, common_partition, count_rows


@override("gather", RaggedTensor)
def _gather(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0, name: Any = None
) -> Any:
    params, indices = as_tensor_or_ragged(params), as_tensor_or_ragged(indices, dtype_hint=dtypes.int32)
    if batch_dims != indices.shape.rank:
        batch_dims = positive_axis(batch_dims, indices.shape.rank)
    axis = positive_axis(batch_dims if axis is None else axis, params.shape.rank)
    if axis < batch_dims:
        raise ValueError(f"axis={axis} must not be less than batch_dims={batch_dims}")
    if batch_dims > 0:
        return _gather_in_batches(params, indices, axis, batch_dims)
    if axis > 0:
        return _gather_in_rows(params, indices, axis)
    if isinstance(indices, RaggedTensor):
        return indices.with_values(gather(params, indices.values))
    if indices.shape.rank is None:
        raise ValueError("To gather from a RaggedTensor, the rank of the indices must be known")
    if indices.shape.rank == 0:
        return merge_dims(gather(params, indices[None]), 0, 1)
    if indices.shape.rank > 1:
        return gather(params, as_ragged(indices, params.row_splits.dtype))
    starts, limits = gather(params.row_starts(), indices), gather(params.row_limits(), indices)
    return take_ranges(
        params.values, without_static_size(starts, 0), without_static_size(limits, 0), 1, params.uniform_row_length
    )


def _gather_in_rows(params: Any, indices: Any, axis: int) -> Any:
    """Applies the same indices to each row."""
    dtype = splits_dtype(params, indices)
    params = as_ragged(params, dtype)
    if axis > 1:
        return params.with_values(gather(params.values, indices, axis=axis - 1))
    for_each_row = gather(indices[None], zeros([params.nrows()], dtypes.int32))
    return _gather_in_batches(params, for_each_row, 1, 1)


def _per_value(per_row: Tensor, like: Any) -> Tensor:
    """Repeats an entry for each row of `like` so that it broadcasts with the flat values."""
    while isinstance(like, RaggedTensor):
        per_row, like = gather(per_row, like.value_rowids()), like.values
    return shapes.reshape(per_row, concat([[-1], ones([shapes.rank(like) - 1], dtypes.int32)], 0))


def _places(starts: Tensor, lengths: Tensor, columns: Tensor) -> Tensor:
    """Where the `columns` of rows with those starts and lengths lie among the values."""
    columns = cast(columns, starts.dtype)
    is_inside = reduce_all((columns >= 0) & (columns < lengths))
    Assert(is_inside, ["The indices", columns, "are not all within rows of lengths", lengths])
    return starts + columns


def _gather_in_batches(params: Any, indices: Any, axis: int, batch_dims: int) -> Any:
    dtype = splits_dtype(params, indices)
    params = as_ragged(params, dtype)
    params.shape[:1].assert_is_compatible_with(indices.shape[:1])
    if batch_dims > 1:
        indices = as_ragged(indices, dtype)
        rows = common_partition([params._partition, indices._partition])
        return RaggedTensor(gather(params.values, indices.values, axis=axis - 1, batch_dims=batch_dims - 1), rows)
    if axis > 1:
        spread = gather(indices, params.value_rowids())
        return params.with_values(gather(params.values, spread, axis=axis - 1, batch_dims=1))
    starts, lengths = _per_value(params.row_starts(), indices), _per_value(params.row_lengths(), indices)
    if isinstance(indices, RaggedTensor):
        return gather(params.values, indices.with_flat_values(_places(starts, lengths, indices.flat_values)))
    return gather(params.values, _places(starts, lengths, indices))


@override("gather_nd", RaggedTensor)
def _gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: Any = None, bad_indices_policy: str = "") -> Any:
    if batch_dims != 0 or bad_indices_policy not in ("", "DEFAULT", "ERROR"):
        raise ValueError("A ragged gather_nd takes neither batch_dims nor a bad_indices_policy")
    params, indices = as_tensor_or_ragged(params), as_tensor_or_ragged(indices)
    if not indices.shape.rank or indices.shape[-1] is None:
        raise ValueError(f"The last size of the indices must be known, but they have shape {indices.shape}")
    if indices.shape.rank == 1:
        return merge_dims(gather_nd(params, indices[None]), 0, 1)
    if indices.shape.rank > 2:
        rows = as_ragged(indices, splits_dtype(params, indices))
        picked = gather_nd(params, rows.values)
        if isinstance(indices, Tensor) and isinstance(picked, Tensor):
            return shapes.reshape(picked, concat([shapes.shape(indices)[:2], shapes.shape(picked)[1:]], 0))
        return rows.with_values(picked)
    if isinstance(indices, RaggedTensor):
        indices = indices.to_tensor()
    depth = indices.shape[1]
    if depth == 0:
        return gather(params[None], zeros([count_rows(indices)], dtypes.int32))
    places = indices[:, 0]
    for axis in range(1, depth):
        if isinstance(params, Tensor):
            return gather_nd(params, concat([places[:, None], cast(indices[:, axis:], places.dtype)], 1))
        starts, lengths = gather(params.row_starts(), places), gather(params.row_lengths(), places)
        params, places = params.values, _places(starts, lengths, indices[:, axis])
    return gather(params, places)


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """Drops the entries of the mask's last dimension where it is false, and keeps the dimensions before."""
    data, mask = as_tensor_or_ragged(data), as_tensor_or_ragged(mask, dtypes.bool)
    if not mask.shape.rank:
        raise ValueError(f"The mask must have a known rank of at least 1, but has shape {mask.shape}")
    if mask.shape.rank == 1:
        if isinstance(data, Tensor):
            return array_gathering.boolean_mask(data, mask)
        data.shape[:1].assert_is_compatible_with(mask.shape)
        return gather(data, where(mask)[:, 0])
    dtype = splits_dtype(data, mask)
    data, mask = as_ragged(data, dtype), as_ragged(mask, dtype)
    splits = common_partition([data._partition, mask._partition]).splits
    if mask.shape.rank == 2:
        splits = gather(RowPartition.from_lengths(cast(mask.values, dtype)).splits, splits)
    return RaggedTensor(boolean_mask(data.values, mask.values), RowPartition(splits))


@override("boolean_mask", RaggedTensor)
def _boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: Any = None) -> Any:
    raise TypeError("tf.boolean_mask does not take a RaggedTensor; use tf.ragged.boolean_mask")


@override("where", RaggedTensor)
def _where(condition: Any, x: Any = None, y: Any = None, name: Any = None) -> Any:
    if x is None and y is None:
        sparse = condition.to_sparse()
        return array_gathering.boolean_mask(sparse.indices, cast(sparse.values, dtypes.bool))
    if x is None or y is None:
        raise ValueError("Give both x and y, or neither")
    return apply("SelectV2", condition, x, y)


def stack_dynamic_partitions(data: Any, partitions: Any, num_partitions: Any, name: str | None = None) -> RaggedTensor:
    """Row i has the slices of `data` whose entry of `partitions` is i."""
    data, partitions = as_tensor_or_ragged(data), as_tensor_or_ragged(partitions, dtype_hint=dtypes.int32)
    rank = partitions.shape.rank
    if rank is None:
        raise ValueError("The rank of `partitions` must be known")
    data.shape[:rank].assert_is_compatible_with(partitions.shape)
    if rank == 0:
        data, partitions = data[None], partitions[None]
    dtype = splits_dtype(data, partitions)
    data, ids = merge_dims(data, 0, max(rank - 1, 0)), merge_dims(partitions, 0, max(rank - 1, 0))
    order = argsort(ids, stable=True)
    rows = RowPartition.from_row_ids(cast(gather(ids, order), dtype), convert_to_tensor(num_partitions))
    return RaggedTensor(gather(data, order), rows.checked(data))


@override("dynamic_partition", RaggedTensor)
def _dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: Any = None) -> list[Any]:
    stacked = stack_dynamic_partitions(data, partitions, num_partitions)
    return [stacked[part] for part in range(num_partitions)]
