"""The shapes of ragged tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.composite import override
from headrace._framework.dtypes import DType
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array import shapes as array_shapes
from headrace._ops.array.constructors import one_hot
from headrace._ops.array.shapes import reshape, size, squeeze
from headrace._ops.control.checks import Assert
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import equal
from headrace._ops.math.reductions import reduce_all
from headrace._ops.ragged.dense import merge_dims
from headrace._ops.ragged.ragged_tensor import RaggedTensor, positive_axis


class DynamicRaggedShape:
    """What `tf.shape` gives for a ragged tensor. Index it for the size of a dimension that is not ragged."""

    def __init__(self, value: RaggedTensor, dtype: DType) -> None:
        self._value = value
        self.dtype = dtype

    @property
    def rank(self) -> int | None:
        return self._value.shape.rank

    def __getitem__(self, axis: int) -> Tensor:
        if not isinstance(axis, int):
            raise TypeError(f"The shape of a RaggedTensor takes an int index, not {axis!r}; see bounding_shape()")
        if self.rank is not None and not -self.rank <= axis < self.rank:
            raise IndexError(f"Index {axis} is out of range for a shape of rank {self.rank}")
        value, axis = self._value, positive_axis(axis, self.rank)
        if axis == 0:
            return value.nrows(self.dtype)
        if axis > value.ragged_rank:
            return array_shapes.shape(value.flat_values, self.dtype)[axis - value.ragged_rank]
        if (length := value._partitions[axis - 1].uniform_length) is None:
            raise ValueError(f"Dimension {axis} is ragged, so it has no one size; see row_lengths()")
        return cast(length, self.dtype)

    def __repr__(self) -> str:
        return f"<DynamicRaggedShape {self._value.shape}>"


@override("shape", RaggedTensor)
def _shape(input: Any, out_type: Any = None, name: Any = None) -> DynamicRaggedShape:
    return DynamicRaggedShape(input, dtypes.as_dtype(out_type or dtypes.int32))


@override("size", RaggedTensor)
def _size(input: Any, out_type: Any = None, name: Any = None) -> Tensor:
    return size(input.flat_values, out_type)


@override("rank", RaggedTensor)
def _rank(input: Any, name: Any = None) -> Tensor:
    return array_shapes.rank(input.flat_values) + input.ragged_rank


@override("reshape", RaggedTensor)
def _reshape(tensor: Any, shape: Any, name: Any = None) -> Tensor:
    return reshape(tensor.flat_values, shape)


@override("expand_dims", RaggedTensor)
def _expand_dims(input: Any, axis: Any, name: Any = None) -> Any:
    axis = positive_axis(axis, None if input.shape.rank is None else input.shape.rank + 1)
    return input[(*[slice(None)] * axis, None)]


@override("squeeze", RaggedTensor)
def _squeeze(input: Any, axis: Any = None, name: Any = None) -> Any:
    if axis is None:
        raise ValueError("To squeeze a RaggedTensor, say which axes")
    axes = {positive_axis(given, input.shape.rank) for given in np.ravel(get_static_value(axis))}
    for chosen in sorted(axes, reverse=True):
        input = _squeeze_axis(input, chosen)
    return input


def _squeeze_axis(value: Any, axis: int) -> Any:
    if isinstance(value, Tensor):
        return squeeze(value, axis)
    if axis > 1:
        return value.with_values(_squeeze_axis(value.values, axis - 1))
    sizes = value.row_lengths(axis)
    Assert(reduce_all(equal(sizes, 1)), ["Cannot squeeze a dimension of size", sizes])
    return merge_dims(value, 0, 1)


@override("one_hot", RaggedTensor)
def _one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: Any = None,
) -> Any:
    if axis is not None and axis >= 0:
        if axis <= indices.ragged_rank:
            raise ValueError(f"axis={axis} must come after the {indices.ragged_rank} ragged dimensions")
        axis -= indices.ragged_rank
    return indices.with_flat_values(one_hot(indices.flat_values, depth, on_value, off_value, axis, dtype))


@override("bitcast", RaggedTensor)
def _bitcast(input: Any, type: Any, name: Any = None) -> Any:
    if input.dtype.size < dtypes.as_dtype(type).size:
        input.flat_values.shape.with_rank_at_least(2)
    return input.with_flat_values(apply("Bitcast", input.flat_values, type=type))
