"""Joining tensors, and taking them apart."""

from __future__ import annotations

import numbers
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import dispatchable
from headrace._framework.convert import convert_to_tensor, first_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor


def _require_axis(axis: int, rank: int | None) -> None:
    if rank is not None and not -rank <= axis < rank:
        raise ValueError(f"axis={axis} is not in [{-rank}, {rank})")


@dispatchable
def concat(values: Any, axis: Any, name: str | None = "concat") -> Tensor:
    """Joins tensors along a dimension that they have."""
    if not isinstance(values, (list, tuple)):
        values = [values]
    if len(values) == 1:
        return apply("Identity", values[0])
    if not values:
        raise ValueError("There is nothing to concatenate")
    return apply("ConcatV2", values, axis)


@dispatchable
def stack(values: Any, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Joins tensors of one shape along a new dimension."""
    if axis == 0 and (isinstance(values, Tensor) or first_tensor(values) is None):
        return convert_to_tensor(values)
    values = list(values)
    if (rank := convert_to_tensor(values[0]).shape.rank) is not None:
        _require_axis(axis, rank + 1)
    return apply("Pack", values, axis=axis)


def parallel_stack(values: Any, name: str | None = "parallel_stack") -> Tensor:
    """The same as `stack` along the first axis."""
    return stack(values)


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Tensor]:
    """The slices along `axis`. Their number must be known from the shape, or be given."""
    value = convert_to_tensor(value)
    if num is None:
        _require_axis(axis, value.shape.rank)
        if (num := value.shape[axis]) is None:
            raise ValueError(f"Cannot tell the number of slices from shape {value.shape}; give `num`")
    return apply("Unpack", value, num=num, axis=axis)


@dispatchable
def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = "split"
) -> list[Tensor]:
    """Cuts `value` along `axis` into a number of equal parts, or into parts of the given sizes."""
    if isinstance(num_or_size_splits, numbers.Integral):
        return apply("Split", axis, value, num_split=int(num_or_size_splits))
    sizes = convert_to_tensor(num_or_size_splits)
    if sizes.shape.rank == 0:
        raise ValueError("num_or_size_splits must be a Python int or a vector, not a scalar tensor")
    if num is None and (num := sizes.shape[0]) is None:
        raise ValueError(f"Cannot tell the number of parts from sizes of shape {sizes.shape}; give `num`")
    return apply("SplitV", value, sizes, axis, num_split=num)


@dispatchable
def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Tensor]:
    """Deals the slices of `data` into the tensors that `partitions` names for them."""
    return apply("DynamicPartition", data, partitions, num_partitions=num_partitions)


def dynamic_stitch(indices: Any, data: Any, name: str | None = None) -> Tensor:
    """Puts data[m][i] at row indices[m][i]. Where rows clash, the last wins."""
    return apply("DynamicStitch", [convert_to_tensor(part, dtypes.int32) for part in indices], data)
