"""Elementwise ops on ragged tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace._framework import nest
from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.tensor import Tensor
from headrace._ops.array.constructors import zeros_like
from headrace._ops.array.gathering import gather, where
from headrace._ops.control.checks import Assert
from headrace._ops.math.pointwise import equal, logical_or
from headrace._ops.math.reductions import reduce_all
from headrace._ops.ragged.dense import ragged_rank_of, splits_dtype, with_ragged_rank
from headrace._ops.ragged.ragged_tensor import RaggedTensor, as_tensor_or_ragged
from headrace._ops.ragged.row_partition import RowPartition, count_rows


def _rank(value: Any) -> int:
    if value is None:
        return 0
    rank = as_tensor_or_ragged(value).shape.rank
    if rank is None:
        raise ValueError("Cannot broadcast a ragged tensor with a tensor of unknown rank; use tf.ensure_shape")
    return int(rank)


def _shares_rows(a: RaggedTensor, b: RaggedTensor) -> bool:
    same = a.ragged_rank == b.ragged_rank and a.shape.rank == b.shape.rank
    return same and all(x is y for x, y in zip(a.nested_row_splits, b.nested_row_splits))


def _wrap(value: Any, dtype: DType) -> Any:
    """Adds a leading dimension of size 1."""
    if isinstance(value, Tensor):
        return value[None]
    return RaggedTensor(value, RowPartition.uniform(convert_to_tensor(1, dtype), count_rows(value, dtype)))


def _join_level(partitions: list[RowPartition], sources: list[Tensor]) -> tuple[RowPartition, list[Tensor]]:
    """Broadcasts one dimension.

    Row i of the result comes from row sources[k][i] of operand k. Returns the result's rows, and
    the sources of their values. Only a uniform dimension of size 1 is repeated.
    """
    lengths = [gather(rows.lengths(), source) for rows, source in zip(partitions, sources)]
    repeats = [False if rows.uniform_length is None else equal(rows.uniform_length, 1) for rows in partitions]
    joined, uniform = lengths[0], partitions[0].uniform_length
    for rows, own, repeated in zip(partitions[1:], lengths[1:], repeats[1:]):
        joined = where(repeated, joined, own)
        if uniform is not None:
            uniform = None if rows.uniform_length is None else where(repeated, uniform, rows.uniform_length)
    for own, repeated in zip(lengths, repeats):
        fits = logical_or(repeated, reduce_all(equal(own, joined)))
        Assert(fits, ["Cannot broadcast rows of lengths", own, "and", joined])
    result = RowPartition(RowPartition.from_lengths(joined).splits, uniform)
    row_ids, columns = result.row_ids(), result.columns()
    return result, [
        gather(rows.splits, gather(source, row_ids)) + where(repeated, zeros_like(columns), columns)
        for rows, source, repeated in zip(partitions, sources, repeats)
    ]


def broadcast(operands: Sequence[Any]) -> tuple[list[RowPartition], list[Tensor]]:
    """The partitions of the common shape, and flat values for each operand that broadcast densely."""
    dtype = splits_dtype(*operands)
    rank = max(map(_rank, operands))
    levels = max(value.ragged_rank + rank - _rank(value) for value in operands if isinstance(value, RaggedTensor))
    aligned = []
    for value in operands:
        # One more dimension than the result has makes its first one a level like the others.
        while _rank(value) <= rank:
            value = _wrap(value, dtype)
        aligned.append(with_ragged_rank(value, levels + 1, dtype))
    sources = [convert_to_tensor([0], dtype)] * len(aligned)
    partitions = []
    for level in zip(*(value._partitions for value in aligned)):
        rows, sources = _join_level(list(level), sources)
        partitions.append(rows)
    if (nrows := partitions[0].static_length) is not None:
        partitions[1].splits.set_shape([nrows + 1])
    return partitions[1:], [gather(value.flat_values, source) for value, source in zip(aligned, sources)]


def with_partitions(values: Any, partitions: Sequence[RowPartition]) -> Any:
    for rows in reversed(partitions):
        values = RaggedTensor(values, rows)
    return values


def map_elementwise(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    first = next(value for value in arguments if ragged_rank_of(value))
    inner_rank = (first.flat_values.shape.rank or 1) - 1

    def is_aligned(value: Any) -> bool:
        if isinstance(value, RaggedTensor):
            return _shares_rows(first, value)
        return _rank(value) <= inner_rank

    flat = [value.flat_values if isinstance(value, RaggedTensor) else value for value in arguments]
    partitions = first._partitions
    if not all(map(is_aligned, arguments)):
        places = [place for place, value in enumerate(arguments) if _rank(value) > 0]
        partitions, values = broadcast([as_tensor_or_ragged(arguments[p], dtype_hint=first.dtype) for p in places])
        for place, value in zip(places, values):
            flat[place] = value
    return nest.general.map_structure(lambda result: with_partitions(result, partitions), function(*flat))
