"""Python's built-in functions, for tensors and datasets that have no values yet."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable
from typing import Any

from headrace._autograph.conversion import converted
from headrace._autograph.datasets import DatasetLike
from headrace._framework import dtypes
from headrace._framework.tensor import Tensor
from headrace._ops.array import constructors
from headrace._ops.array.gathering import where
from headrace._ops.control.checks import Assert
from headrace._ops.control.tensor_array import TensorArray
from headrace._ops.control.values import row_count
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import sort
from headrace._ops.math.pointwise import logical_and, logical_or, maximum, minimum
from headrace._ops.math.reductions import reduce_all, reduce_any, reduce_max, reduce_min
from headrace._ops.strings.text import to_number

# Each form returns NotImplemented for arguments that the built-in function itself should get.


def _len(value: Any) -> Any:
    if isinstance(value, TensorArray):
        return value.size()
    if isinstance(value, DatasetLike):
        size = value.cardinality()
        Assert(size >= 0, ["len() needs a dataset whose size is finite and known"])
        return size
    if isinstance(value, Tensor) and value.shape.rank != 0 and value.shape[0] is None:
        return row_count(value)
    return NotImplemented


def _number(dtype: Any, value: Any = None, *rest: Any) -> Any:
    if not isinstance(value, Tensor) or rest:
        return NotImplemented
    return to_number(value, dtype) if value.dtype is dtypes.string else cast(value, dtype)


def _bool(value: Any = None) -> Any:
    return cast(value, dtypes.bool) if isinstance(value, Tensor) and not value._is_eager else NotImplemented


def _range(*args: Any) -> Any:
    if not any(isinstance(arg, Tensor) for arg in args) or len(args) > 3:
        return NotImplemented
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    dtype = next(arg.dtype for arg in args if isinstance(arg, Tensor))
    start, stop, step = (cast(arg, dtype) for arg in (start, stop, step))
    # Python's range is empty where tf.range fails.
    return constructors.range(start, where(step > 0, maximum(start, stop), minimum(start, stop)), step)


def _extreme(builtin: Callable[..., Any], pairwise: Callable[..., Any], reduce: Callable[..., Any], *args: Any) -> Any:
    if len(args) == 1 and isinstance(args[0], Tensor):
        return reduce(args[0], axis=0)
    values = list(args[0] if len(args) == 1 else args)
    return functools.reduce(pairwise, values) if any(isinstance(v, Tensor) for v in values) else builtin(values)


def _quantifier(decisive: bool, values: Any) -> Any:
    """`any` if the decisive truth value is True, and otherwise `all`."""
    combine = logical_or if decisive else logical_and
    if isinstance(values, DatasetLike):
        return values.reduce(not decisive, combine)
    if isinstance(values, Tensor):
        return (reduce_any if decisive else reduce_all)(cast(values, dtypes.bool))
    tensors = []
    for value in values:
        if isinstance(value, Tensor):
            tensors.append(cast(value, dtypes.bool))
        elif bool(value) is decisive:
            return decisive
    return functools.reduce(combine, tensors) if tensors else not decisive


def _sorted(values: Any) -> Any:
    return sort(values) if isinstance(values, Tensor) and values.shape.rank in (1, None) else NotImplemented


def _enumerate(items: Any, start: Any = 0) -> Any:
    return items.enumerate(start) if isinstance(items, DatasetLike) else NotImplemented


def _zip(*items: Any) -> Any:
    return items[0].zip(items) if items and all(isinstance(i, DatasetLike) for i in items) else NotImplemented


def _map(function: Any, *items: Any) -> Any:
    if items and all(isinstance(each, DatasetLike) for each in items):
        return items[0].zip(items).map(function)
    return builtins.map(converted(function), *items)


def _filter(function: Any, items: Any) -> Any:
    return items.filter(function) if isinstance(items, DatasetLike) else NotImplemented


def _or_builtin(builtin: Callable[..., Any], form: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        result = NotImplemented if kwargs and builtin is not enumerate else form(*args, **kwargs)
        return builtin(*args, **kwargs) if result is NotImplemented else result

    return call


_FORMS: dict[Any, Callable[..., Any]] = {
    all: functools.partial(_quantifier, False),
    any: functools.partial(_quantifier, True),
    bool: _bool,
    enumerate: _enumerate,
    filter: _filter,
    float: functools.partial(_number, dtypes.float32),
    int: functools.partial(_number, dtypes.int32),
    len: _len,
    map: _map,
    max: functools.partial(_extreme, max, maximum, reduce_max),
    min: functools.partial(_extreme, min, minimum, reduce_min),
    range: _range,
    sorted: _sorted,
    zip: _zip,
}
_BY_ID = {id(builtin): _or_builtin(builtin, form) for builtin, form in _FORMS.items()}


def find(function: Any) -> Callable[..., Any] | None:
    return _BY_ID.get(id(function))
