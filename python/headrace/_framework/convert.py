"""From Python and NumPy values to tensors, by TensorFlow's dtype rules."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace import _core
from headrace._framework import context, dtypes, fitting
from headrace._framework.composite import CompositeTensor
from headrace._framework.dtypes import DType
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape

_Array = np.ndarray[Any, Any]
_TEXT = (str, bytes)
_NAMES = (str, bytes, os.PathLike)
_NUMBERS = (int, float, complex, np.generic, np.ndarray, list, tuple)
# The NumPy kinds of value that each kind of dtype takes.
_ACCEPTED = {"b": "b", "i": "iub", "u": "iub", "f": "fiub", "c": "cfiub", "S": "S", "V": ""}


def _leaf_types(value: Sequence[Any]) -> set[type]:
    types = set(map(type, value))
    if any(issubclass(t, (list, tuple)) for t in types):
        types = types.union(*(_leaf_types(item) for item in value if isinstance(item, (list, tuple))))
    return types


def first_tensor(value: Any) -> Tensor | None:
    """`value` if it is a tensor, or the first tensor in its nested lists."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, (list, tuple)) and any(issubclass(t, Tensor) for t in _leaf_types(value)):
        return next(t for t in map(first_tensor, value) if t is not None)
    return None


def _describe(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def _as_text(array: _Array) -> _Array:
    """An object array of strings, from one that has some strings or paths."""
    types = set(map(type, array.flat))
    if all(issubclass(t, _TEXT) for t in types):
        return array
    if sum(isinstance(item, _NAMES) for item in array.flat) * 2 < array.size:
        fitting.check_all(array, _NUMBERS, "a number")
    fitting.check_all(array, _NAMES, "text")
    return np.array(np.frompyfunc(os.fspath, 1, 1)(array), object)


def _from_python(value: Any) -> tuple[_Array, DType | None]:
    """An array of the values in nested lists, and their default dtype; None if there are none."""
    types = {t for t in _leaf_types([value]) if not issubclass(t, (list, tuple))}
    if any(issubclass(t, _NAMES) for t in types) and not any(issubclass(t, np.ndarray) for t in types):
        array = np.array(value, object)  # NumPy's own string dtypes would drop trailing NULs.
        if any(isinstance(item, (list, tuple)) for item in array.flat):
            raise ValueError(f"Cannot convert a non-rectangular sequence to a tensor: {_describe(value)}")
        return _as_text(array), dtypes.string
    try:
        array = np.array(value)
    except ValueError:
        raise ValueError(f"Cannot convert a non-rectangular sequence to a tensor: {_describe(value)}") from None
    if array.dtype == object and not (array.size and all(isinstance(item, _TEXT) for item in array.flat)):
        if all(issubclass(t, (int, float)) for t in types):  # Integers beyond 64 bits.
            return array.astype(np.float64), dtypes.float32
        if array.ndim and any(issubclass(t, _NUMBERS) for t in types):
            fitting.check_all(array, _NUMBERS, "a number")
        raise ValueError(f"Cannot convert {_describe(value)} of type {type(value).__name__} to a tensor")
    if not types:
        return array, None
    if array.dtype.kind in "SUO":
        return array, dtypes.string
    if all(issubclass(t, int) for t in types) and array.dtype.kind == "f" and array.min() >= 0:  # Some above int64.
        return np.array(value, np.uint64), dtypes.uint64
    if any(issubclass(t, (np.ndarray, np.generic)) for t in types):
        scalars = {np.dtype(t) for t in types if issubclass(t, np.generic)}
        # Python numbers take the dtype of the NumPy scalars beside them.
        if len(scalars) == 1 and (only := scalars.pop()).kind == array.dtype.kind and np.ndarray not in types:
            return array, dtypes.as_dtype(only)
        return array, dtypes.as_dtype(array.dtype)
    if array.dtype.kind == "f":
        return array, dtypes.float32
    if array.dtype == np.int64 and array.min() >= -(2**31) and array.max() < 2**31:
        return array, dtypes.int32
    return array, dtypes.as_dtype(array.dtype)


def _to_array(value: Any) -> tuple[_Array, DType | None, bool]:
    """The values, their default dtype, and whether they came with a dtype of their own."""
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert the partly unknown shape {value} to a tensor")
        array, dtype = _from_python(value.as_list())
        return array.astype(np.int64), dtype or dtypes.int32, False
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif isinstance(value, (bytearray, memoryview)):
        value = bytes(value)
    elif isinstance(value, range):
        value = list(value)
    if isinstance(value, _TEXT) or not hasattr(value, "__array__"):
        return *_from_python(value), False
    array = np.asarray(value)
    if array is not value and isinstance(value, np.ndarray):
        fitting.check_unmasked(value)
    if array.dtype != object or not array.size:
        return array, dtypes.as_dtype(array.dtype), True
    if any(isinstance(item, _NAMES) for item in array.flat):
        return _as_text(array), dtypes.string, True
    return *_from_python(array.tolist()), False


def _bfloat16_bits(array: _Array) -> _Array:
    if array.dtype.name == "bfloat16":
        return array.view(np.uint16)
    single = array.astype(np.float32)
    bits = single.view(np.uint32).astype(np.int64)
    return np.where(np.isnan(single), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def _accepts(dtype: DType, array: _Array, natural: DType | None, typed: bool) -> bool:
    if natural is None:
        return dtype._kind != "V"
    # An array is cast to any other numeric dtype, but a Python float never becomes an integer.
    return natural._kind in _ACCEPTED[dtype._kind] or (typed and natural.is_floating and dtype.is_integer)


def _make_value(array: _Array, dtype: DType) -> _core.Value:
    array = _bfloat16_bits(array) if dtype is dtypes.bfloat16 else fitting.cast(array, dtype.as_numpy_dtype)
    return _core.Value(np.require(array, requirements=["C", "A"]), dtype.as_datatype_enum)


def _pack(values: Sequence[Any], dtype: DType) -> Tensor:
    from headrace._framework.ops import apply

    packed: Tensor = apply("Pack", [convert_to_tensor(value, dtype) for value in values])
    return packed


def _with_tensors_cast(value: Any, dtype: DType) -> Any:
    from headrace._framework.ops import apply

    if isinstance(value, (list, tuple)):
        return [_with_tensors_cast(item, dtype) for item in value]
    return apply("Cast", value, DstT=dtype) if isinstance(value, Tensor) and value.dtype != dtype else value


def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None) -> Tensor:
    """Makes a tensor of a number, text, an array, or nested lists of those and of tensors.

    Python integers become int32 (int64 if they need it) and floats float32. The result has `dtype`
    if that is given, and otherwise `dtype_hint` if the values allow it. A tensor is cast only within a
    list whose first tensor has another dtype, and an integer that does not fit is an error.
    """
    dtype = None if dtype is None else dtypes.as_dtype(dtype)
    if (tensor := first_tensor(value)) is not None:
        if dtype not in (None, tensor.dtype):
            if tensor is not value:
                return _pack(_with_tensors_cast(value, dtype), dtype)
            raise ValueError(f"Expected a tensor of dtype {dtype.name}, got one of dtype {tensor.dtype.name}")
        if tensor is not value:
            return _pack(value, tensor.dtype)
        return tensor if type(tensor) is Tensor else Tensor(tensor._handle)  # The present value of a variable.
    if isinstance(value, CompositeTensor):
        raise TypeError(f"Cannot convert a {type(value).__name__} to a dense tensor")

    array, natural, typed = _to_array(value)
    if dtype is None and dtype_hint is not None:
        hint = dtypes.as_dtype(dtype_hint)
        if _accepts(hint, array, natural, typed=False) and not (natural is dtypes.bool and hint is not natural):
            dtype = hint if not hint.is_integer or fitting.in_range(array, hint.as_numpy_dtype) else None
    if dtype is None:
        if natural is dtypes.float32 and not typed and _leaf_types([value]) <= {int, list, tuple}:
            raise ValueError(f"No integer dtype can hold {_describe(value)}; give a floating dtype")
        dtype = natural or dtypes.float32
        if dtype is dtypes.float32 and not typed and hasattr(value, "__array__"):
            fitting.check_whole_numbers(array, np.float32)
    elif not _accepts(dtype, array, natural, typed):
        raise TypeError(f"Cannot convert {_describe(value)} to a tensor of dtype {dtype.name}")
    return from_value(_make_value(array, dtype))


def from_value(value: _core.Value) -> Tensor:
    """A tensor with this value: a constant of the function being traced, if there is one."""
    return Tensor(value)._anchored() if context.executing_eagerly() else Tensor(context.constant_of(value))


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const") -> Tensor:
    """Like `convert_to_tensor`. With `shape`, the values are reshaped or a single one is repeated."""
    if isinstance(value, Tensor) and dtype is not None and value.dtype != dtype:
        raise TypeError(f"Expected a tensor of dtype {dtypes.as_dtype(dtype).name}, got {value.dtype.name}")
    tensor = convert_to_tensor(value, dtype)
    if shape is None:
        return tensor
    from headrace._framework.ops import apply

    shape = TensorShape(shape)
    reshaped: Tensor
    if tensor.shape.num_elements() == shape.num_elements():
        reshaped = apply("Reshape", tensor, shape)
    elif tensor.shape.num_elements() == 1:
        reshaped = apply("Fill", shape, apply("Reshape", tensor, TensorShape([])))
    else:
        raise TypeError(f"Cannot give shape {shape} to {tensor.shape.num_elements()} values")
    return reshaped


def with_whole_sizes(value: Any, dtype: DType) -> Any:
    """Casts the float tensors within nested lists of sizes, as TensorFlow does. Any other value stays as it is."""
    if not isinstance(value, (list, tuple)) or first_tensor(value) is None:
        return value
    from headrace._framework.ops import apply

    def tensors(item: Any) -> list[Tensor]:
        if isinstance(item, (list, tuple)):
            return [tensor for each in item for tensor in tensors(each)]
        return [item] if isinstance(item, Tensor) else []

    def cast(item: Any) -> Any:
        if isinstance(item, (list, tuple)):
            return list(map(cast, item))
        return apply("Cast", item, DstT=whole) if isinstance(item, Tensor) and item.dtype.is_floating else item

    whole = next((tensor.dtype for tensor in tensors(value) if tensor.dtype.is_integer), dtype)
    return cast(value)


def convert_together(values: Sequence[Any], dtype_hint: DType | None = None) -> list[Tensor]:
    """Converts the operands of one op. Those that are no tensors take the dtype of the first that is."""
    anchor = next((t for t in map(first_tensor, values) if t is not None), None)
    dtype = None if anchor is None else anchor.dtype
    converted = []
    for value in values:
        if first_tensor(value) is not None:
            tensor = convert_to_tensor(value)  # The op reports tensors whose dtypes differ.
        else:
            tensor = convert_to_tensor(value, dtype, dtype_hint)
        dtype = dtype or tensor.dtype
        converted.append(tensor)
    return converted
