"""The ragged tensor."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.operators import Operators
from headrace._framework.ops import apply
from headrace._framework.specs import TypeSpec
from headrace._framework.tensor import Tensor, get_static_value
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.array import shapes
from headrace._ops.array.constructors import fill
from headrace._ops.array.gathering import gather
from headrace._ops.array.joining import concat
from headrace._ops.control.checks import Assert
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import equal, maximum
from headrace._ops.math.reductions import reduce_all, reduce_max
from headrace._ops.ragged.row_partition import RowPartition, count_rows, index_tensor
from headrace._ops.sparse.sparse_tensor import SparseTensor


def as_tensor_or_ragged(value: Any, dtype: Any = None, dtype_hint: Any = None) -> Any:
    if not isinstance(value, RaggedTensor):
        return convert_to_tensor(value, dtype, dtype_hint)
    if dtype is not None and value.dtype != dtype:
        raise ValueError(f"Expected a tensor of dtype {dtypes.as_dtype(dtype).name}, got {value.dtype.name}")
    return value


def positive_axis(axis: Any, rank: int | None) -> int:
    static = get_static_value(axis)
    if static is None:
        raise ValueError("The axis of a ragged or sparse op must be known while tracing")
    if rank is None and static < 0:
        raise ValueError(f"axis={static} may be negative only if the rank is known")
    if rank is not None and not -rank <= static < rank:
        raise ValueError(f"axis={static} is out of bounds: expected {-rank} <= axis < {rank}")
    return int(static if static >= 0 else static + rank)


def _splits_hint(values: Any) -> DType:
    return values.row_splits.dtype if isinstance(values, RaggedTensor) else dtypes.int64


def _values_and_rows(values: Any, rows: Any, name: str, rank: int = 1) -> tuple[Any, Tensor]:
    values = as_tensor_or_ragged(values)
    values.shape.with_rank_at_least(1)
    return values, index_tensor(rows, name, _splits_hint(values), rank)


class RaggedTensor(Operators, CompositeTensor):
    """A tensor whose rows may differ in length. Make one with `tf.ragged.constant` or a `from_` method."""

    def __init__(self, values: Any, row_partition: RowPartition, internal: bool = False) -> None:
        if not isinstance(row_partition, RowPartition):
            raise ValueError("Make a RaggedTensor with one of its factories, such as from_row_lengths")
        values.shape.with_rank_at_least(1)
        if isinstance(values, RaggedTensor):
            values = values.with_row_splits_dtype(row_partition.dtype)
        self._values = values
        self._partition = row_partition

    @classmethod
    def _create(cls, values: Any, partition: RowPartition, validate: bool) -> RaggedTensor:
        if not isinstance(validate, bool):
            raise TypeError("validate must be a bool")
        return cls(values, partition.checked(values) if validate else partition)

    @classmethod
    def from_row_splits(cls, values: Any, row_splits: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        """Row i is values[row_splits[i]:row_splits[i + 1]]."""
        values, splits = _values_and_rows(values, row_splits, "row_splits")
        if splits.shape[0] == 0:
            raise ValueError("row_splits may not be empty")
        return cls._create(values, RowPartition(splits), validate)

    @classmethod
    def from_row_lengths(cls, values: Any, row_lengths: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        """Row i has the next row_lengths[i] values."""
        values, lengths = _values_and_rows(values, row_lengths, "row_lengths")
        return cls._create(values, RowPartition.from_lengths(lengths), validate)

    @classmethod
    def from_row_starts(cls, values: Any, row_starts: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        """Row i begins at row_starts[i]."""
        values, starts = _values_and_rows(values, row_starts, "row_starts")
        return cls._create(values, RowPartition(concat([starts, [count_rows(values, starts.dtype)]], 0)), validate)

    @classmethod
    def from_row_limits(cls, values: Any, row_limits: Any, name: Any = None, validate: bool = True) -> RaggedTensor:
        """Row i ends before row_limits[i]."""
        values, limits = _values_and_rows(values, row_limits, "row_limits")
        return cls._create(values, RowPartition(concat([[0], limits], 0)), validate)

    @classmethod
    def from_value_rowids(
        cls, values: Any, value_rowids: Any, nrows: Any = None, name: Any = None, validate: bool = True
    ) -> RaggedTensor:
        """Value j is in row value_rowids[j]; these are sorted."""
        values, ids = _values_and_rows(values, value_rowids, "value_rowids")
        values.shape[:1].assert_is_compatible_with(ids.shape)
        known_ids, known_rows = get_static_value(ids), get_static_value(nrows)
        if known_rows is not None and known_rows <= (-1 if known_ids is None else max(known_ids[-1:], default=-1)):
            raise ValueError(f"nrows={known_rows} is too few rows for value_rowids")
        return cls._create(values, RowPartition.from_row_ids(ids, nrows), validate)

    @classmethod
    def from_uniform_row_length(
        cls, values: Any, uniform_row_length: Any, nrows: Any = None, validate: bool = True, name: Any = None
    ) -> RaggedTensor:
        """Every row has the same length, so the new dimension is not ragged."""
        values, length = _values_and_rows(values, uniform_row_length, "uniform_row_length", 0)
        if nrows is None:
            nrows = count_rows(values, length.dtype) // maximum(length, 1)
        nrows = cast(index_tensor(nrows, "nrows", length.dtype, 0), length.dtype)
        return cls._create(values, RowPartition.uniform(nrows, length), validate)

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Any, nested_row_splits: Any, name: Any = None, validate: bool = True
    ) -> Any:
        """Applies `from_row_splits` for each ragged dimension; the outermost is given first."""
        for splits in reversed(_levels(nested_row_splits)):
            flat_values = cls.from_row_splits(flat_values, splits, validate=validate)
        return flat_values

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Any, nested_row_lengths: Any, name: Any = None, validate: bool = True
    ) -> Any:
        """Applies `from_row_lengths` for each ragged dimension; the outermost is given first."""
        for lengths in reversed(_levels(nested_row_lengths)):
            flat_values = cls.from_row_lengths(flat_values, lengths, validate=validate)
        return flat_values

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Any,
        nested_value_rowids: Any,
        nested_nrows: Any = None,
        name: Any = None,
        validate: bool = True,
    ) -> Any:
        """Applies `from_value_rowids` for each ragged dimension; the outermost is given first."""
        levels = _levels(nested_value_rowids)
        counts = [None] * len(levels) if nested_nrows is None else _levels(nested_nrows)
        for ids, nrows in reversed(list(zip(levels, counts, strict=True))):
            flat_values = cls.from_value_rowids(flat_values, ids, nrows, validate=validate)
        return flat_values

    @classmethod
    def from_tensor(
        cls,
        tensor: Any,
        lengths: Any = None,
        padding: Any = None,
        ragged_rank: int = 1,
        name: Any = None,
        row_splits_dtype: Any = dtypes.int64,
    ) -> RaggedTensor:
        """The rows of a dense tensor, cut to `lengths` or without trailing `padding`."""
        from headrace._ops.ragged.dense import from_tensor

        return from_tensor(convert_to_tensor(tensor), lengths, padding, ragged_rank, dtypes.as_dtype(row_splits_dtype))

    @classmethod
    def from_sparse(cls, st_input: Any, name: Any = None, row_splits_dtype: Any = dtypes.int64) -> RaggedTensor:
        """The rows of a sparse matrix whose values fill each row from the left."""
        if not isinstance(st_input, SparseTensor):
            raise TypeError(f"st_input must be a SparseTensor, not {type(st_input).__name__}")
        st_input.shape.assert_has_rank(2)
        rows = RowPartition.from_row_ids(st_input.indices[:, 0], st_input.dense_shape[0])
        is_packed = reduce_all(equal(rows.columns(), st_input.indices[:, 1]))
        Assert(is_packed, ["The sparse tensor does not fill its rows from the left"])
        return cls(st_input.values, rows.with_dtype(dtypes.as_dtype(row_splits_dtype)))

    @property
    def dtype(self) -> DType:
        return self.flat_values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape([self._partition.static_nrows, self._partition.static_length]) + self._values.shape[1:]

    def get_shape(self) -> TensorShape:
        return self.shape

    @property
    def _partitions(self) -> list[RowPartition]:
        return [self._partition, *(self._values._partitions if isinstance(self._values, RaggedTensor) else ())]

    @property
    def ragged_rank(self) -> int:
        return len(self._partitions)

    @property
    def values(self) -> Any:
        """The rows, concatenated."""
        return self._values

    @property
    def flat_values(self) -> Tensor:
        """The innermost values, a dense tensor."""
        return self._values.flat_values if isinstance(self._values, RaggedTensor) else self._values

    @property
    def row_splits(self) -> Tensor:
        return self._partition.splits

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        return tuple(partition.splits for partition in self._partitions)

    @property
    def uniform_row_length(self) -> Tensor | None:
        return self._partition.uniform_length

    def nrows(self, out_type: Any = None, name: Any = None) -> Tensor:
        return self._partition.nrows(None if out_type is None else dtypes.as_dtype(out_type))

    def row_starts(self, name: Any = None) -> Tensor:
        return self._partition.starts()

    def row_limits(self, name: Any = None) -> Tensor:
        return self._partition.limits()

    def value_rowids(self, name: Any = None) -> Tensor:
        """The row of each of `values`."""
        ids = self._partition.row_ids()
        ids.set_shape(self._values.shape[:1])
        return ids

    def nested_value_rowids(self, name: Any = None) -> tuple[Tensor, ...]:
        return tuple(partition.row_ids() for partition in self._partitions)

    def row_lengths(self, axis: int = 1, name: Any = None) -> Any:
        """The length of each slice along `axis`."""
        axis = positive_axis(axis, self.shape.rank)
        if axis <= 1:
            return self._partition.lengths() if axis else self.nrows()
        if isinstance(self._values, RaggedTensor):
            return self.with_values(self._values.row_lengths(axis - 1))
        sizes = shapes.shape(self._values, out_type=self.row_splits.dtype)
        return self.with_values(fill(sizes[: axis - 1], sizes[axis - 1]))

    def nested_row_lengths(self, name: Any = None) -> tuple[Tensor, ...]:
        return tuple(partition.lengths() for partition in self._partitions)

    def bounding_shape(self, axis: Any = None, name: Any = None, out_type: Any = None) -> Tensor:
        """The smallest dense shape that holds this tensor, or its sizes at `axis`."""
        dtype = self.row_splits.dtype
        longest = [
            maximum(reduce_max(rows.lengths()), 0) if rows.uniform_length is None else rows.uniform_length
            for rows in self._partitions
        ]
        box = concat([[self.nrows(), *longest], shapes.shape(self.flat_values, out_type=dtype)[1:]], 0)
        return cast(box if axis is None else gather(box, axis), out_type or dtype)

    def with_values(self, new_values: Any) -> RaggedTensor:
        """The same rows over other values."""
        new_values = as_tensor_or_ragged(new_values)
        self._values.shape[:1].assert_is_compatible_with(new_values.shape[:1])
        return RaggedTensor(new_values, self._partition)

    def with_flat_values(self, new_values: Any) -> RaggedTensor:
        """The same nested rows over other innermost values."""
        if isinstance(self._values, RaggedTensor):
            new_values = self._values.with_flat_values(new_values)
        return self.with_values(new_values)

    def with_row_splits_dtype(self, dtype: Any) -> RaggedTensor:
        if (dtype := dtypes.as_dtype(dtype)) not in (dtypes.int32, dtypes.int64):
            raise ValueError(f"Row splits must have dtype int32 or int64, not {dtype.name}")
        return self if dtype == self.row_splits.dtype else RaggedTensor(self._values, self._partition.with_dtype(dtype))

    def merge_dims(self, outer_axis: int, inner_axis: int) -> Any:
        """Joins the dimensions from `outer_axis` to `inner_axis` into one."""
        from headrace._ops.ragged.dense import merge_dims

        outer, inner = positive_axis(outer_axis, self.shape.rank), positive_axis(inner_axis, self.shape.rank)
        if outer > inner:
            raise ValueError(f"outer_axis ({outer}) must not come after inner_axis ({inner})")
        return merge_dims(self, outer, inner)

    def to_tensor(self, default_value: Any = None, name: Any = None, shape: Any = None) -> Tensor:
        """Pads the rows with `default_value`. The sizes in `shape` that are not None pad or cut further."""
        from headrace._ops.ragged.dense import to_tensor

        return to_tensor(self, default_value, shape)

    def to_sparse(self, name: Any = None) -> Any:
        return SparseTensor(*apply("RaggedTensorToSparse", self.nested_row_splits, self.flat_values))

    def _require_eager(self, method: str) -> None:
        if not all(part._is_eager for part in self._expand()):
            raise ValueError(f"A RaggedTensor has no value while its function is being traced, so it has no {method}")

    def numpy(self) -> Any:
        """An array of rows. It has dtype object unless they all have the same length."""
        self._require_eager("numpy()")
        values = self._values.numpy()
        rows = [values[start:limit] for start, limit in itertools.pairwise(self.row_splits.numpy())]
        if len(set(map(len, rows))) <= 1:
            return values.reshape(len(rows), len(rows[0]) if rows else 0, *values.shape[1:])
        array = np.empty(len(rows), object)
        for index, row in enumerate(rows):
            array[index] = row
        return array

    def to_list(self) -> list[Any]:
        """Nested Python lists."""
        self._require_eager("to_list()")
        values = self._values.to_list() if isinstance(self._values, RaggedTensor) else self._values.numpy().tolist()
        return [values[start:limit] for start, limit in itertools.pairwise(self.row_splits.numpy().tolist())]

    def __getitem__(self, key: Any) -> Any:
        from headrace._ops.ragged.indexing import getitem

        return getitem(self, key)

    def __iter__(self) -> Iterator[Any]:
        if self.shape[0] is None:
            raise TypeError("The number of rows of this RaggedTensor is not known while tracing; use tf.map_fn")
        return (self[row] for row in range(self.shape[0]))

    def __bool__(self) -> bool:
        raise TypeError("A RaggedTensor cannot be used as a Python bool")

    def __repr__(self) -> str:
        if all(part._is_eager for part in self._expand()):
            return f"<tf.RaggedTensor {self.to_list()}>"
        return f"tf.RaggedTensor(values={self._values}, row_splits={self.row_splits})"

    @property
    def _type_spec(self) -> TypeSpec:
        from headrace._ops.ragged.spec import RaggedTensorSpec

        return RaggedTensorSpec(self.shape, self.dtype, self.ragged_rank, self.row_splits.dtype)

    def _map_elementwise(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        from headrace._ops.ragged.broadcasting import map_elementwise

        return map_elementwise(function, arguments)

    def _expand(self) -> list[Any]:
        return [self.flat_values, *self.nested_row_splits]

    def _with_expanded(self, tensors: Sequence[Any]) -> Any:
        result: Any = convert_to_tensor(tensors[0])
        for old, splits in reversed(list(zip(self._partitions, tensors[1:]))):
            result = RaggedTensor(result, old if splits is old.splits else RowPartition(convert_to_tensor(splits)))
        return result

    def _stack(self, values: Sequence[Any]) -> Any:
        from headrace._ops.ragged.joining import stack

        return stack(values)

    def _to_numpy(self) -> Any:
        return self.numpy()


def _levels(nested: Any) -> list[Any]:
    if isinstance(nested, Tensor):
        raise TypeError("Expected a list with a tensor for each ragged dimension, not one tensor")
    return list(nested)
