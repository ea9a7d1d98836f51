"""Fourier and cosine transforms of the last axes. The inverses divide by the length."""

from __future__ import annotations

import functools
import math
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array import constructors, shapes
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.joining import concat, unstack
from headrace._ops.array.layout import pad, roll
from headrace._ops.math import casts
from headrace._ops.math.axes import along_last_axis, known_rank, size_of
from headrace._ops.math.pointwise import cos, maximum, rsqrt, sin


def _complex_of(dtype: dtypes.DType) -> dtypes.DType:
    return dtypes.complex128 if dtype is dtypes.float64 else dtypes.complex64


def resized(x: Tensor, axis: int, size: Any) -> Any:
    """Cuts one axis to `size`, or pads it with zeros. `axis` is negative."""
    margins: list[Any] = [[0, 0]] * known_rank(x)
    margins[axis] = [0, maximum(size - size_of(x, axis), 0)]
    return gather(pad(x, margins), constructors.range(size), axis=axis)


def _transform(op: str, x: Any, axes: range) -> Any:
    x = convert_to_tensor(x, dtype_hint=None if hasattr(x, "dtype") else dtypes.complex64)
    for axis in axes:
        x = along_last_axis(functools.partial(apply, op), x, axis)
    return x


def _lengths(fft_length: Any, rank: int) -> list[Any]:
    return list(unstack(convert_to_tensor(fft_length, dtypes.int32), rank))


def _from_real(x: Any, fft_length: Any, rank: int) -> Any:
    x = convert_to_tensor(x, dtype_hint=None if hasattr(x, "dtype") else dtypes.float32)
    lengths = [size_of(x, axis) for axis in range(-rank, 0)] if fft_length is None else _lengths(fft_length, rank)
    for axis in range(-rank, -1):
        x = resized(x, axis, lengths[axis])
    return _transform("FFT", apply("RFFT", x, lengths[-1:], Tcomplex=_complex_of(x.dtype)), range(-rank, -1))


def _to_real(x: Any, fft_length: Any, rank: int) -> Any:
    x = convert_to_tensor(x, dtype_hint=None if hasattr(x, "dtype") else dtypes.complex64)
    if fft_length is None:
        lengths = [maximum(2 * (size_of(x, -1) - 1), 0)]
    else:
        lengths = _lengths(fft_length, rank)
        for axis in range(-rank, -1):
            x = resized(x, axis, lengths[axis])
    return apply("IRFFT", _transform("IFFT", x, range(-rank, -1)), lengths[-1:], Treal=x.dtype.real_dtype)


def fft(input: Any, name: str | None = None) -> Any:
    """The Fourier transform of the last axis."""
    return _transform("FFT", input, range(-1, 0))


def ifft(input: Any, name: str | None = None) -> Any:
    """The inverse of `fft`."""
    return _transform("IFFT", input, range(-1, 0))


def rfft(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Any:
    """The first fft_length // 2 + 1 bins of the transform of a real signal, cut or padded to that length."""
    return _from_real(input_tensor, fft_length, 1)


def irfft(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Any:
    """The inverse of `rfft`. The last length is even by default."""
    return _to_real(input_tensor, fft_length, 1)


def fft2d(input: Any, name: str | None = None) -> Any:
    """The Fourier transform of the last two axes."""
    return _transform("FFT", input, range(-2, 0))


def ifft2d(input: Any, name: str | None = None) -> Any:
    """The inverse of `fft2d`."""
    return _transform("IFFT", input, range(-2, 0))


def rfft2d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Any:
    """`rfft` of the last two axes."""
    return _from_real(input_tensor, fft_length, 2)


def irfft2d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Any:
    """The inverse of `rfft2d`. The last length is even by default."""
    return _to_real(input_tensor, fft_length, 2)


def fft3d(input: Any, name: str | None = None) -> Any:
    """The Fourier transform of the last three axes."""
    return _transform("FFT", input, range(-3, 0))


def ifft3d(input: Any, name: str | None = None) -> Any:
    """The inverse of `fft3d`."""
    return _transform("IFFT", input, range(-3, 0))


def rfft3d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Any:
    """`rfft` of the last three axes."""
    return _from_real(input_tensor, fft_length, 3)


def irfft3d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Any:
    """The inverse of `rfft3d`. The last length is even by default."""
    return _to_real(input_tensor, fft_length, 3)


def _roll_by_half(x: Any, axes: Any, direction: int) -> Any:
    x = convert_to_tensor(x)
    axes = list(range(known_rank(x))) if axes is None else axes
    return roll(x, direction * (gather(shapes.shape(x), convert_to_tensor(axes) % shapes.rank(x)) // 2), axes)


def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Any:
    """Moves frequency 0 to the middle of each of the axes, or of all."""
    return _roll_by_half(x, axes, 1)


def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Any:
    """The inverse of `fftshift`."""
    return _roll_by_half(x, axes, -1)


def _phases(steps: Any, dtype: dtypes.DType) -> Any:
    """exp(-i pi steps / 2) for float64 `steps`, at the precision of `dtype`."""
    angles = steps * (-math.pi / 2)
    return casts.cast(casts.complex(cos(angles), sin(angles)), _complex_of(dtype))


def dct(
    input: Any, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Any:
    """The cosine transform of type 1 to 4, as SciPy defines it, of a signal that is cut or padded to `n`."""
    if type not in (1, 2, 3, 4) or norm not in (None, "ortho") or (type, norm) == (1, "ortho"):
        raise ValueError(f"Expected a type from 1 to 4, and a norm of None or (above 1) 'ortho'; got {type}, {norm!r}")
    if axis != -1:
        raise NotImplementedError(f"Only axis -1 can be transformed, not {axis}")
    if n is not None and n < 1:
        raise ValueError(f"n must be positive, not {n}")
    x = convert_to_tensor(input)
    x = x if n is None else resized(x, -1, n)
    size = size_of(x, -1)
    if type == 1:
        if x.shape[-1] == 1:
            raise ValueError("A cosine transform of type 1 needs at least 2 points")
        return casts.real(rfft(concat([x, x[..., -2:0:-1]], -1)))

    # Each of the others is the real part of a padded Fourier transform, between shifts of phase.
    count = casts.cast(size, dtypes.float64)
    index = casts.cast(constructors.range(size), dtypes.float64)
    gain = rsqrt(count / 2) if norm else convert_to_tensor(2, dtypes.float64)
    first = math.sqrt(0.5) if norm else 1.0 if type == 2 else 0.5
    gains = casts.cast(where(index == 0, gain * first, gain), x.dtype)
    if type == 2:
        return casts.real(rfft(x, [2 * size])[..., :-1] * _phases(index / count, x.dtype)) * gains
    if type == 3:
        return casts.real(rfft(x * gains, [4 * size])[..., 1::2])
    spectrum = rfft(x, [4 * size])[..., 1::2]
    return casts.real(spectrum * _phases((index + 0.5) / count, x.dtype)) * casts.cast(gain, x.dtype)


def idct(
    input: Any, type: int = 2, n: int | None = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Any:
    """The inverse of `dct`; up to a factor, unless `norm` is "ortho"."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm)
