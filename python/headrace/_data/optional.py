"""A value that may be missing."""

from __future__ import annotations

from typing import Any

from headrace import _core
from headrace._framework import dtypes, structure
from headrace._framework.composite import CompositeTensor
from headrace._framework.ops import apply
from headrace._framework.specs import TypeSpec
from headrace._framework.tensor import Tensor


class Optional(CompositeTensor):
    """Either nothing or a nest of tensors. Make one with `from_value` or `empty`."""

    def __init__(self, variant_tensor: Tensor, element_spec: Any) -> None:
        self._variant_tensor = variant_tensor._anchored()
        self.element_spec = element_spec

    @staticmethod
    def from_value(value: Any) -> Optional:
        """An Optional that has this value."""
        value = structure.normalize(value)
        spec = structure.spec_of(value)
        return Optional(apply("OptionalFromValue", structure.encode(spec, value)), spec)

    @staticmethod
    def empty(element_spec: Any) -> Optional:
        """An Optional that lacks a value of this spec."""
        return Optional(apply("OptionalNone"), element_spec)

    def has_value(self, name: str | None = None) -> Tensor:
        """A scalar bool."""
        return apply("OptionalHasValue", self._variant_tensor)

    def get_value(self, name: str | None = None) -> Any:
        """The value. Raises InvalidArgumentError if there is none."""
        specs = structure.native_specs(self.element_spec)
        types, shapes = [spec.dtype for spec in specs], [spec.shape for spec in specs]
        tensors = apply("OptionalGetValue", self._variant_tensor, output_types=types, output_shapes=shapes)
        return structure.decode(self.element_spec, tensors)

    @property
    def _type_spec(self) -> OptionalSpec:
        return OptionalSpec(self.element_spec)


class OptionalSpec(TypeSpec):
    """Describes an Optional."""

    def __init__(self, element_spec: Any) -> None:
        self.element_spec = element_spec

    @staticmethod
    def from_value(value: Optional) -> OptionalSpec:
        return value._type_spec

    @property
    def value_type(self) -> type:
        return Optional

    def _fields(self) -> tuple[Any, ...]:
        return (self.element_spec,)

    def _encode(self, value: Optional) -> Tensor:
        return value._variant_tensor

    def _decode(self, tensor: Tensor) -> Optional:
        return Optional(tensor, self.element_spec)

    def _batch(self, batch_size: int | None) -> TypeSpec:
        raise TypeError("Optionals cannot be batched")

    def _unbatch(self) -> TypeSpec:
        raise ValueError("Cannot take the rows of an Optional")

    def _native(self) -> _core.Spec:
        return _core.Spec(dtypes.variant.as_datatype_enum, (), None)

    def _relax(self, other: TypeSpec) -> TypeSpec | None:
        if not isinstance(other, OptionalSpec):
            return None
        try:
            return OptionalSpec(structure.relax(self.element_spec, other.element_spec))
        except TypeError:
            return None
