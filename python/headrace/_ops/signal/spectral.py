"""Short-time spectra, and features of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import get_static_value
from headrace._ops.array import constructors
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.joining import concat, split
from headrace._ops.array.layout import pad
from headrace._ops.array.shapes import reshape
from headrace._ops.math import pointwise
from headrace._ops.math.axes import size_of
from headrace._ops.math.casts import cast
from headrace._ops.math.reductions import reduce_min
from headrace._ops.math.segments import unsorted_segment_sum
from headrace._ops.signal.fourier import dct, irfft, resized, rfft
from headrace._ops.signal.framing import frame, overlap_and_add
from headrace._ops.signal.windows import hann_window, vorbis_window

# Called with a length and dtype=.
_Window = Callable[..., Any]


def _fft_length(fft_length: Any, frame_length: Any) -> list[Any]:
    if fft_length is not None:
        return [reshape(cast(fft_length, dtypes.int32), [])]
    powers = convert_to_tensor([1 << bit for bit in range(31)])
    return [reduce_min(where(powers >= cast(frame_length, dtypes.int32), powers, powers[-1]))]


def _windowed(frames: Any, window_fn: _Window | None, length: Any) -> Any:
    return frames if window_fn is None else frames * window_fn(length, dtype=frames.dtype)


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: _Window | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Any:
    """The `rfft` of each windowed frame. By default `fft_length` is the least power of two that holds a frame."""
    frames = frame(signals, frame_length, frame_step, pad_end)
    return rfft(_windowed(frames, window_fn, convert_to_tensor(frame_length)), _fft_length(fft_length, frame_length))


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: _Window | None = hann_window,
    name: str | None = None,
) -> Any:
    """Windows and adds up the frames. It undoes `stft` if `window_fn` comes from `inverse_stft_window_fn`."""
    length = cast(frame_length, dtypes.int32)
    frames = resized(irfft(stfts, _fft_length(fft_length, length)), -1, length)
    return overlap_and_add(_windowed(frames, window_fn, length), frame_step)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: _Window = hann_window, name: str | None = None
) -> _Window:
    """The window for `inverse_stft` that makes up for the forward one and for the overlap."""

    def window_fn(frame_length: Any, dtype: Any) -> Any:
        window = forward_window_fn(frame_length, dtype=dtype)
        phases = constructors.range(frame_length) % frame_step
        return window / gather(unsorted_segment_sum(pointwise.square(window), phases, frame_step), phases)

    return window_fn


def mdct(
    signals: Any,
    frame_length: Any,
    window_fn: _Window | None = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Any:
    """The modified cosine transform of frames that overlap by half. `frame_length` is a multiple of 4."""
    if (get_static_value(frame_length) or 0) % 4:
        raise ValueError(f"frame_length must be a multiple of 4, not {frame_length}")
    frames = frame(signals, frame_length, frame_length // 2, pad_end)
    frames = frames / math.sqrt(2) if window_fn is None else _windowed(frames, window_fn, frame_length)
    a, b, c, d = split(frames, 4, axis=-1)
    return dct(concat([-c[..., ::-1] - d, a - b[..., ::-1]], -1), type=4, norm=norm)


def inverse_mdct(
    mdcts: Any, window_fn: _Window | None = vorbis_window, norm: str | None = None, name: str | None = None
) -> Any:
    """The inverse of `mdct`, except in the first and the last half frame."""
    folded = dct(mdcts, type=4, norm=norm)
    step = size_of(folded, -1)
    a, b = split(folded if norm else folded / cast(2 * step, folded.dtype), 2, axis=-1)
    frames = concat([b, -b[..., ::-1], -a[..., ::-1], -a], -1)
    return overlap_and_add(frames / math.sqrt(2) if window_fn is None else _windowed(frames, window_fn, 2 * step), step)


def _check_mel_arguments(bands: Any, rate: Any, low: Any, high: Any) -> None:
    bands, rate, low, high = map(get_static_value, (bands, rate, low, high))
    if bands is not None and bands <= 0:
        raise ValueError(f"num_mel_bins must be positive, not {bands}")
    if low is not None and high is not None and not 0 <= low < high:
        raise ValueError(f"The edges must rise from 0 or more, but are {low} and {high} Hz")
    if rate is not None and high is not None and high > rate / 2:
        raise ValueError(f"upper_edge_hertz must be at most half the sample rate of {rate}, not {high}")


def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Any:
    """Triangular filters that are evenly spaced on HTK's mel scale, as [spectrogram bins, mel bins]."""
    _check_mel_arguments(num_mel_bins, sample_rate, lower_edge_hertz, upper_edge_hertz)
    if not dtypes.as_dtype(dtype).is_floating:
        raise ValueError(f"The weights must be floats, not {dtypes.as_dtype(dtype).name}")

    def to_mel(hertz: Any) -> Any:
        return 1127.0 * pointwise.log(1.0 + convert_to_tensor(hertz, dtype) / 700.0)

    nyquist = cast(sample_rate, dtype) / 2
    # Frequency 0 belongs to no filter.
    mels = to_mel(constructors.linspace(constructors.zeros_like(nyquist), nyquist, num_spectrogram_bins)[1:, None])
    edges = constructors.linspace(to_mel(lower_edge_hertz), to_mel(upper_edge_hertz), num_mel_bins + 2)
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    weights = pointwise.minimum((mels - left) / (peak - left), (right - mels) / (right - peak))
    return pad(pointwise.maximum(weights, 0), [[1, 0], [0, 0]])


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Any:
    """Mel-frequency cepstral coefficients, scaled as HTK does."""
    x = convert_to_tensor(log_mel_spectrograms)
    if x.shape[-1] == 0:
        raise ValueError(f"There must be at least one mel bin, but the shape is {x.shape}")
    return dct(x) * pointwise.rsqrt(cast(2 * size_of(x, -1), x.dtype))
