"""How one dimension of a ragged tensor cuts its values into rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array import constructors
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import shape
from headrace._ops.math.casts import cast


def index_tensor(value: Any, name: str, dtype_hint: DType = dtypes.int64, rank: int | None = 1) -> Tensor:
    """Converts a description of rows, which must be of int32 or int64."""
    keeps_dtype = getattr(value, "dtype", None) == dtypes.int32.as_numpy_dtype
    tensor = convert_to_tensor(value, dtype_hint=dtypes.int32 if keeps_dtype else dtype_hint)
    if tensor.dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"{name} must have dtype int32 or int64, not {tensor.dtype.name}")
    if rank is not None:
        tensor.shape.assert_has_rank(rank)
    return tensor


def count_rows(values: Any, dtype: DType = dtypes.int64) -> Tensor:
    """The size of the first dimension of a dense or ragged tensor."""
    if values.shape[0] is not None:
        return convert_to_tensor(values.shape[0], dtype)
    return shape(values, out_type=dtype)[0] if isinstance(values, Tensor) else values.nrows(dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class RowPartition:
    """Row i is values[splits[i]:splits[i + 1]]. `uniform_length` is set if the dimension is not ragged."""

    splits: Tensor
    uniform_length: Tensor | None = None

    @classmethod
    def from_lengths(cls, lengths: Tensor) -> RowPartition:
        return cls(apply("_RaggedLengthsToSplits", lengths))

    @classmethod
    def from_row_ids(cls, row_ids: Tensor, nrows: Any = None) -> RowPartition:
        if nrows is None:
            nrows = concat([row_ids[-1:], [-1]], 0)[0] + 1
        nrows = cast(index_tensor(nrows, "nrows", row_ids.dtype, 0), row_ids.dtype)
        return cls(apply("_RaggedRowIdsToSplits", row_ids, nrows))

    @classmethod
    def uniform(cls, nrows: Tensor, length: Tensor) -> RowPartition:
        return cls(constructors.range(nrows + 1) * length, length)

    @property
    def dtype(self) -> DType:
        return self.splits.dtype

    @property
    def static_nrows(self) -> int | None:
        return size - 1 if (size := self.splits.shape[0]) else None

    @property
    def static_length(self) -> int | None:
        length = get_static_value(self.uniform_length)
        return None if length is None else int(length)

    def nrows(self, dtype: DType | None = None) -> Tensor:
        dtype = dtype or self.dtype
        if self.static_nrows is not None:
            return convert_to_tensor(self.static_nrows, dtype)
        return count_rows(self.splits, dtype) - 1

    def starts(self) -> Tensor:
        return self.splits[:-1]

    def limits(self) -> Tensor:
        return self.splits[1:]

    def lengths(self) -> Tensor:
        return self.limits() - self.starts()

    def row_ids(self) -> Tensor:
        return apply("_RaggedSplitsToRowIds", self.splits)

    def columns(self) -> Tensor:
        """The place of each value within its row."""
        return apply("RaggedRange", 0, self.lengths(), 1, T=self.dtype)[1]

    def checked(self, values: Any) -> RowPartition:
        """This partition, with splits that fail unless they cover exactly the rows of `values`."""
        return RowPartition(apply("_RaggedCheckSplits", self.splits, count_rows(values)), self.uniform_length)

    def with_dtype(self, dtype: DType) -> RowPartition:
        if dtype == self.dtype:
            return self
        length = self.uniform_length
        return RowPartition(cast(self.splits, dtype), None if length is None else cast(length, dtype))


def common_partition(partitions: Sequence[RowPartition]) -> RowPartition:
    """The first of partitions of one dtype, which fails when it runs unless they all make the same rows."""
    first = partitions[0]
    splits = first.splits
    for other in partitions[1:]:
        if other.splits is not first.splits:
            splits = apply("_RaggedSameSplits", splits, other.splits)
    return first if splits is first.splits else RowPartition(splits, first.uniform_length)
