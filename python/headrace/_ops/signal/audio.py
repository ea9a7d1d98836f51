"""Sound files of any format, and sample rates."""

from __future__ import annotations

from typing import Any, NamedTuple

from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor


class Sound(NamedTuple):
    """The result of `decode`."""

    audio: Tensor
    sample_rate: Tensor


def decode(
    contents: Any, sample_rate: int | None = None, channels: int | None = None, name: str | None = None
) -> Sound:
    """Float32 audio, as [samples, channels], and its rate, from the bytes of a WAV, FLAC, MP3 or Ogg file.

    Full scale is 1. With a `sample_rate` the audio is resampled to it. With `channels`, one channel is the mean of all
    that the file has, and several are copies of its only one. A file that is damaged or cut short is an error.

    Example:
        audio, rate = tf.audio.decode(tf.io.read_file("speech/0.flac"), sample_rate=16000, channels=1)
    """
    return Sound(*apply("_DecodeAudio", contents, sample_rate=sample_rate, channels=channels))


def resample(audio: Any, rate_in: Any, rate_out: Any, name: str | None = None) -> Any:
    """Float32 audio at another rate. It is [samples], [samples, channels] or [clips, samples, channels].

    The result has ceil(samples * rate_out / rate_in) samples, and no delay. Frequencies up to 90% of half the lower
    rate are kept, and those above that half are removed.

    Example:
        assert tf.audio.resample(tf.zeros([480]), 48000, 16000).shape == [160]
    """
    return apply("_ResampleAudio", audio, rate_in, rate_out)
