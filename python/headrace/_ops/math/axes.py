"""Small tools for ops that are composed along axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.array.layout import transpose
from headrace._ops.array.shapes import shape


def known_rank(x: Tensor) -> int:
    if x.shape.rank is None:
        raise ValueError("This op needs to know the rank of its input; state it with tf.ensure_shape")
    return x.shape.rank


def canonical_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"Axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank


def size_of(x: Tensor, axis: int) -> Any:
    """The size of an axis: an int if it is known, and otherwise an int32 tensor."""
    size = None if x.shape.rank is None else x.shape[canonical_axis(axis, x.shape.rank)]
    return shape(x)[axis] if size is None else size


def sizes_of(x: Tensor) -> list[Any]:
    return [size_of(x, axis) for axis in range(known_rank(x))]


def permuted(x: Tensor, order: list[int]) -> Any:
    return x if order == sorted(order) else transpose(x, order)


def along_last_axis(function: Callable[[Tensor], Any], x: Any, axis: int) -> Any:
    """Applies along `axis` a function that works along the last one and keeps the rank."""
    x = convert_to_tensor(x)
    if axis == -1:
        return function(x)
    order = list(range(known_rank(x)))
    axis = canonical_axis(axis, len(order))
    order[axis], order[-1] = order[-1], order[axis]
    return permuted(function(permuted(x, order)), order)
