"""Fourier transforms, frames, windows and spectral features."""

from headrace._framework import unsupported as _unsupported

__getattr__ = _unsupported.module_getattr(__name__)
