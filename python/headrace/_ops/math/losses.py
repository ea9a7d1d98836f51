"""Cross-entropies of logits, by which a pipeline may weigh or choose examples."""

from __future__ import annotations

from typing import Any

from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._ops.array.gathering import gather
from headrace._ops.array.shapes import ensure_shape, shape
from headrace._ops.control.checks import assert_equal
from headrace._ops.math import pointwise
from headrace._ops.math.activations import log_softmax, relu
from headrace._ops.math.axes import known_rank
from headrace._ops.math.casts import cast
from headrace._ops.math.reductions import reduce_sum


def sigmoid_cross_entropy_with_logits(labels: Any = None, logits: Any = None, name: str | None = None) -> Any:
    """For each element, the cross-entropy of the chance `labels` and the chance sigmoid(logits)."""
    if labels is None or logits is None:
        raise ValueError("Both labels and logits are required")
    logits, labels = convert_together([logits, labels])
    labels.shape.assert_is_compatible_with(logits.shape)
    return relu(logits) - logits * labels + pointwise.log1p(pointwise.exp(-pointwise.abs(logits)))


def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1, name: str | None = None) -> Any:
    """The cross-entropy of the distributions `labels` and softmax(logits) along `axis`."""
    logits = convert_to_tensor(logits)
    return -reduce_sum(ensure_shape(cast(labels, logits.dtype) * log_softmax(logits, axis), logits.shape), axis)


def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any, name: str | None = None) -> Any:
    """The same for `labels` that are the numbers of classes, and so lack the last axis of `logits`."""
    logits, labels = convert_to_tensor(logits), convert_to_tensor(labels)
    known = labels.shape.merge_with(logits.shape[:-1])
    assert_equal(shape(labels), shape(logits)[:-1], "labels must have the shape of logits without its last axis")
    last = known_rank(logits) - 1
    return -ensure_shape(gather(log_softmax(logits), labels, axis=last, batch_dims=last), known)
