"""Picking and placing elements by index or by condition."""

from __future__ import annotations

from typing import Any, NamedTuple

from headrace._framework import dtypes
from headrace._framework.composite import dispatchable
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array import constructors
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import reshape, shape, size, without_static_size
from headrace._ops.control.checks import Assert
from headrace._ops.math.pointwise import equal
from headrace._ops.math.reductions import cumprod, reduce_all, reduce_prod


def _as_indices(indices: Any) -> Tensor:
    tensor = convert_to_tensor(indices, dtype_hint=None if hasattr(indices, "dtype") else dtypes.int64)
    return apply("Cast", tensor, DstT=dtypes.int32) if tensor.dtype is dtypes.int16 else tensor


@dispatchable
def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    axis: Any = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    """The slices of `params` at `indices` along `axis`, for each entry of the first `batch_dims` dimensions.

    `validate_indices` has no meaning: indices are always checked.
    """
    indices = _as_indices(indices)
    if axis is None:
        axis = batch_dims
    return apply("GatherV2", params, indices, axis, batch_dims=batch_dims)


@dispatchable
def gather_nd(
    params: Any, indices: Any, batch_dims: int = 0, name: str | None = None, bad_indices_policy: str = ""
) -> Tensor:
    """The slices of `params` at the coordinates in the last dimension of `indices`."""
    params, indices = convert_to_tensor(params), _as_indices(indices)
    if (batch_dims := int(get_static_value(batch_dims))) != 0:
        indices = _with_batch_coordinates(params, indices, batch_dims)
    return apply("GatherNd", params, indices, bad_indices_policy=bad_indices_policy)


def _with_batch_coordinates(params: Tensor, indices: Tensor, batch_dims: int) -> Tensor:
    if batch_dims < 0:
        raise ValueError(f"batch_dims must not be negative, got {batch_dims}")
    params.shape.with_rank_at_least(batch_dims + 1)
    indices.shape.with_rank_at_least(batch_dims + 1)[:batch_dims].assert_is_compatible_with(params.shape[:batch_dims])
    outer = shape(indices)[:-1]
    column = concat([outer, [1]], 0)
    axes = constructors.range(size(column))
    coordinates = [
        apply(
            "BroadcastTo",
            reshape(constructors.range(shape(params)[axis], dtype=indices.dtype), where(equal(axes, axis), -1, 1)),
            column,
        )
        for axis in range(batch_dims)
    ]
    return concat([*coordinates, indices], -1)


@dispatchable
def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere; without those, the coordinates where it holds."""
    if x is None and y is None:
        return apply("Where", convert_to_tensor(condition, dtype_hint=dtypes.bool))
    if x is None or y is None:
        raise ValueError("Give both x and y, or neither")
    return apply("SelectV2", condition, x, y)


@dispatchable
def boolean_mask(tensor: Any, mask: Any, axis: Any = None, name: str | None = "boolean_mask") -> Tensor:
    """The slices of `tensor` where `mask`, which covers the dimensions from `axis` on, is true."""
    tensor, mask = convert_to_tensor(tensor), convert_to_tensor(mask)
    depth = mask.shape.rank
    if not depth:
        raise ValueError(f"The mask must have a known rank of at least 1, but has shape {mask.shape}")
    if (axis := get_static_value(0 if axis is None else axis)) is None:
        raise ValueError("The axis of a mask must be known while tracing")
    axis = int(axis)
    if axis < 0 and tensor.shape.rank is not None:
        axis += tensor.shape.rank
    tensor.shape[axis : axis + depth].assert_is_compatible_with(mask.shape)
    if depth > 1:
        sizes = shape(tensor, dtypes.int64)
        merged = reduce_prod(sizes[axis : axis + depth], keepdims=True)
        tensor = reshape(tensor, concat([sizes[:axis], merged, sizes[axis + depth :]], 0))
        mask = reshape(mask, [-1])
    return without_static_size(gather(tensor, reshape(where(mask), [-1]), axis=axis), axis)


def scatter_nd(indices: Any, updates: Any, shape: Any, bad_indices_policy: str = "", name: str | None = None) -> Tensor:
    """Zeros of `shape`, to which `updates` are added at the coordinates in `indices`."""
    return apply("ScatterNd", indices, updates, shape, bad_indices_policy=bad_indices_policy)


def tensor_scatter_nd_update(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
    """A copy of `tensor` with `updates` at the coordinates in `indices`. Where they clash, the last wins."""
    return apply("TensorScatterUpdate", tensor, indices, updates)


def tensor_scatter_nd_add(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of `tensor` with `updates` added at the coordinates in `indices`."""
    return apply("TensorScatterAdd", tensor, indices, updates, bad_indices_policy=bad_indices_policy)


def tensor_scatter_nd_sub(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of `tensor` with `updates` subtracted at the coordinates in `indices`."""
    return apply("TensorScatterSub", tensor, indices, updates, bad_indices_policy=bad_indices_policy)


def tensor_scatter_nd_min(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of `tensor` that is lowered to `updates` at the coordinates in `indices`."""
    return apply("TensorScatterMin", tensor, indices, updates, bad_indices_policy=bad_indices_policy)


def tensor_scatter_nd_max(
    tensor: Any, indices: Any, updates: Any, bad_indices_policy: str = "", name: str | None = None
) -> Tensor:
    """A copy of `tensor` that is raised to `updates` at the coordinates in `indices`."""
    return apply("TensorScatterMax", tensor, indices, updates, bad_indices_policy=bad_indices_policy)


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct values of a vector in the order in which they appear, and the place of each element among them."""
    return Unique(*apply("Unique", x, out_idx=out_idx))


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> UniqueWithCounts:
    """Like `unique`, and how often each value appears."""
    return UniqueWithCounts(*apply("UniqueWithCounts", x, out_idx=out_idx))


def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    """The coordinates in shape `dims` of row-major positions: a row for each dimension."""
    indices, dims = convert_together([indices, dims])
    indices.shape.with_rank_at_most(1)
    is_inside = reduce_all((indices >= 0) & (indices < reduce_prod(dims))) & reduce_all(dims > 0)
    Assert(is_inside, ["The indices", indices, "are not all within the shape", dims])
    strides = cumprod(dims, exclusive=True, reverse=True)
    coordinates = reshape(indices, [1, -1]) // strides[:, None] % dims[:, None]
    return reshape(coordinates, concat([shape(dims), shape(indices)], 0))
