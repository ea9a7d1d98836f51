"""Descriptions of the values in a dataset's elements and a function's arguments."""

from __future__ import annotations

import abc
from typing import Any

from headrace import _core
from headrace._framework import dtypes
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape


class TypeSpec(abc.ABC):
    """The kind, dtype and static shape of a value.

    In the engine each value is one tensor. A composite is a scalar variant, which `batch` stacks
    like any scalar; the spec of the batch then decodes a tensor of such variants.
    """

    @property
    @abc.abstractmethod
    def value_type(self) -> type: ...

    @abc.abstractmethod
    def _fields(self) -> tuple[Any, ...]:
        """The constructor's arguments, which also decide equality."""

    @abc.abstractmethod
    def _encode(self, value: Any) -> Tensor: ...

    @abc.abstractmethod
    def _decode(self, tensor: Tensor) -> Any: ...

    @abc.abstractmethod
    def _batch(self, batch_size: int | None) -> TypeSpec: ...

    @abc.abstractmethod
    def _unbatch(self) -> TypeSpec:
        """Raises ValueError if values have no first dimension."""

    def _encode_rows(self, value: Any) -> Tensor:
        """A tensor whose rows are the encodings of `value`'s rows."""
        return self._encode(value)

    def _native(self) -> _core.Spec:
        """The spec of the encoding. That of a composite may have been batched to any rank."""
        return _core.Spec(dtypes.variant.as_datatype_enum, None, None)

    def _relax(self, other: TypeSpec) -> TypeSpec | None:
        """The narrowest spec that covers both, or None if they differ in more than shapes."""
        if type(self) is not type(other):
            return None
        fields = []
        for a, b in zip(self._fields(), other._fields()):
            if isinstance(a, TensorShape):
                a = a.most_specific_compatible_shape(b)
            elif a != b:
                return None
            fields.append(a)
        return type(self)(*fields)

    def most_specific_compatible_type(self, other: TypeSpec) -> TypeSpec:
        if (relaxed := self._relax(other)) is None:
            raise ValueError(f"No type is compatible with both {self} and {other}")
        return relaxed

    def is_subtype_of(self, other: TypeSpec) -> bool:
        return self._relax(other) == other

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else type_spec_from_value(spec_or_value)
        return self._relax(other) is not None and all(
            a.is_compatible_with(b) for a, b in zip(self._fields(), other._fields()) if isinstance(a, TensorShape)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TypeSpec) and type(self) is type(other) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(repr(self._fields()))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._fields()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self._fields()))})"


class TensorSpec(TypeSpec):
    """Describes a dense tensor."""

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        self.shape = TensorShape(shape)
        self.dtype = dtypes.as_dtype(dtype)
        self.name = name

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> TensorSpec:
        return cls(tensor.shape, tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        return cls(spec.shape, spec.dtype, name or spec.name)

    @property
    def value_type(self) -> type:
        return Tensor

    def _fields(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    def _encode(self, value: Any) -> Tensor:
        return convert_to_tensor(value, self.dtype)

    def _decode(self, tensor: Tensor) -> Tensor:
        return tensor

    def _batch(self, batch_size: int | None) -> TensorSpec:
        return TensorSpec(TensorShape([batch_size]) + self.shape, self.dtype)

    def _unbatch(self) -> TensorSpec:
        if self.shape.rank == 0:
            raise ValueError("Cannot take the rows of a scalar")
        return TensorSpec(self.shape[1:], self.dtype)

    def _native(self) -> _core.Spec:
        return _core.Spec(self.dtype.as_datatype_enum, self.shape._sizes, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.shape, self.dtype, self.name)

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"


class NoneTensorSpec(TypeSpec):
    """Describes a None, which has no tensor at all."""

    @property
    def value_type(self) -> type:
        return type(None)

    def _fields(self) -> tuple[Any, ...]:
        return ()

    def _encode(self, value: Any) -> Tensor:
        raise TypeError("None has no tensor")

    def _decode(self, tensor: Tensor) -> None:
        return None

    def _batch(self, batch_size: int | None) -> NoneTensorSpec:
        return self

    def _unbatch(self) -> NoneTensorSpec:
        return self


def type_spec_from_value(value: Any) -> TypeSpec:
    """The spec of a tensor, a composite, None, or anything that converts to a tensor."""
    if value is None:
        return NoneTensorSpec()
    if isinstance(value, CompositeTensor):
        return value._type_spec
    return TensorSpec.from_tensor(convert_to_tensor(value))
