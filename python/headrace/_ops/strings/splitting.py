"""Ops that make a row of each string."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.shapes import reshape
from headrace._ops.ragged import factories
from headrace._ops.ragged.ragged_tensor import RaggedTensor


def dense_or_ragged(value: Any, dtype_hint: dtypes.DType = dtypes.string) -> Any:
    """Converts `value` to a tensor, which is ragged if `value` is or has rows of different lengths."""
    if isinstance(value, CompositeTensor):
        if not isinstance(value, RaggedTensor):
            raise TypeError(f"Expected a dense or ragged tensor, got a {type(value).__name__}")
        return value
    try:
        return convert_to_tensor(value, dtype_hint=dtype_hint)
    except ValueError:
        if not isinstance(value, (list, tuple)):
            raise
        return factories.constant(value)


def strings_of(value: Any) -> Tensor:
    """All the strings of a dense or ragged tensor, in a dense one."""
    return value if isinstance(value, Tensor) else value.flat_values


def as_rows(strings: Any, values: Tensor, row_splits: Callable[[], Tensor]) -> Any:
    """Puts a row of `values` in the place of each of `strings`. A scalar needs no row splits."""
    if not isinstance(strings, Tensor):
        rows = as_rows(strings.values, values, row_splits)
        return strings.with_values(rows.with_row_splits_dtype(strings.row_splits.dtype))
    rank = strings.shape.rank
    if rank is None:
        raise ValueError("The rank of the strings must be known; use tf.ensure_shape")
    if rank == 0:
        return values
    if rank == 1:
        return RaggedTensor.from_row_splits(values, row_splits(), validate=False)
    return as_rows(RaggedTensor.from_tensor(strings, ragged_rank=rank - 1), values, row_splits)


def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """Splits each string at `sep`, or at runs of white space. The result has one more dimension, which is ragged."""
    strings = dense_or_ragged(input)
    if strings.shape.rank is None and isinstance(strings, Tensor):
        strings = apply("EnsureShape", strings, shape=[None])
    values, splits = apply("_StringSplitToRagged", strings_of(strings), "" if sep is None else sep, maxsplit=maxsplit)
    return as_rows(strings, values, lambda: splits)


def bytes_split(input: Any, name: str | None = None) -> Any:
    """Splits each string into its bytes."""
    strings = dense_or_ragged(input)
    flat = reshape(strings_of(strings), [-1])
    indices, values, shape = apply("StringSplit", flat, "")

    def row_splits() -> Tensor:
        return RaggedTensor.from_value_rowids(values, indices[:, 0], shape[0], validate=False).row_splits

    return as_rows(strings, values, row_splits)
