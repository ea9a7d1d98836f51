"""Sets, which lie along the last dimension of a dense or sparse tensor.

`validate_indices` has no meaning here: the order of a sparse tensor's indices does not matter.
"""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array import shapes as array_shapes
from headrace._ops.array.constructors import ones_like
from headrace._ops.array.gathering import where
from headrace._ops.array.joining import concat, stack
from headrace._ops.array.shapes import shape
from headrace._ops.control.checks import Assert
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import equal
from headrace._ops.math.reductions import cumprod, reduce_all, reduce_prod, reduce_sum
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.ragged.row_partition import RowPartition
from headrace._ops.sparse.layout import reshape
from headrace._ops.sparse.sparse_tensor import SparseTensor, require_sparse


def _as_sparse(value: Any) -> SparseTensor:
    if not isinstance(value, SparseTensor):
        dense = convert_to_tensor(value)
        indices = where(ones_like(dense, dtypes.bool))
        value = SparseTensor(indices, array_shapes.reshape(dense, [-1]), shape(dense, dtypes.int64))
    if not (value.dtype.is_integer or value.dtype is dtypes.string):
        raise TypeError(f"A set holds integers or strings, not {value.dtype.name}")
    value.shape.with_rank_at_least(2)
    return value


def _members(sparse: SparseTensor) -> tuple[Tensor, Tensor]:
    """The number of each value's set, and the values as the kernel takes them."""
    strides = cumprod(sparse.dense_shape[:-1], exclusive=True, reverse=True)
    values = sparse.values if sparse.dtype is dtypes.string else cast(sparse.values, dtypes.int64)
    return reduce_sum(sparse.indices[:, :-1] * strides, 1), values


def _combine(a: SparseTensor, b: SparseTensor, operation: str) -> RaggedTensor:
    """A row for each set."""
    if a.dtype != b.dtype:
        raise TypeError(f"The sets must have one dtype, not {a.dtype.name} and {b.dtype.name}")
    shapes = stack([a.dense_shape[:-1], b.dense_shape[:-1]])
    Assert(reduce_all(equal(shapes[0], shapes[1])), ["The leading sizes differ:", shapes])
    sets, values = apply("_CombineSets", *_members(a), *_members(b), operation=operation)
    return RaggedTensor(cast(values, a.dtype), RowPartition.from_row_ids(sets, reduce_prod(shapes[0])))


def _operate(a: Any, b: Any, operation: str) -> SparseTensor:
    a = _as_sparse(a)
    rows = _combine(a, _as_sparse(b), operation).to_sparse()
    return reshape(rows, concat([a.dense_shape[:-1], rows.dense_shape[1:]], 0))


def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The values in either set, sorted."""
    return _operate(a, b, "union")


def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The values in both sets, sorted."""
    return _operate(a, b, "intersection")


def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """The values of `a` that `b` lacks, sorted; without `aminusb`, the other way round."""
    return _operate(a, b, "difference") if aminusb else _operate(b, a, "difference")


def size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct values in each set of a sparse tensor."""
    a = _as_sparse(require_sparse(a))
    return array_shapes.reshape(cast(_combine(a, a, "union").row_lengths(), dtypes.int32), a.dense_shape[:-1])
