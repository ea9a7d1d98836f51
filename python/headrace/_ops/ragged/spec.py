"""The spec of a ragged tensor."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec, TypeSpec
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.control.values import placeholder, small_zeros
from headrace._ops.ragged.ragged_tensor import RaggedTensor, as_tensor_or_ragged
from headrace._ops.ragged.row_partition import RowPartition


class RaggedTensorSpec(TypeSpec):
    """Describes a ragged tensor. With ragged_rank 0 the value is dense, but batches of it are ragged."""

    def __init__(
        self,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        ragged_rank: int | None = None,
        row_splits_dtype: Any = dtypes.int64,
        flat_values_spec: Any = None,
    ) -> None:
        if flat_values_spec is not None:
            raise ValueError("flat_values_spec is not supported: the flat values are always a dense tensor")
        self.shape = TensorShape(shape)
        self.dtype = dtypes.as_dtype(dtype)
        self.row_splits_dtype = dtypes.as_dtype(row_splits_dtype)
        self.flat_values_spec = None
        rank = self.shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("A RaggedTensorSpec needs a ragged_rank or a shape of known rank")
            ragged_rank = rank - 1
        if not isinstance(ragged_rank, int):
            raise TypeError(f"ragged_rank must be an int, not {ragged_rank!r}")
        if rank is not None and ragged_rank >= rank:
            raise ValueError(f"ragged_rank ({ragged_rank}) must be less than the rank ({rank})")
        self.ragged_rank = ragged_rank

    @classmethod
    def from_value(cls, value: RaggedTensor) -> RaggedTensorSpec:
        return cls(value.shape, value.dtype, value.ragged_rank, value.row_splits.dtype)

    @property
    def value_type(self) -> type:
        return RaggedTensor if self.ragged_rank > 0 else Tensor

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        if self.ragged_rank == 0 and isinstance(spec_or_value, (Tensor, TensorSpec)):
            return TensorSpec(self.shape, self.dtype).is_compatible_with(spec_or_value)
        return super().is_compatible_with(spec_or_value)

    def _fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.ragged_rank, self.row_splits_dtype

    def _pack(self, value: Any, rows: bool) -> Tensor:
        value = as_tensor_or_ragged(value, self.dtype)
        splits: tuple[Tensor, ...] = ()
        if isinstance(value, RaggedTensor):
            splits, value = value.with_row_splits_dtype(self.row_splits_dtype).nested_row_splits, value.flat_values
        if len(splits) != self.ragged_rank:
            raise ValueError(f"Expected a tensor of ragged rank {self.ragged_rank}, got ragged rank {len(splits)}")
        return apply("RaggedTensorToVariant", splits, value, Tsplits=self.row_splits_dtype, batched_input=rows)

    def _encode(self, value: Any) -> Tensor:
        return self._pack(value, rows=False)

    def _encode_rows(self, value: Any) -> Tensor:
        return self._pack(value, rows=True) if self.ragged_rank > 0 else convert_to_tensor(value, self.dtype)

    def _decode(self, tensor: Tensor) -> Any:
        nested, result = apply(
            "RaggedTensorFromVariant",
            tensor,
            input_ragged_rank=-1,
            output_ragged_rank=self.ragged_rank,
            Tvalues=self.dtype,
            Tsplits=self.row_splits_dtype,
            shape=self.shape,
        )
        for level, splits in reversed(list(enumerate(nested))):
            length = self.shape[level + 1]
            uniform = None if length is None else convert_to_tensor(length, self.row_splits_dtype)
            result = RaggedTensor(result, RowPartition(splits, uniform))
        return result

    def _batch(self, batch_size: int | None) -> RaggedTensorSpec:
        shape = TensorShape([batch_size]) + self.shape
        return RaggedTensorSpec(shape, self.dtype, self.ragged_rank + 1, self.row_splits_dtype)

    def _unbatch(self) -> TypeSpec:
        if self.ragged_rank == 0:
            return TensorSpec(self.shape, self.dtype)._unbatch()
        return RaggedTensorSpec(self.shape[1:], self.dtype, self.ragged_rank - 1, self.row_splits_dtype)


@placeholder.register(RaggedTensorSpec)
def _placeholder(spec: RaggedTensorSpec) -> Any:
    dense = small_zeros(spec.shape, spec.dtype, spec.ragged_rank + 1)
    return RaggedTensor.from_tensor(dense, ragged_rank=spec.ragged_rank) if spec.ragged_rank else dense
