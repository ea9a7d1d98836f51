"""Sums, extremes and products of sparse tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import override
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.array import constructors, shapes as array_shapes
from headrace._ops.array.gathering import boolean_mask, gather, scatter_nd, tensor_scatter_nd_add, where
from headrace._ops.array.joining import concat, dynamic_stitch, stack
from headrace._ops.array.layout import pad, transpose
from headrace._ops.array.shapes import reshape
from headrace._ops.control.checks import Assert
from headrace._ops.math import pointwise, reductions, segments
from headrace._ops.math.casts import cast
from headrace._ops.ragged.crosses import as_rows
from headrace._ops.ragged.ragged_tensor import RaggedTensor, as_tensor_or_ragged
from headrace._ops.ragged.row_partition import RowPartition
from headrace._ops.sparse.layout import reorder, retain
from headrace._ops.sparse.sparse_tensor import SparseTensor, require_sparse, to_dense

_SegmentOp = Callable[[Any, Any, Any], Any]


def group_indices(indices: Tensor, dense_shape: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of `indices`, in order, and the place of each row among those."""
    ordered = reorder(SparseTensor(indices, constructors.range(array_shapes.shape(indices)[0]), dense_shape))
    previous = pad(ordered.indices, [[1, 0], [0, 0]])[:-1]
    is_first = pointwise.equal(constructors.range(array_shapes.size(ordered.values)), 0)
    is_new = is_first | reductions.reduce_any(pointwise.not_equal(ordered.indices, previous), 1)
    groups = dynamic_stitch([ordered.values], [reductions.cumsum(cast(is_new, dtypes.int32)) - 1])
    return boolean_mask(ordered.indices, is_new), groups


def _merge_repeats(segment_op: _SegmentOp, indices: Tensor, values: Tensor, dense_shape: Tensor) -> SparseTensor:
    distinct, groups = group_indices(indices, dense_shape)
    return SparseTensor(distinct, segment_op(values, groups, array_shapes.shape(distinct)[0]), dense_shape)


def _align(a: SparseTensor, b: SparseTensor) -> list[SparseTensor]:
    """Both tensors at the union of their indices."""
    shapes = stack([a.dense_shape, b.dense_shape])
    Assert(reductions.reduce_all(pointwise.equal(shapes[0], shapes[1])), ["The dense shapes differ:", shapes])
    indices, groups = group_indices(concat([a.indices, b.indices], 0), a.dense_shape)
    places = groups[: array_shapes.size(a.values), None], groups[array_shapes.size(a.values) :, None]
    return [
        SparseTensor(indices, scatter_nd(own, sparse.values, array_shapes.shape(indices)[:1]), a.dense_shape)
        for sparse, own in zip((a, b), places)
    ]


def add(a: Any, b: Any, threshold: Any = 0) -> Any:
    """The sum, which is dense if an operand is. Where two values add up to less than `threshold`, they go."""
    if not isinstance(a, SparseTensor):
        a, b = require_sparse(b), a
    if not isinstance(b, SparseTensor):
        b = convert_to_tensor(b, a.dtype)
        shapes = stack([a.dense_shape, array_shapes.shape(b, dtypes.int64)])
        Assert(reductions.reduce_all(pointwise.equal(shapes[0], shapes[1])), ["The dense shapes differ:", shapes])
        return tensor_scatter_nd_add(b, a.indices, a.values)
    left, right = _align(a, b)
    total = left.with_values(left.values + right.values)
    total.set_shape(b.shape)
    if not isinstance(threshold, Tensor) and threshold == 0:
        return total
    in_a, in_b = _align(constructors.ones_like(a, dtypes.bool), constructors.ones_like(b, dtypes.bool))
    return retain(total, ~(in_a.values & in_b.values) | (pointwise.abs(total.values) >= threshold))


def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The elementwise maximum, where a missing value counts as zero."""
    a, b = _align(require_sparse(sp_a), require_sparse(sp_b))
    return a.with_values(pointwise.maximum(a.values, b.values))


def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The elementwise minimum, where a missing value counts as zero."""
    a, b = _align(require_sparse(sp_a), require_sparse(sp_b))
    return a.with_values(pointwise.minimum(a.values, b.values))


def _reduce(segment_op: _SegmentOp, sparse: SparseTensor, axis: Any, keepdims: Any, output_is_sparse: bool) -> Any:
    rank = array_shapes.rank(sparse)
    axes = constructors.range(rank) if axis is None else cast(axis, dtypes.int32)
    axes = reshape(where(axes < 0, axes + rank, axes), [-1, 1])
    is_kept = ~scatter_nd(axes, constructors.ones_like(axes[:, 0], dtypes.bool), [rank])
    if keepdims:
        indices, shape = where(is_kept, sparse.indices, 0), where(is_kept, sparse.dense_shape, 1)
    else:
        indices, shape = boolean_mask(sparse.indices, is_kept, 1), boolean_mask(sparse.dense_shape, is_kept)
    result = _merge_repeats(segment_op, indices, sparse.values, shape)
    return result if output_is_sparse else to_dense(result)


def reduce_sum(
    sp_input: Any, axis: Any = None, keepdims: Any = None, output_is_sparse: bool = False, name: str | None = None
) -> Any:
    """The sums along `axis`, or of everything."""
    return _reduce(segments.unsorted_segment_sum, require_sparse(sp_input), axis, keepdims, output_is_sparse)


def reduce_max(
    sp_input: Any, axis: Any = None, keepdims: Any = None, output_is_sparse: bool = False, name: str | None = None
) -> Any:
    """The largest values along `axis`. Missing ones take no part, and where all are missing it is zero."""
    return _reduce(segments.unsorted_segment_max, require_sparse(sp_input), axis, keepdims, output_is_sparse)


def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The softmax along the last dimension, over the values that are there."""
    sparse = reorder(sp_input)
    sparse.shape.with_rank_at_least(2)
    rows, groups = group_indices(sparse.indices[:, :-1], sparse.dense_shape[:-1])
    count = array_shapes.shape(rows)[0]
    powers = pointwise.exp(sparse.values - gather(segments.unsorted_segment_max(sparse.values, groups, count), groups))
    return sparse.with_values(powers / gather(segments.unsorted_segment_sum(powers, groups, count), groups))


def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The dense product of two matrices, of which one is sparse."""
    if isinstance(b, SparseTensor):
        product = sparse_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a)
        return transpose(product, conjugate=True)
    a, b = require_sparse(sp_a), convert_to_tensor(b, sp_a.dtype)
    a.shape.assert_has_rank(2)
    b.shape.assert_has_rank(2)
    b = transpose(b, conjugate=True) if adjoint_b else b
    outer, inner = (1, 0) if adjoint_a else (0, 1)
    sizes = stack([a.dense_shape[inner], array_shapes.shape(b, dtypes.int64)[0]])
    Assert(pointwise.equal(sizes[0], sizes[1]), ["The inner sizes differ:", sizes])
    values = pointwise.conj(a.values) if adjoint_a else a.values
    terms = values[:, None] * gather(b, a.indices[:, inner])
    return segments.unsorted_segment_sum(terms, a.indices[:, outer], a.dense_shape[outer])


def _segments(segment_op: _SegmentOp, data: Any, indices: Any, segment_ids: Any, num_segments: Any) -> Tensor:
    ids = convert_to_tensor(segment_ids, dtype_hint=dtypes.int32)
    rows = RowPartition.from_row_ids(ids, num_segments)
    return segment_op(gather(data, indices), rows.row_ids(), rows.nrows())


def segment_sum(
    data: Any, indices: Any, segment_ids: Any, num_segments: Any = None, name: Any = None, sparse_gradient: bool = False
) -> Tensor:
    """Sums the rows of `data` at `indices`, by sorted segment. `sparse_gradient` has no meaning here."""
    return _segments(segments.unsorted_segment_sum, data, indices, segment_ids, num_segments)


def segment_mean(
    data: Any, indices: Any, segment_ids: Any, num_segments: Any = None, name: Any = None, sparse_gradient: bool = False
) -> Tensor:
    """Averages the rows of `data` at `indices`, by sorted segment. `sparse_gradient` has no meaning here."""
    return _segments(segments.unsorted_segment_mean, data, indices, segment_ids, num_segments)


def segment_sqrt_n(
    data: Any, indices: Any, segment_ids: Any, num_segments: Any = None, name: Any = None, sparse_gradient: bool = False
) -> Tensor:
    """Like `segment_sum`, over the square root of each segment's size."""
    return _segments(segments.unsorted_segment_sqrt_n, data, indices, segment_ids, num_segments)


@override("bincount", SparseTensor)
def _dense_bincount(arr: Any, weights: Any = None, *args: Any, **kwargs: Any) -> Tensor:
    rows = RowPartition.from_row_ids(arr.indices[:, 0], arr.dense_shape[0])
    weights = weights.values if isinstance(weights, SparseTensor) else weights
    return segments.bincount(RaggedTensor(arr.values, rows), weights, *args, **kwargs)


def bincount(
    values: Any,
    weights: Any = None,
    axis: int | None = 0,
    minlength: int | None = None,
    maxlength: int | None = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """How often each integer occurs, or the sum of its weights; with axis=-1, for each row of a matrix."""
    if weights is not None and binary_output:
        raise ValueError("Give either weights or binary_output, not both")
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be None, 0 or -1, not {axis}")
    values = values if isinstance(values, SparseTensor) else as_tensor_or_ragged(values)
    bins = cast(_flat(values), dtypes.int64)
    Assert(reductions.reduce_all(bins >= 0), ["Cannot count negative values:", bins])
    size = (
        pointwise.maximum(reductions.reduce_max(bins), max(minlength or 0, 1) - 1) + 1
        if maxlength is None
        else maxlength
    )
    indices, shape = bins[:, None], [size]
    if axis == -1 and values.shape.rank != 1:
        rows = as_rows(values)
        indices, shape = stack([rows.value_rowids(), bins], 1), [rows.nrows(), size]
    counts = constructors.ones_like(bins, values.dtype) if weights is None else _flat(weights)
    kept = retain(SparseTensor(indices, counts, shape), bins < size)
    merge = segments.unsorted_segment_max if binary_output else segments.unsorted_segment_sum
    return _merge_repeats(merge, *kept._expand())


def _flat(value: Any) -> Tensor:
    if isinstance(value, (SparseTensor, RaggedTensor)):
        return _flat(value.values)
    return reshape(value, [-1])
