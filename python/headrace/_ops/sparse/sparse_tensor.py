"""The sparse tensor and its spec."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.operators import Operators
from headrace._framework.ops import apply
from headrace._framework.specs import TypeSpec
from headrace._framework.tensor import Tensor, get_static_value
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.array.constructors import zero_of
from headrace._ops.array.gathering import gather_nd
from headrace._ops.array.layout import broadcast_to


def _static_shape(dense_shape: Tensor) -> TensorShape:
    sizes = get_static_value(dense_shape, partial=True)
    if sizes is None:
        return TensorShape(None).with_rank(dense_shape.shape[0])
    return TensorShape(None if size is None or size < 0 else size for size in sizes)


class SparseTensor(Operators, CompositeTensor):
    """The `values` at `indices` of a tensor of shape `dense_shape`."""

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self._indices = convert_to_tensor(indices, dtypes.int64)
        self._values = convert_to_tensor(values)
        self._dense_shape = convert_to_tensor(dense_shape, dtypes.int64)
        count, rank = self._values.shape.with_rank(1)[0], self._dense_shape.shape.with_rank(1)[0]
        self._indices.shape.assert_is_compatible_with([count, rank])
        self._shape = _static_shape(self._dense_shape)

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        value = require_sparse(sparse_tensor_value)
        return value.with_values(value.values)

    @property
    def indices(self) -> Tensor:
        return self._indices

    @property
    def values(self) -> Tensor:
        return self._values

    @property
    def dense_shape(self) -> Tensor:
        return self._dense_shape

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def shape(self) -> TensorShape:
        return self._shape

    def get_shape(self) -> TensorShape:
        return self._shape

    def set_shape(self, shape: Any) -> None:
        """Adds to what is known of the dense shape."""
        self._shape = self._shape.merge_with(shape)

    def with_values(self, new_values: Any) -> SparseTensor:
        """Other values at the same indices."""
        result = SparseTensor(self._indices, new_values, self._dense_shape)
        result.set_shape(self._shape)
        return result

    def _dense_at_indices(self, dense: Any) -> Tensor:
        dense = convert_to_tensor(dense, self.dtype)
        if dense.shape.rank == 0:
            return dense
        return gather_nd(broadcast_to(dense, self._dense_shape), self._indices)

    def __mul__(self, other: Any) -> SparseTensor:
        return self.with_values(self._values * self._dense_at_indices(other))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> SparseTensor:
        return self.with_values(self._values / self._dense_at_indices(other))

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self._indices}, values={self._values}, dense_shape={self._dense_shape})"

    @property
    def _type_spec(self) -> TypeSpec:
        return SparseTensorSpec(self._shape, self.dtype)

    def _map_elementwise(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        if len(arguments) != 1:
            raise TypeError("This op does not take a SparseTensor; see tf.sparse.map_values and tf.sparse.to_dense")
        return self.with_values(function(self._values))

    def _expand(self) -> list[Any]:
        return [self._indices, self._values, self._dense_shape]

    def _with_expanded(self, tensors: Sequence[Any]) -> SparseTensor:
        return SparseTensor(*tensors)

    def _to_numpy(self) -> Any:
        return to_dense(self, validate_indices=False).numpy()


def require_sparse(value: Any) -> SparseTensor:
    if not isinstance(value, SparseTensor):
        raise TypeError(f"Expected a SparseTensor, got {type(value).__name__}")
    return value


def to_dense(sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: Any = None) -> Tensor:
    """The dense tensor, with `default_value` where there is no value. The indices must be in order."""
    sparse = require_sparse(sp_input)
    default = zero_of(sparse.dtype) if default_value is None else default_value
    dense: Tensor = apply(
        "SparseToDense", sparse.indices, sparse.dense_shape, sparse.values, default, validate_indices=validate_indices
    )
    return dense


class SparseTensorSpec(TypeSpec):
    """Describes a sparse tensor."""

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dtypes.as_dtype(dtype)

    @classmethod
    def from_value(cls, value: SparseTensor) -> SparseTensorSpec:
        return cls(require_sparse(value).shape, value.dtype)

    @property
    def value_type(self) -> type:
        return SparseTensor

    def _fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    def _encode(self, value: Any) -> Tensor:
        return apply("SerializeSparse", *require_sparse(value)._expand(), out_type=dtypes.variant)

    def _encode_rows(self, value: Any) -> Tensor:
        return apply("SerializeManySparse", *require_sparse(value)._expand(), out_type=dtypes.variant)

    def _decode(self, tensor: Tensor) -> SparseTensor:
        return SparseTensor(*apply("DeserializeSparse", tensor, dtype=self.dtype, shape=self.shape))

    def _batch(self, batch_size: int | None) -> SparseTensorSpec:
        return SparseTensorSpec(TensorShape([batch_size]) + self.shape, self.dtype)

    def _unbatch(self) -> SparseTensorSpec:
        if self.shape.rank == 0:
            raise ValueError("Cannot take the rows of a scalar")
        return SparseTensorSpec(self.shape[1:], self.dtype)
