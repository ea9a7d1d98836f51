"""The values that pass through branches and loops."""

from __future__ import annotations

import functools
from typing import Any

from headrace._framework import dtypes, nest
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import NoneTensorSpec, TensorSpec, TypeSpec
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.array.constructors import zeros


def is_graph_value(value: Any) -> bool:
    return isinstance(value, (Tensor, CompositeTensor))


def as_graph_value(value: Any, dtype_hint: Any = None) -> Any:
    """Converts a leaf to a tensor, unless it is a composite or None."""
    return value if value is None or is_graph_value(value) else convert_to_tensor(value, dtype_hint=dtype_hint)


def as_graph_values(values: Any) -> Any:
    return nest.general.map_structure(as_graph_value, values)


def with_shape(spec: Any, shape: Any) -> TypeSpec:
    """The spec of a dense, ragged or sparse tensor, with another shape."""
    return type(spec)(TensorShape(shape), *spec._fields()[1:])


def row_count(value: Any) -> Tensor:
    """The size of the first dimension of a dense, ragged or sparse tensor, as an int32."""
    if value.shape.rank == 0:
        raise ValueError("Cannot iterate over a scalar tensor")
    if value.shape[0] is not None:
        return convert_to_tensor(value.shape[0], dtypes.int32)
    if isinstance(value, Tensor):
        return apply("Shape", value)[0]
    return apply("Cast", value.nrows() if hasattr(value, "nrows") else value.dense_shape[0], DstT=dtypes.int32)


def small_zeros(shape: TensorShape, dtype: Any, rank: int = 0) -> Tensor:
    """The fewest zeros that fit `shape`. They have `rank` dimensions if it leaves that open."""
    return zeros([0] * rank if shape.rank is None else [size or 0 for size in shape], dtype)


@functools.singledispatch
def placeholder(spec: TypeSpec) -> Any:
    """A small value that fits `spec`, for a path on which a variable is never read. Composites register theirs."""
    if isinstance(spec, NoneTensorSpec):
        return None
    if isinstance(spec, TensorSpec):
        return small_zeros(spec.shape, spec.dtype)
    raise TypeError(f"A {spec.value_type.__name__} must be given a value on every path")
