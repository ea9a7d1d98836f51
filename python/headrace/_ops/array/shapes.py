"""Reading a shape, and giving the same elements another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.composite import CompositeTensor, dispatchable
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape


@dispatchable
def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The sizes of the dimensions, as int32 unless `out_type` is int64."""
    return apply("Shape", input, out_type=out_type)


def shape_n(input: Sequence[Any], out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    """The shape of each tensor in a list."""
    return apply("ShapeN", input, out_type=out_type)


@dispatchable
def size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The number of elements."""
    if out_type is None or dtypes.as_dtype(out_type) in (dtypes.int32, dtypes.int64):
        return apply("Size", input, out_type=out_type)
    return apply("Cast", apply("Size", input, out_type=dtypes.int64), DstT=out_type)


@dispatchable
def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of dimensions."""
    return apply("Rank", input)


def sizes_of(tensor: Tensor) -> list[Any]:
    """The sizes of a tensor of known rank: Python ints where they are known, and otherwise scalars."""
    static = tensor.shape.as_list()
    dynamic = apply("Unpack", shape(tensor), num=len(static)) if None in static else static
    return [unknown if known is None else known for known, unknown in zip(static, dynamic)]


@dispatchable
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1, to be worked out from the others."""
    return apply("Reshape", tensor, shape)


@dispatchable
def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    """Inserts a dimension of size 1."""
    if axis is None:
        raise ValueError("expand_dims needs an axis")
    return apply("ExpandDims", input, axis)


@dispatchable
def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Removes the dimensions `axis`, which have size 1; by default, all that have."""
    return apply("Squeeze", input, squeeze_dims=None if axis is None else np.ravel(axis).tolist())


@dispatchable
def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another dtype. A last dimension is added or removed if the widths differ."""
    return apply("Bitcast", input, type=type)


def identity(input: Any, name: str | None = None) -> Any:
    """The same value, as a new object."""
    if isinstance(input, CompositeTensor):
        parts = input._expand()
        return input if parts is None else input._with_expanded(list(map(identity, parts)))
    return apply("Identity", input)


def identity_n(input: Sequence[Any], name: str | None = None) -> list[Any]:
    """`identity` of each item."""
    return list(map(identity, input))


def stop_gradient(input: Any, name: str | None = None) -> Any:
    """The same as `identity`, since nothing here has gradients."""
    return identity(input)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """`x`, with more known of its static shape. Fails when it runs if the actual shape differs."""
    return apply("EnsureShape", convert_to_tensor(x), shape=TensorShape(shape))


def without_static_size(tensor: Tensor, axis: int) -> Tensor:
    """Hides a size that follows from constants here, but that TensorFlow leaves unknown.

    Batching treats known and unknown sizes differently, so the specs must agree.
    """
    if tensor._is_eager or tensor.shape[axis] is None:
        return tensor
    sizes = tensor.shape.as_list()
    sizes[axis] = None
    return apply("PlaceholderWithDefault", tensor, shape=sizes)


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    """The shape that tensors of two shapes, given as vectors, broadcast to."""
    return apply("BroadcastArgs", shape_x, shape_y)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The `TensorShape` that tensors of two static shapes broadcast to."""
    x, y = TensorShape(shape_x), TensorShape(shape_y)
    if x.rank is None or y.rank is None:
        return TensorShape(None)
    sizes = []
    for a, b in zip([1] * (y.rank - x.rank) + x.as_list(), [1] * (x.rank - y.rank) + y.as_list()):
        if a not in (1, None) and b not in (1, None, a):
            raise ValueError(f"Shapes {x} and {y} do not broadcast")
        sizes.append(b if a == 1 or (a is None and b != 1) else a)
    return TensorShape(sizes)
