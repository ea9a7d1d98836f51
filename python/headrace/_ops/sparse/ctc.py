"""Connectionist temporal classification: frames spell labels once repeats are merged and blanks are dropped."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._ops.array import constructors
from headrace._ops.array.gathering import boolean_mask, gather, where
from headrace._ops.array.joining import stack
from headrace._ops.array.layout import pad, transpose
from headrace._ops.array.shapes import ensure_shape
from headrace._ops.control.checks import assert_equal, assert_less_equal
from headrace._ops.control.loops import while_loop
from headrace._ops.math.activations import log_softmax
from headrace._ops.math.axes import size_of
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import argmax
from headrace._ops.math.pointwise import maximum, not_equal
from headrace._ops.math.reductions import reduce_logsumexp, reduce_max, reduce_sum
from headrace._ops.math.segments import bincount
from headrace._ops.sparse.sparse_tensor import SparseTensor, to_dense


def _lengths(given: Any, batch: Any, most: Any) -> Any:
    lengths = ensure_shape(cast(given, dtypes.int32), [None])
    assert_equal(size_of(lengths, 0), batch, "There must be one length for each sequence")
    assert_less_equal(lengths, most, "A length is greater than its sequence")
    return lengths


def _blank(index: Any, logits: Any) -> Any:
    index = cast(index, dtypes.int32)
    return where(index < 0, index + size_of(logits, 2), index)


def _shifted(rows: Any, count: int, fill: Any) -> Any:
    """Each entry moves `count` places to the right."""
    return pad(rows, [[0, 0], [count, 0]], constant_values=fill)[:, :-count]


def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: Any = None,
    name: str | None = None,
) -> Any:
    """For each sequence, minus the logarithm of the chance that its frames spell its labels.

    `logits` is [frames, batch, classes]. `labels` is [batch, length], with the blank 0 by default. If it is sparse, it
    needs a `blank_index` and has its own lengths. `unique` only saves time in TensorFlow, and has no meaning here.
    """
    logits = ensure_shape(convert_to_tensor(logits), [None] * 3)
    logits = logits if logits_time_major else transpose(logits, [1, 0, 2])
    frames, batch = size_of(logits, 0), size_of(logits, 1)
    if isinstance(labels, SparseTensor):
        if blank_index is None:
            raise ValueError("Sparse labels need a blank_index")
        label_length, labels = bincount(cast(labels.indices[:, 0], dtypes.int32), minlength=batch), to_dense(labels)
    labels, blank = cast(labels, dtypes.int32), _blank(0 if blank_index is None else blank_index, logits)
    last = 2 * _lengths(label_length, batch, size_of(labels, 1))[:, None]
    durations = _lengths(logit_length, batch, frames)[:, None]

    # The states are the labels, with a blank before and after each.
    places = constructors.range(2 * size_of(labels, 1) + 1)
    is_label = (places % 2 == 1) & (places < last)
    states = where(is_label, gather(pad(labels, [[0, 0], [0, 1]]), places // 2, axis=1), blank)
    may_skip_blank = is_label & not_equal(states, _shifted(states, 2, -1))
    scores, never = log_softmax(cast(logits, dtypes.float64)), convert_to_tensor(-np.inf, dtypes.float64)

    def advance(frame: Any, chances: Any) -> tuple[Any, Any]:
        ways = [chances, _shifted(chances, 1, never), where(may_skip_blank, _shifted(chances, 2, never), never)]
        advanced = reduce_logsumexp(stack(ways), 0) + gather(scores[frame], states, batch_dims=1)
        return frame + 1, ensure_shape(where(frame < durations, advanced, chances), chances.shape)

    start = where(places == 0, constructors.zeros_like(states, dtypes.float64), never)
    _, chances = while_loop(lambda frame, _: frame < frames, advance, (0, start))
    return cast(-reduce_logsumexp(where((places == last) | (places == last - 1), chances, never), 1), logits.dtype)


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True, blank_index: Any = None
) -> tuple[list[SparseTensor], Any]:
    """What the best class of each frame spells, in a list of one, and minus the sum of those classes' logits.

    `inputs` is [frames, batch, classes], and the blank is the last class by default.
    """
    logits = transpose(ensure_shape(convert_to_tensor(inputs), [None] * 3), [1, 0, 2])
    batch, frames = size_of(logits, 0), size_of(logits, 1)
    is_heard = constructors.sequence_mask(_lengths(sequence_length, batch, frames), frames)
    best, scores = argmax(logits, 2, dtypes.int32), reduce_max(logits, 2)
    is_kept = is_heard & not_equal(best, _blank(-1 if blank_index is None else blank_index, logits))
    if merge_repeated:
        is_kept &= not_equal(best, _shifted(best, 1, -1))
    counts = reduce_sum(cast(is_kept, dtypes.int32), 1)
    dense_shape = cast(stack([batch, maximum(reduce_max(counts), 0)]), dtypes.int64)
    values = cast(boolean_mask(best, is_kept), dtypes.int64)
    decoded = SparseTensor(where(constructors.sequence_mask(counts)), values, dense_shape)
    return [decoded], -reduce_sum(where(is_heard, scores, constructors.zeros_like(scores)), 1, keepdims=True)
