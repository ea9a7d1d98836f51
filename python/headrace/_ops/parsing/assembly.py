"""Builds the features that are made of several parsed ones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from headrace._framework import dtypes
from headrace._ops.array.gathering import gather
from headrace._ops.array.joining import concat
from headrace._ops.array.layout import repeat
from headrace._ops.array.shapes import reshape
from headrace._ops.control.checks import assert_equal
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import maximum
from headrace._ops.math.reductions import cumsum, reduce_max, reduce_sum
from headrace._ops.parsing.features import RaggedFeature, SparseFeature
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.sparse import layout
from headrace._ops.sparse.sparse_tensor import SparseTensor


def index_keys(feature: SparseFeature) -> list[Any]:
    return [feature.index_key] if isinstance(feature.index_key, (str, bytes)) else list(feature.index_key)


def sparse_feature(feature: SparseFeature, parsed: Mapping[str, Any]) -> Any:
    """`parsed` has a SparseTensor for each of the feature's keys."""
    values = parsed[feature.value_key]
    columns = [parsed[key].values[:, None] for key in index_keys(feature)]
    sizes = reshape(cast(feature.size, dtypes.int64), [len(columns)])
    merged = SparseTensor(
        concat([values.indices[:, :-1], *columns], 1), values.values, concat([values.dense_shape[:-1], sizes], 0)
    )
    return merged if feature.already_sorted else layout.reorder(merged)


def ragged_feature(name: str, feature: RaggedFeature, parsed: Mapping[str, Any]) -> Any:
    """`parsed` has each of the feature's keys: a vector, within a ragged dimension for each of batch and step."""
    values = parsed[feature.value_key or name]
    if isinstance(values, RaggedTensor) and values.ragged_rank == 2:
        steps = {key: value.values for key, value in parsed.items()}
        return RaggedTensor.from_row_splits(ragged_feature(name, feature, steps), values.row_splits, validate=False)
    divide = _divide_each if isinstance(values, RaggedTensor) else _divide
    for partition in reversed(feature.partitions):
        uniform = isinstance(partition, RaggedFeature.UniformRowLength)
        rows = None if uniform else cast(parsed[partition.key], feature.row_splits_dtype)
        values = divide(values, partition, rows, feature.validate)
    return values


def _divide(values: Any, partition: Any, rows: Any, validate: bool) -> Any:
    """Divides the values of one record into rows."""
    if isinstance(partition, RaggedFeature.UniformRowLength):
        if isinstance(values, RaggedTensor):
            length = cast(partition.length, values.row_splits.dtype)
            return RaggedTensor.from_uniform_row_length(values, length, validate=validate)
        return reshape(values, [-1, partition.length, *values.shape[1:]])
    factories: dict[type, Any] = {
        RaggedFeature.RowSplits: RaggedTensor.from_row_splits,
        RaggedFeature.RowLengths: RaggedTensor.from_row_lengths,
        RaggedFeature.RowStarts: RaggedTensor.from_row_starts,
        RaggedFeature.RowLimits: RaggedTensor.from_row_limits,
        RaggedFeature.ValueRowIds: RaggedTensor.from_value_rowids,
    }
    return factories[type(partition)](values, rows, validate=validate)


def _divide_each(batch: Any, partition: Any, rows: Any, validate: bool) -> Any:
    """Divides the values of each record in a batch, by joining the records' partitions into one."""
    if isinstance(partition, RaggedFeature.UniformRowLength):
        inner = _divide(batch.values, partition, None, validate)
        return RaggedTensor.from_row_splits(inner, batch.row_splits // partition.length, validate=validate)

    if isinstance(partition, RaggedFeature.ValueRowIds):
        counts = maximum(reduce_max(rows + 1, axis=1), 0)
        ids = rows.values + repeat(cumsum(counts, exclusive=True), rows.row_lengths())
        inner = RaggedTensor.from_value_rowids(batch.values, ids, reduce_sum(counts), validate=validate)
        return RaggedTensor.from_row_lengths(inner, counts, validate=validate)

    if isinstance(partition, RaggedFeature.RowSplits):
        partition, rows = RaggedFeature.RowLimits(partition.key), rows[:, 1:]
    joined = rows.values
    if not isinstance(partition, RaggedFeature.RowLengths):
        joined += repeat(batch.row_starts(), rows.row_lengths())
    inner = _divide(batch.values, partition, joined, validate)
    if validate:
        message = f"feature {partition.key!r} does not fit the number of values in each record"
        assert_equal(gather(inner.row_splits, rows.row_splits), batch.row_splits, message=message)
    return RaggedTensor.from_row_splits(inner, rows.row_splits, validate=validate)
