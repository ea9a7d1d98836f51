"""Element types."""

from __future__ import annotations

import builtins
import importlib
from typing import Any

import numpy as np


def numpy_bfloat16() -> np.dtype[Any]:
    """NumPy has no bfloat16 of its own."""
    try:
        return np.dtype(importlib.import_module("ml_dtypes").bfloat16)  # type: ignore[no-any-return]
    except ImportError:
        raise ImportError(
            "A bfloat16 tensor can become a NumPy array only with ml_dtypes (pip install ml_dtypes). "
            "Or cast it to float32 first."
        ) from None


class DType:
    """The type of a tensor's elements. There is one object for each."""

    __slots__ = ("_kind", "as_datatype_enum", "name")

    def __init__(self, number: int, name: str, kind: str) -> None:
        self.as_datatype_enum = number
        self.name = name
        self._kind = kind  # As in NumPy, with "S" for strings and "V" for handles.

    @property
    def as_numpy_dtype(self) -> Any:
        if self._kind in "SV":
            return np.object_
        return (numpy_bfloat16() if self is bfloat16 else np.dtype(self.name)).type

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def real_dtype(self) -> DType:
        return {complex64: float32, complex128: float64}.get(self, self)

    @property
    def is_bool(self) -> builtins.bool:
        return self._kind == "b"

    @property
    def is_integer(self) -> builtins.bool:
        return self._kind in "iu"

    @property
    def is_unsigned(self) -> builtins.bool:
        return self._kind == "u"

    @property
    def is_floating(self) -> builtins.bool:
        return self._kind == "f"

    @property
    def is_complex(self) -> builtins.bool:
        return self._kind == "c"

    @property
    def is_numeric(self) -> builtins.bool:
        return self._kind in "iufc"

    @property
    def is_quantized(self) -> builtins.bool:
        return False

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self._kind != "V"

    @property
    def size(self) -> int:
        """Bytes per element, or 0 where that varies."""
        if self._kind in "SV":
            return 0
        return 2 if self is bfloat16 else np.dtype(self.name).itemsize

    @property
    def max(self) -> Any:
        if self is bfloat16:
            return np.float32(float.fromhex("0x1.FEp127"))
        return self._limits().max

    @property
    def min(self) -> Any:
        return -self.max if self is bfloat16 else self._limits().min

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of an image's intensities."""
        return (0, self.max if self.is_integer else 1)

    def _limits(self) -> Any:
        if not (self.is_integer or self.is_floating):
            raise TypeError(f"{self.name} has no smallest or largest value")
        return np.iinfo(self.name) if self.is_integer else np.finfo(self.name)

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, DType):
            return self is other
        try:
            return other is not None and self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


float32 = DType(1, "float32", "f")
float64 = double = DType(2, "float64", "f")
int32 = DType(3, "int32", "i")
uint8 = DType(4, "uint8", "u")
int16 = DType(5, "int16", "i")
int8 = DType(6, "int8", "i")
string = DType(7, "string", "S")
complex64 = DType(8, "complex64", "c")
int64 = DType(9, "int64", "i")
bool = DType(10, "bool", "b")
bfloat16 = DType(14, "bfloat16", "f")
uint16 = DType(17, "uint16", "u")
complex128 = DType(18, "complex128", "c")
float16 = half = DType(19, "float16", "f")
resource = DType(20, "resource", "V")
variant = DType(21, "variant", "V")
uint32 = DType(22, "uint32", "u")
uint64 = DType(23, "uint64", "u")

_BY_NAME = {name: value for name, value in globals().items() if isinstance(value, DType)} | {"float": float32}
BY_NUMBER = {dtype.as_datatype_enum: dtype for dtype in _BY_NAME.values()}


def as_dtype(type_value: Any) -> DType:
    """The DType for a DType, a name, a number of the wire format, or a NumPy or Python type."""
    found: DType | None = None
    if isinstance(type_value, DType):
        found = type_value
    elif isinstance(type_value, str):
        found = _BY_NAME.get(type_value)
    elif isinstance(type_value, int):
        found = BY_NUMBER.get(type_value)
    elif type_value is float:
        found = float32
    elif isinstance(type_value, (type, np.dtype)):
        dtype = np.dtype(type_value)
        found = string if dtype.kind in "SUOT" else _BY_NAME.get(dtype.name)
    if found is None:
        raise TypeError(f"Cannot convert {type_value!r} to a dtype")
    return found
