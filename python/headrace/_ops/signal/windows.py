"""Window functions."""

from __future__ import annotations

import math
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._ops.array import constructors
from headrace._ops.array.gathering import where
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import ensure_shape
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import bessel_i0e, cos, divide_no_nan, exp, sin, sqrt, square
from headrace._ops.math.reductions import cumsum


def _places(window_length: Any, dtype: Any) -> tuple[Any, Any]:
    """0, 1, 2 and so on, and their number. Windows are computed in float64 and rounded once."""
    if not dtypes.as_dtype(dtype).is_floating:
        raise ValueError(f"A window must be of floats, not {dtypes.as_dtype(dtype).name}")
    length = ensure_shape(cast(window_length, dtypes.int32), [])
    return cast(constructors.range(length), dtypes.float64), cast(length, dtypes.float64)


def _raised_cosine(window_length: Any, periodic: Any, dtype: Any, level: float) -> Any:
    places, length = _places(window_length, dtype)
    # As in TensorFlow, a window of odd length is symmetric even if it is called periodic.
    period = length - 1 + cast(periodic, dtypes.float64) * (1 - length % 2)
    window = level - (1 - level) * cos(2 * math.pi * places / period)
    return cast(where(length == 1, constructors.ones_like(window), window), dtype)


def hann_window(window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None) -> Any:
    """The Hann window. A periodic one is a symmetric one without its last point."""
    return _raised_cosine(window_length, periodic, dtype, 0.5)


def hamming_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Any:
    """The Hamming window. A periodic one is a symmetric one without its last point."""
    return _raised_cosine(window_length, periodic, dtype, 0.54)


def vorbis_window(window_length: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Any:
    """The power-complementary window of the Vorbis codec."""
    places, length = _places(window_length, dtype)
    return cast(sin(math.pi / 2 * square(sin(math.pi * (places + 0.5) / length))), dtype)


def kaiser_window(window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None) -> Any:
    """The Kaiser window, which is narrower for a larger `beta`."""
    places, length = _places(window_length, dtype)
    beta = cast(convert_to_tensor(beta, dtype_hint=dtypes.float64), dtypes.float64)
    heights = beta * sqrt(1 - square(divide_no_nan(2 * places - (length - 1), length - 1)))
    return cast(exp(heights - beta) * bessel_i0e(heights) / bessel_i0e(beta), dtype)


def kaiser_bessel_derived_window(
    window_length: Any, beta: Any = 12.0, dtype: Any = dtypes.float32, name: str | None = None
) -> Any:
    """The power-complementary window that is made from running sums of a Kaiser window."""
    sums = cumsum(kaiser_window(window_length // 2 + 1, beta, dtype))
    rising = sqrt(sums[:-1] / sums[-1])
    return concat([rising, rising[::-1]], 0)
