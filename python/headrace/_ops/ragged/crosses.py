"""Feature crosses: each way of picking one value from the same row of every input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.array.gathering import gather
from headrace._ops.array.joining import stack, unstack
from headrace._ops.array.shapes import bitcast
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import right_shift
from headrace._ops.ragged.dense import as_ragged
from headrace._ops.ragged.ragged_tensor import RaggedTensor, as_tensor_or_ragged
from headrace._ops.ragged.row_partition import RowPartition
from headrace._ops.sparse.sparse_tensor import SparseTensor
from headrace._ops.strings import joining
from headrace._ops.strings.text import as_string, fingerprint

# Trained embeddings depend on these.
_DEFAULT_HASH_KEY = 0xDECAFCAFFE
_MULTIPLIER = 0xC6A4A7935BD1E995


def as_rows(value: Any) -> RaggedTensor:
    """The values in each row of a dense, ragged or sparse matrix."""
    if isinstance(value, SparseTensor):
        value.shape.assert_has_rank(2)
        return RaggedTensor(value.values, RowPartition.from_row_ids(value.indices[:, 0], value.dense_shape[0]))
    value = as_tensor_or_ragged(value)
    value.shape.assert_has_rank(2)
    return as_ragged(value)


def _combinations(inputs: Sequence[Any]) -> tuple[RowPartition, list[Tensor]]:
    """The rows of the cross, and the value that each input gives to each of its entries."""
    if not isinstance(inputs, (list, tuple)) or not inputs:
        raise TypeError("inputs must be a list of matrices that is not empty")
    columns = list(map(as_rows, inputs))
    lengths = unstack(stack([column.row_lengths() for column in columns]))
    rows = RowPartition.from_lengths(math.prod(lengths[1:], start=lengths[0]))
    row_ids, rest = rows.row_ids(), rows.columns()
    picked: list[Tensor] = []
    for column, length in reversed(list(zip(columns, lengths))):
        if not (column.dtype is dtypes.string or column.dtype.is_integer):
            raise TypeError(f"Only strings and integers can be crossed, not {column.dtype.name}")
        length = gather(length, row_ids)
        picked.insert(0, gather(column.values, gather(column.row_splits, row_ids) + rest % length))
        rest //= length
    return rows, picked


def joined_cross(inputs: Sequence[Any], separator: str) -> RaggedTensor:
    rows, picked = _combinations(inputs)
    texts = [values if values.dtype is dtypes.string else as_string(values) for values in picked]
    return RaggedTensor(joining.join(texts, separator), rows)


def cross(inputs: Sequence[Any], name: str | None = None) -> RaggedTensor:
    """Row i has each combination of values from row i of the matrices, joined by "_X_"."""
    return joined_cross(inputs, "_X_")


def _fingerprints(values: Tensor) -> Tensor:
    if values.dtype is dtypes.string:
        return bitcast(fingerprint(values), dtypes.uint64)
    return bitcast(cast(values, dtypes.int64), dtypes.uint64)


def _combine(first: Tensor, second: Tensor) -> Tensor:
    """TensorFlow's FingerprintCat64."""

    def mix(bits: Tensor) -> Tensor:
        return bits ^ right_shift(bits, 47)

    multiplier = convert_to_tensor(_MULTIPLIER, dtypes.uint64)
    result = (first ^ multiplier ^ mix(second * multiplier) * multiplier) * multiplier
    return mix(mix(result) * multiplier)


def cross_hashed(
    inputs: Sequence[Any], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> RaggedTensor:
    """Like `cross`, with an int64 hash for each combination; below `num_buckets` unless that is 0."""
    if num_buckets < 0:
        raise ValueError(f"num_buckets must not be negative, got {num_buckets}")
    rows, picked = _combinations(inputs)
    hashes = convert_to_tensor((hash_key or _DEFAULT_HASH_KEY) % 2**64, dtypes.uint64)
    for values in picked:
        hashes = _combine(hashes, _fingerprints(values))
    return RaggedTensor(cast(hashes % (num_buckets or dtypes.int64.max), dtypes.int64), rows)
