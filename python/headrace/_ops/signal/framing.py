"""Cutting a signal into frames, and putting it together again."""

from __future__ import annotations

import operator
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._ops.array import constructors
from headrace._ops.math.axes import known_rank, permuted, sizes_of
from headrace._ops.math.casts import cast
from headrace._ops.math.segments import unsorted_segment_sum


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
    name: str | None = None,
) -> Any:
    """Makes [frames, frame_length] of one axis. With `pad_end`, frames that pass its end are filled, not dropped."""
    signal = convert_to_tensor(signal)
    filling = pad_value if pad_end else constructors.zeros([], signal.dtype)
    length, step = cast(frame_length, dtypes.int64), cast(frame_step, dtypes.int64)
    return apply("_Frame", signal, length, step, filling, axis=operator.index(axis), pad_end=pad_end)


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Any:
    """Adds up the frames in the last two axes, each `frame_step` later than the one before."""
    signal = convert_to_tensor(signal)
    if known_rank(signal) < 2:
        raise ValueError(f"Expected frames, got a tensor of shape {signal.shape}")
    batch = range(known_rank(signal) - 2)
    frames, length = sizes_of(signal)[-2:]
    step = cast(frame_step, dtypes.int32)
    times = constructors.range(frames)[:, None] * step + constructors.range(length)
    by_time = permuted(signal, [len(batch), len(batch) + 1, *batch])
    sums = unsorted_segment_sum(by_time, times, (frames - 1) * step + length)
    return permuted(sums, [*(axis + 1 for axis in batch), 0])
