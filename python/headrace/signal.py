"""Fourier transforms, frames, windows and spectral features."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.signal.fourier import (
    dct,
    fft,
    fft2d,
    fft3d,
    fftshift,
    idct,
    ifft,
    ifft2d,
    ifft3d,
    ifftshift,
    irfft,
    irfft2d,
    irfft3d,
    rfft,
    rfft2d,
    rfft3d,
)
from headrace._ops.signal.framing import frame, overlap_and_add
from headrace._ops.signal.spectral import (
    inverse_mdct,
    inverse_stft,
    inverse_stft_window_fn,
    linear_to_mel_weight_matrix,
    mdct,
    mfccs_from_log_mel_spectrograms,
    stft,
)
from headrace._ops.signal.windows import (
    hamming_window,
    hann_window,
    kaiser_bessel_derived_window,
    kaiser_window,
    vorbis_window,
)

__getattr__ = _unsupported.module_getattr(__name__)
