"""Making sparse tensors, and moving their values about."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from headrace._framework import dtypes, nest
from headrace._framework.composite import override
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array import constructors, joining, shapes as array_shapes
from headrace._ops.array.constructors import zero_of
from headrace._ops.array.gathering import boolean_mask, gather, scatter_nd, where
from headrace._ops.array.layout import pad
from headrace._ops.array.shapes import rank
from headrace._ops.control.checks import Assert, assert_equal
from headrace._ops.control.values import placeholder, small_zeros
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import argsort
from headrace._ops.math.pointwise import equal, maximum, minimum, not_equal
from headrace._ops.math.reductions import cumsum, reduce_all, reduce_max, reduce_prod
from headrace._ops.ragged import crosses
from headrace._ops.ragged.ragged_tensor import positive_axis
from headrace._ops.sparse.sparse_tensor import SparseTensor, SparseTensorSpec, require_sparse, to_dense


def _int64(value: Any) -> Tensor:
    return cast(convert_to_tensor(value, dtype_hint=dtypes.int64), dtypes.int64)


def _only_at(axis: Any, value: Any, sparse: SparseTensor) -> Tensor:
    """A vector with an entry for each dimension: `value` at `axis`, and zeros."""
    return constructors.one_hot(axis, rank(sparse), dtype=dtypes.int64) * value


def _with_shape(sparse: SparseTensor, shape: Any) -> SparseTensor:
    sparse.set_shape(shape)
    return sparse


@override("shape", SparseTensor)
def _shape(input: Any, out_type: Any = None, name: Any = None) -> Tensor:
    return cast(input.dense_shape, out_type or dtypes.int32)


@override("size", SparseTensor)
def _size(input: Any, out_type: Any = None, name: Any = None) -> Tensor:
    return cast(reduce_prod(input.dense_shape), out_type or dtypes.int32)


@override("rank", SparseTensor)
def _rank(input: Any, name: Any = None) -> Tensor:
    return array_shapes.size(input.dense_shape)


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """The elements that are not zero, False or empty."""
    tensor = convert_to_tensor(tensor)
    is_kept = not_equal(tensor, zero_of(tensor.dtype))
    values = boolean_mask(array_shapes.reshape(tensor, [-1]), array_shapes.reshape(is_kept, [-1]))
    return SparseTensor(where(is_kept), values, array_shapes.shape(tensor, dtypes.int64))


def eye(num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None) -> SparseTensor:
    """An identity matrix."""
    sizes = [_int64(num_rows), _int64(num_rows if num_columns is None else num_columns)]
    diagonal = constructors.range(minimum(sizes[0], sizes[1]))
    return SparseTensor(joining.stack([diagonal, diagonal], 1), constructors.ones_like(diagonal, dtype), sizes)


def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """Replaces the last dimension with one of `vocab_size` bools, which are true at the row's values."""
    sparse = require_sparse(sp_input)
    indices = joining.concat([sparse.indices[:, :-1], _int64(sparse.values)[:, None]], 1)
    shape = joining.concat([sparse.dense_shape[:-1], [_int64(vocab_size)]], 0)
    return to_dense(
        SparseTensor(indices, constructors.ones_like(sparse.values, dtypes.bool), shape), validate_indices=False
    )


def map_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> SparseTensor:
    """Calls `op` with the values of each sparse argument. These must all have the same indices."""
    sparse = [value for value in nest.general.flatten((args, kwargs)) if isinstance(value, SparseTensor)]
    if not sparse:
        raise ValueError("map_values needs a SparseTensor among its arguments")
    for other in sparse[1:]:
        assert_equal(sparse[0].dense_shape, other.dense_shape, "The dense shapes differ")
        assert_equal(array_shapes.shape(sparse[0].indices), array_shapes.shape(other.indices), "The indices differ")
        assert_equal(sparse[0].indices, other.indices, "The indices differ")
    args, kwargs = nest.general.map_structure(lambda v: v.values if isinstance(v, SparseTensor) else v, (args, kwargs))
    return sparse[0].with_values(op(*args, **kwargs))


def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The same tensor, with its indices in row-major order."""
    sparse = require_sparse(sp_input)
    indices, values = apply("SparseReorder", *sparse._expand())
    return _with_shape(SparseTensor(indices, values, sparse.dense_shape), sparse.shape)


def reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    """As if the dense tensor were reshaped. One size may be -1."""
    sparse = require_sparse(sp_input)
    indices, dense_shape = apply("SparseReshape", sparse.indices, sparse.dense_shape, _int64(shape))
    return SparseTensor(indices, sparse.values, dense_shape)


def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """The same indices in a larger dense shape; by default, in the smallest that holds them."""
    sparse = require_sparse(sp_input)
    if new_shape is None:
        return SparseTensor(sparse.indices, sparse.values, maximum(reduce_max(sparse.indices, 0), -1) + 1)
    shape = _int64(new_shape)
    known = get_static_value(shape)
    if known is not None and sparse.shape.is_fully_defined() and any(a < b for a, b in zip(known, sparse.shape)):
        raise ValueError(f"new_shape={known} must not be smaller than {sparse.shape}")
    result = SparseTensor(sparse.indices, sparse.values, shape)
    Assert(reduce_all(sparse.dense_shape <= shape), ["Cannot shrink", sparse.dense_shape, "to", shape])
    return result


def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """Inserts a dimension of size 1; by default, at the end."""
    sparse = require_sparse(sp_input)
    axis = positive_axis(-1 if axis is None else axis, None if sparse.shape.rank is None else sparse.shape.rank + 1)
    indices = joining.concat([pad(sparse.indices[:, :axis], [[0, 0], [0, 1]]), sparse.indices[:, axis:]], 1)
    shape = joining.concat([sparse.dense_shape[:axis], [1], sparse.dense_shape[axis:]], 0)
    return SparseTensor(indices, sparse.values, shape)


def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    """Dimension i of the result is dimension perm[i]. By default their order is reversed."""
    sparse = require_sparse(sp_input)
    perm = constructors.range(rank(sparse))[::-1] if perm is None else perm
    indices = gather(sparse.indices, perm, axis=1)
    return reorder(SparseTensor(indices, sparse.values, gather(sparse.dense_shape, perm)))


def retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    """Keeps the values for which `to_retain` is true."""
    sparse, keep = require_sparse(sp_input), convert_to_tensor(to_retain)
    keep.set_shape([None])
    kept = SparseTensor(boolean_mask(sparse.indices, keep), boolean_mask(sparse.values, keep), sparse.dense_shape)
    return _with_shape(kept, sparse.shape)


def fill_empty_rows(sp_input: Any, default_value: Any, name: str | None = None) -> tuple[SparseTensor, Tensor]:
    """Puts `default_value` first in each row that has no value. Also returns which rows those were."""
    sparse = require_sparse(sp_input)
    rows = sparse.indices[:, 0]
    is_empty = ~scatter_nd(rows[:, None], constructors.ones_like(rows, dtypes.bool), sparse.dense_shape[:1])
    added = where(is_empty) * _only_at(0, 1, sparse)
    indices = joining.concat([sparse.indices, added], 0)
    values = joining.concat(
        [
            sparse.values,
            constructors.fill(array_shapes.shape(added)[:1], convert_to_tensor(default_value, sparse.dtype)),
        ],
        0,
    )
    order = argsort(indices[:, 0], stable=True)
    return SparseTensor(gather(indices, order), gather(values, order), sparse.dense_shape), is_empty


def slice_(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    """The block of `size` that begins at `start`, as far as it lies within the tensor."""
    sparse, start = require_sparse(sp_input), _int64(start)
    shape = maximum(minimum(_int64(size), sparse.dense_shape - start), 0)
    indices = sparse.indices - start
    return retain(SparseTensor(indices, sparse.values, shape), reduce_all((indices >= 0) & (indices < shape), 1))


def split(sp_input: Any = None, num_split: Any = None, axis: Any = None, name: str | None = None) -> list[SparseTensor]:
    """Cuts `axis` into `num_split` parts. Where they cannot be equal, the first are one larger."""
    sparse = require_sparse(sp_input)
    if num_split is None or axis is None:
        raise ValueError("split needs num_split and axis")
    axis = positive_axis(axis, sparse.shape.rank)
    total = sparse.dense_shape[axis]
    Assert((total >= num_split) & (num_split > 0), ["Cannot make", num_split, "parts of size", total])
    bounds = [total // num_split * part + minimum(total % num_split, part) for part in range(num_split + 1)]
    return [
        slice_(sparse, _only_at(axis, start, sparse), sparse.dense_shape + _only_at(axis, stop - start - total, sparse))
        for start, stop in itertools.pairwise(bounds)
    ]


def concat(
    axis: int, sp_inputs: Sequence[Any], expand_nonconcat_dims: bool = False, name: str | None = None
) -> SparseTensor:
    """Joins along `axis`. The other sizes must agree, or with `expand_nonconcat_dims` become the largest."""
    if not isinstance(sp_inputs, (list, tuple)):
        raise TypeError(f"sp_inputs must be a list, not {type(sp_inputs).__name__}")
    parts = list(map(require_sparse, sp_inputs))
    if len(parts) == 1:
        return parts[0]
    axis = positive_axis(axis, parts[0].shape.rank)
    along = _only_at(axis, 1, parts[0])
    shapes = joining.stack([part.dense_shape for part in parts])
    others = reduce_max(shapes, 0) * (1 - along)
    if not expand_nonconcat_dims:
        fits = reduce_all(equal(shapes * (1 - along), others))
        Assert(fits, ["Cannot join sparse tensors of shapes", shapes, "along axis", axis])
    ends = cumsum(shapes * along)
    indices = joining.concat([parts[0].indices, *(part.indices + ends[i] for i, part in enumerate(parts[1:]))], 0)
    joined = SparseTensor(indices, joining.concat([part.values for part in parts], 0), others + ends[-1])
    if all(part.shape.rank is not None for part in parts):
        by_axis = enumerate(zip(*(part.shape for part in parts)))
        joined.set_shape([None if None in sizes else (sum if at == axis else max)(sizes) for at, sizes in by_axis])
    return reorder(joined)


def cross(inputs: Sequence[Any], name: str | None = None, separator: str | None = None) -> SparseTensor:
    """Row i has each combination of values from row i of the matrices, joined by `separator` or "_X_"."""
    return crosses.joined_cross(inputs, "_X_" if separator is None else separator).to_sparse()


def cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """Like `cross`, with an int64 hash for each combination; below `num_buckets` unless that is 0."""
    return crosses.cross_hashed(inputs, num_buckets, hash_key).to_sparse()


@placeholder.register(SparseTensorSpec)
def _placeholder(spec: SparseTensorSpec) -> Any:
    return from_dense(small_zeros(spec.shape, spec.dtype, 1))
