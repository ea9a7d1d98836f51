"""Reductions, scans and products of ragged tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.composite import override
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array.constructors import ones, ones_like
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.shapes import expand_dims, rank, reshape, size
from headrace._ops.math import pointwise, reductions as math_reductions, segments as math_segments
from headrace._ops.math.casts import cast
from headrace._ops.math.products import matmul
from headrace._ops.math.segments import bincount, unsorted_segment_max
from headrace._ops.ragged.dense import as_ragged, splits_dtype
from headrace._ops.ragged.ragged_tensor import RaggedTensor, as_tensor_or_ragged, positive_axis
from headrace._ops.ragged.row_partition import RowPartition, common_partition


def _aggregate(kind: str, data: Any, segment_ids: Any, num_segments: Any, name: Any = None) -> Any:
    """`unsorted_segment_<kind>`. A segment's rows are as long as the longest that goes into it."""
    data, ids = as_tensor_or_ragged(data), as_tensor_or_ragged(segment_ids)
    if isinstance(data, Tensor) and isinstance(ids, Tensor):
        return getattr(math_segments, f"unsorted_segment_{kind}")(data, ids, num_segments)
    dtype = splits_dtype(data, ids)
    data = as_ragged(data, dtype)
    if ids.shape.rank != 1:
        ids = as_ragged(ids, dtype)
        rows = common_partition([data._partition, ids._partition])
        # The slice makes the result depend on the check.
        return _aggregate(kind, data.values, ids.values[: rows.splits[-1]], num_segments)
    lengths = pointwise.maximum(unsorted_segment_max(data.row_lengths(), ids, num_segments), 0)
    rows = RowPartition.from_lengths(lengths)
    segments = gather(ids, data.value_rowids())
    places = where(segments < 0, -1, gather(rows.splits, pointwise.maximum(segments, 0)) + data._partition.columns())
    return RaggedTensor(_aggregate(kind, data.values, places, rows.splits[-1]), rows)


def _reduce_axis(kind: str, value: Any, axis: int) -> Any:
    if isinstance(value, Tensor):
        return getattr(math_reductions, f"reduce_{kind}")(value, axis)
    if axis > 1:
        return value.with_values(_reduce_axis(kind, value.values, axis - 1))
    if axis == 1:
        return _aggregate(kind, value.values, value.value_rowids(), value.nrows())
    longest = pointwise.maximum(math_reductions.reduce_max(value.row_lengths()), 0)
    return _aggregate(kind, value.values, value._partition.columns(), longest)


def _reduce(kind: str, input_tensor: Any, axis: Any = None, keepdims: Any = False, name: Any = None) -> Any:
    if axis is None:
        result = getattr(math_reductions, f"reduce_{kind}")(input_tensor.flat_values)
        return reshape(result, ones([rank(input_tensor)], dtypes.int32)) if keepdims else result
    if (axes := get_static_value(axis)) is None:
        raise ValueError("The axes along which to reduce a RaggedTensor must be known while tracing")
    result = input_tensor
    for chosen in sorted({positive_axis(a, input_tensor.shape.rank) for a in np.ravel(axes)}, reverse=True):
        result = _reduce_axis(kind, result, chosen)
        if keepdims:
            result = expand_dims(result, chosen)
    return result


for _kind in "sum", "prod", "min", "max":
    override(f"reduce_{_kind}", RaggedTensor)(functools.partial(_reduce, _kind))
for _kind in "sum", "prod", "min", "max", "mean", "sqrt_n":
    override(f"unsorted_segment_{_kind}", RaggedTensor)(functools.partial(_aggregate, _kind))


@override("reduce_all", RaggedTensor)
def _reduce_all(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: Any = None) -> Any:
    return cast(math_reductions.reduce_prod(cast(input_tensor, dtypes.int32), axis, keepdims), dtypes.bool)


@override("reduce_any", RaggedTensor)
def _reduce_any(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: Any = None) -> Any:
    return math_reductions.reduce_max(cast(input_tensor, dtypes.int32), axis, keepdims) > 0


def _on_flat_values(function: Callable[..., Tensor], first: Any, second: Any) -> Any:
    """For two results that are known to have the same rows, which need no broadcasting."""
    if isinstance(first, Tensor):
        return function(first, second)
    return first.with_flat_values(function(first.flat_values, second.flat_values))


@override("reduce_mean", RaggedTensor)
def _reduce_mean(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: Any = None) -> Any:
    counts = math_reductions.reduce_sum(ones_like(input_tensor), axis, keepdims)
    return _on_flat_values(pointwise.truediv, math_reductions.reduce_sum(input_tensor, axis, keepdims), counts)


@override("reduce_variance", RaggedTensor)
def _reduce_variance(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: Any = None) -> Any:
    if input_tensor.dtype.is_complex:
        raise ValueError("The variance of a complex RaggedTensor is not supported")
    squares = math_reductions.reduce_mean(pointwise.square(input_tensor), axis, keepdims)
    mean = math_reductions.reduce_mean(input_tensor, axis, keepdims)
    return _on_flat_values(lambda squares, mean: pointwise.maximum(squares - mean * mean, 0), squares, mean)


@override("reduce_std", RaggedTensor)
def _reduce_std(input_tensor: Any, axis: Any = None, keepdims: Any = False, name: Any = None) -> Any:
    return pointwise.sqrt(_reduce_variance(input_tensor, axis, keepdims))


@override("cumsum", RaggedTensor)
def _cumsum(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Any = None) -> Any:
    axis = positive_axis(axis, x.shape.rank)
    if axis > 1:
        return x.with_values(math_reductions.cumsum(x.values, axis - 1, exclusive, reverse))
    sums = math_reductions.cumsum(x.to_tensor(), axis, exclusive, reverse)
    return x.with_flat_values(RaggedTensor.from_tensor(sums, x.nested_row_lengths()).flat_values)


@override("softmax", RaggedTensor)
def _softmax(logits: Any, axis: Any = None, name: Any = None) -> Any:
    axis = -1 if axis is None else axis
    powers = pointwise.exp(logits - math_reductions.reduce_max(logits, axis, keepdims=True))
    return powers / math_reductions.reduce_sum(powers, axis, keepdims=True)


@override("log_softmax", RaggedTensor)
def _log_softmax(logits: Any, axis: Any = None, name: Any = None) -> Any:
    axis = -1 if axis is None else axis
    centred = logits - math_reductions.reduce_max(logits, axis, keepdims=True)
    return centred - pointwise.log(math_reductions.reduce_sum(pointwise.exp(centred), axis, keepdims=True))


@override("bincount", RaggedTensor)
def _bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: Any = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be None, 0 or -1, not {axis}")
    if axis == -1:
        arr.shape.assert_has_rank(2)
    values = arr.flat_values
    weights = weights.flat_values if isinstance(weights, RaggedTensor) else weights
    counts = bincount(values, weights, minlength, maxlength, dtype, binary_output=binary_output)
    if axis != -1:
        return counts
    nrows, width = arr.nrows(dtypes.int64), size(counts, dtypes.int64)
    values = cast(values, dtypes.int64)
    places = where(values < width, cast(arr.value_rowids(), dtypes.int64) * width + values, nrows * width)
    counts = bincount(places, weights, nrows * width, nrows * width, dtype, binary_output=binary_output)
    return reshape(counts, [nrows, width])


@override("matmul", RaggedTensor)
def _matmul(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, name: Any = None) -> Any:
    if transpose_a or isinstance(b, RaggedTensor) or convert_to_tensor(b).shape.rank != 2:
        raise ValueError("A RaggedTensor can only be multiplied, untransposed, by a dense matrix on its right")
    if a.flat_values.shape.rank == 1:
        raise ValueError("Cannot multiply along a ragged dimension; use to_tensor() first")
    return a.with_flat_values(matmul(a.flat_values, b, transpose_b=transpose_b))
