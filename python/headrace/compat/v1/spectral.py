"""Fourier transforms."""

from headrace._framework import unsupported as _unsupported
from headrace.signal import (
    dct,
    fft,
    fft2d,
    fft3d,
    idct,
    ifft,
    ifft2d,
    ifft3d,
    irfft,
    irfft2d,
    irfft3d,
    rfft,
    rfft2d,
    rfft3d,
)

__getattr__ = _unsupported.module_getattr(__name__)
