"""Between the flat values that text ops work on, and the dense or ragged tensors that users give and get."""

from __future__ import annotations

import functools
from typing import Any

from headrace._framework import dtypes
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.gathering import gather
from headrace._ops.array.shapes import reshape
from headrace._ops.math.casts import cast
from headrace._ops.ragged.factories import ragged_range
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.strings.splitting import as_rows, dense_or_ragged, strings_of


def cut(op: str, input: Any, *arguments: Any, **attrs: Any) -> list[Any]:
    """Applies an op of kernels/strings/tokens.h. Each result has one more dimension than `input`."""
    strings = dense_or_ragged(input)
    *columns, counts = apply(op, strings_of(strings), *arguments, **attrs)
    columns = columns[0] if isinstance(columns[0], list) else columns

    @functools.cache
    def row_splits() -> Tensor:
        return RaggedTensor.from_row_lengths(columns[0], reshape(counts, [-1]), validate=False).row_splits

    return [as_rows(strings, column, row_splits) for column in columns]


def fully_ragged(value: Any) -> Any:
    """The same values with a vector for `flat_values`, or a vector itself."""
    if isinstance(value, RaggedTensor):
        inner = fully_ragged(value.flat_values)
        if isinstance(inner, RaggedTensor):
            inner = inner.with_row_splits_dtype(value.row_splits.dtype)
        return value.with_flat_values(inner)
    rank = value.shape.rank
    if not rank:
        raise ValueError(f"Expected a sequence or a batch of known rank, got shape {value.shape}; use tf.ensure_shape")
    return value if rank == 1 else RaggedTensor.from_tensor(value, ragged_rank=rank - 1)


def join_tokens(input: Any, tokenizer: Tensor, options: list[str]) -> Any:
    """A text in place of the last dimension, which has ids or pieces."""
    tokens = fully_ragged(dense_or_ragged(input, dtypes.int32))
    if tokens.dtype.is_integer:
        tokens = cast(tokens, dtypes.int64)

    def join(rows: Any) -> Any:
        if isinstance(rows, Tensor):
            return apply("_Detokenize", rows, tokenizer, [], options=options)
        if rows.ragged_rank > 1:
            return rows.with_values(join(rows.values))
        counts = cast(rows.row_lengths(), dtypes.int64)
        return apply("_Detokenize", rows.values, tokenizer, [counts], options=options)

    return join(tokens)


def places(rows: RaggedTensor) -> Tensor:
    """For each of `rows.values`, its index within its row."""
    return ragged_range(cast(rows.row_lengths(), dtypes.int64)).flat_values


def spread(per_row: Tensor, rows: RaggedTensor) -> Tensor:
    """For each of `rows.values`, the entry of its row."""
    return gather(per_row, rows.value_rowids())
