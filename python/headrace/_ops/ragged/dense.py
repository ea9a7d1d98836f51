"""Between ragged dimensions and dense ones."""

from __future__ import annotations

import math
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.array import constructors, shapes
from headrace._ops.array.constructors import zero_of
from headrace._ops.array.gathering import boolean_mask, gather
from headrace._ops.array.joining import concat
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import maximum, minimum, not_equal
from headrace._ops.math.reductions import reduce_any, reduce_max
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.ragged.row_partition import RowPartition, index_tensor


def _merge_dense(tensor: Tensor, outer: int, inner: int) -> Tensor:
    sizes = shapes.shape(tensor, out_type=dtypes.int64)
    merged = math.prod((sizes[axis] for axis in range(outer + 1, inner + 1)), start=sizes[outer])
    return shapes.reshape(tensor, concat([sizes[:outer], [merged], sizes[inner + 1 :]], 0))


def merge_dims(value: Any, outer: int, inner: int) -> Any:
    if outer == inner:
        return value
    if isinstance(value, Tensor):
        return _merge_dense(value, outer, inner)
    if outer == 0:
        return merge_dims(value.values, 0, inner - 1)
    if outer > 1:
        return value.with_values(merge_dims(value.values, outer - 1, inner - 1))
    below = as_ragged(value.values, value.row_splits.dtype)
    lengths = value.uniform_row_length, below.uniform_row_length
    uniform = None if lengths[0] is None or lengths[1] is None else lengths[0] * lengths[1]
    rows = RowPartition(gather(below.row_splits, value.row_splits), uniform)
    return merge_dims(RaggedTensor(below.values, rows), 1, inner - 1)


def as_ragged(value: Any, dtype: DType = dtypes.int64) -> RaggedTensor:
    """The same elements, with row splits of `dtype` for the second dimension."""
    if isinstance(value, RaggedTensor):
        return value.with_row_splits_dtype(dtype)
    value.shape.with_rank_at_least(2)
    sizes = shapes.shape(value, out_type=dtype)
    return RaggedTensor(_merge_dense(value, 0, 1), RowPartition.uniform(sizes[0], sizes[1]))


def with_ragged_rank(value: Any, ragged_rank: int, dtype: DType) -> Any:
    """The same elements, with row splits for at least that many dimensions."""
    if ragged_rank == 0:
        return value
    value = as_ragged(value, dtype)
    return value.with_values(with_ragged_rank(value.values, ragged_rank - 1, dtype))


def ragged_rank_of(value: Any) -> int:
    return value.ragged_rank if isinstance(value, RaggedTensor) else 0


def splits_dtype(*values: Any) -> DType:
    """The dtype of row splits for a result: int32 only if all ragged `values` have that."""
    found = {value.row_splits.dtype for value in values if isinstance(value, RaggedTensor)}
    return dtypes.int32 if found == {dtypes.int32} else dtypes.int64


def _unpadded_lengths(tensor: Tensor, padding: Any, dtype: DType) -> Tensor:
    padding = convert_to_tensor(padding, tensor.dtype)
    if tensor.shape.rank is not None and padding.shape.rank is not None:
        padding.shape.assert_is_compatible_with(tensor.shape[2:])
    is_value = reduce_any(not_equal(tensor, padding), constructors.range(2, shapes.rank(tensor)))
    ends = constructors.range(1, shapes.shape(tensor, out_type=dtype)[1] + 1, dtype=dtype)
    return maximum(reduce_max(cast(is_value, dtype) * ends, 1), 0)


def _cut_rows(tensor: Tensor, lengths: Tensor) -> RaggedTensor:
    width = shapes.shape(tensor, out_type=lengths.dtype)[1]
    lengths = maximum(minimum(lengths, width), 0)
    values = boolean_mask(tensor, constructors.range(width) < lengths[:, None])
    return RaggedTensor(values, RowPartition.from_lengths(lengths))


def _cut_nested(tensor: Tensor, nested_lengths: Any, dtype: DType) -> Any:
    if not nested_lengths:
        return tensor
    outer = _cut_rows(tensor, cast(index_tensor(nested_lengths[0], "lengths", dtype), dtype))
    return outer.with_values(_cut_nested(outer.values, nested_lengths[1:], dtype))


def from_tensor(tensor: Tensor, lengths: Any, padding: Any, ragged_rank: int, dtype: DType) -> RaggedTensor:
    if lengths is not None and padding is not None:
        raise ValueError("Give lengths or padding, not both")
    if not isinstance(ragged_rank, int):
        raise TypeError(f"ragged_rank must be an int, not {ragged_rank!r}")
    if ragged_rank < 1:
        raise ValueError(f"ragged_rank must be positive, not {ragged_rank}")
    tensor.shape.with_rank_at_least(ragged_rank + 1)
    if isinstance(lengths, (list, tuple)) and lengths and convert_to_tensor(lengths[0]).shape.rank != 0:
        if ragged_rank not in (1, len(lengths)):
            raise ValueError(f"{len(lengths)} vectors of lengths do not go with ragged_rank={ragged_rank}")
        return _cut_nested(tensor, lengths, dtype)
    if ragged_rank > 1:
        outer = as_ragged(tensor, dtype)
        return outer.with_values(from_tensor(outer.values, lengths, padding, ragged_rank - 1, dtype))
    if padding is not None:
        lengths = _unpadded_lengths(tensor, padding, dtype)
    return as_ragged(tensor, dtype) if lengths is None else _cut_nested(tensor, [lengths], dtype)


def to_tensor(ragged: RaggedTensor, default_value: Any, shape: Any) -> Tensor:
    if not isinstance(shape, Tensor):
        if shape is None or (isinstance(shape, TensorShape) and shape.rank is None):
            shape = [None] * (ragged.shape.rank or 0)
        # A size that is known statically is kept even if there are no rows to show it.
        known = list(ragged.shape) if ragged.shape.rank == len(shape) else [None] * len(shape)
        sizes = [own if size is None else size for size, own in zip(shape, known)]
        sizes = [cast(s, dtypes.int64) if isinstance(s, Tensor) else -1 if s is None else s for s in sizes]
        shape = convert_to_tensor(sizes or -1, dtypes.int64)
    default = zero_of(ragged.dtype) if default_value is None else convert_to_tensor(default_value, ragged.dtype)
    splits = ragged.nested_row_splits
    types = ["ROW_SPLITS"] * len(splits)
    return apply("RaggedTensorToTensor", shape, ragged.flat_values, default, splits, row_partition_types=types)
