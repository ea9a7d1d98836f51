"""WAV files."""

from __future__ import annotations

from typing import Any, NamedTuple

from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor


class DecodeWav(NamedTuple):
    """The result of `decode_wav`."""

    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    """Float32 audio, as [samples, channels]. Extra samples are 0, and extra channels copy the last.

    Integers of any width, A-law, mu-law, ADPCM and GSM are scaled to [-1, 1]. Floats stay as they are.
    """
    return DecodeWav(*apply("DecodeWav", contents, desired_channels=desired_channels, desired_samples=desired_samples))


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Any:
    """A 16-bit file for audio of shape [samples, channels], which is clipped to [-1, 1)."""
    return apply("EncodeWav", audio, sample_rate)
