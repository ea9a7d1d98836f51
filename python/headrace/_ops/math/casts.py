"""Conversions between dtypes."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import elementwise
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.dtypes import DType
from headrace._framework.ops import apply

_SIGNIFICANT_BITS = {dtypes.bfloat16: 8, dtypes.float16: 11, dtypes.float32: 24, dtypes.float64: 53}


@elementwise(1)
def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """Converts each element. Integers wrap, and floats are cut toward zero to become integers."""
    x = convert_to_tensor(x)
    return x if x.dtype is dtypes.as_dtype(dtype) else apply("Cast", x, DstT=dtype)


def _largest_within(limit: int, dtype: DType) -> int | float:
    """The largest number of that dtype that is at most `limit`, which is not negative."""
    limit = min(limit, int(dtype.max))
    if dtype.is_integer:
        return limit
    lost = max(limit.bit_length() - _SIGNIFICANT_BITS[dtype], 0)
    return float(limit >> lost << lost)


@elementwise(1)
def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Any:
    """Like `cast`, but a value outside the range of `dtype` becomes the nearest one inside it."""
    value, dtype = convert_to_tensor(value), dtypes.as_dtype(dtype)
    if value.dtype.is_complex:
        parts = real(value), imag(value)
        if not dtype.is_complex:
            return saturate_cast(parts[0], dtype)
        return complex(*(saturate_cast(part, dtype.real_dtype) for part in parts))
    source, target = value.dtype, dtype.real_dtype
    high = _largest_within(int(target.max), source)
    low = max(int(source.min), int(target.min)) if source.is_integer else -_largest_within(-int(target.min), source)
    return cast(apply("Maximum", apply("Minimum", value, high), low), dtype)


@elementwise(2)
def complex(real: Any, imag: Any, name: str | None = None) -> Any:
    """Complex numbers from their float32 or float64 parts."""
    real, imag = convert_together([real, imag])
    return apply("Complex", real, imag, Tout=dtypes.complex128 if real.dtype is dtypes.float64 else dtypes.complex64)


@elementwise(1)
def real(input: Any, name: str | None = None) -> Any:
    """The real part."""
    x = convert_to_tensor(input)
    if not x.dtype.is_numeric:
        raise TypeError(f"Expected a tensor of numbers, got one of dtype {x.dtype.name}")
    return apply("Real", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else x


@elementwise(1)
def imag(input: Any, name: str | None = None) -> Any:
    """The imaginary part, which is 0 for a real number."""
    x = convert_to_tensor(input)
    return apply("Imag", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else apply("ZerosLike", x)
