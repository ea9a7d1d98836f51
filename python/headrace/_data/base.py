"""What every dataset is: a tensor that holds it, and the structure of its elements."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from headrace import _core
from headrace._autograph.datasets import DatasetLike
from headrace._framework import dtypes, nest, structure
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec, TypeSpec
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2


class DatasetBase(DatasetLike):
    def __init__(self, variant_tensor: Tensor) -> None:
        self._variant_tensor = variant_tensor._anchored()

    @property
    @abc.abstractmethod
    def element_spec(self) -> Any:
        """The nest of specs that describes an element."""

    @property
    def output_types(self) -> Any:
        """TensorFlow 1's nest of the elements' dtypes."""
        return get_output_types(self)

    @property
    def output_shapes(self) -> Any:
        """TensorFlow 1's nest of the elements' shapes."""
        return get_output_shapes(self)

    @property
    def output_classes(self) -> Any:
        """TensorFlow 1's nest of the elements' classes, such as Tensor."""
        return get_output_classes(self)

    @property
    def _type_spec(self) -> DatasetSpec:
        return DatasetSpec(self.element_spec, self._variant_tensor.shape)

    def _stack(self, values: Sequence[Any]) -> Dataset:
        spec = self.element_spec
        for other in values:
            spec = structure.relax(spec, other.element_spec)
        return wrap(apply("Pack", [each._variant_tensor for each in values]), spec)


class DatasetSpec(TypeSpec):
    """Describes a dataset that is a value: an element of another, or a function's argument."""

    def __init__(self, element_spec: Any, dataset_shape: Any = ()) -> None:
        self.element_spec = element_spec
        self._shape = TensorShape(dataset_shape)

    @staticmethod
    def from_value(dataset: DatasetBase) -> DatasetSpec:
        return dataset._type_spec

    @property
    def value_type(self) -> type:
        from headrace._data.dataset import Dataset

        return Dataset

    def _fields(self) -> tuple[Any, ...]:
        return self.element_spec, self._shape

    def _encode(self, value: DatasetBase) -> Tensor:
        return value._variant_tensor

    def _decode(self, tensor: Tensor) -> Dataset:
        return wrap(tensor, self.element_spec)

    def _batch(self, batch_size: int | None) -> DatasetSpec:
        return DatasetSpec(self.element_spec, TensorShape([batch_size]) + self._shape)

    def _unbatch(self) -> DatasetSpec:
        if self._shape.rank == 0:
            raise ValueError("Cannot take the rows of a dataset")
        return DatasetSpec(self.element_spec, self._shape[1:])

    def _native(self) -> _core.Spec:
        elements = structure.native_specs(self.element_spec)
        return _core.Spec(dtypes.variant.as_datatype_enum, self._shape._sizes, elements)

    def _relax(self, other: TypeSpec) -> TypeSpec | None:
        if not isinstance(other, DatasetSpec):
            return None
        try:
            element_spec = structure.relax(self.element_spec, other.element_spec)
        except TypeError:
            return None
        return DatasetSpec(element_spec, self._shape.most_specific_compatible_shape(other._shape))


def get_output_types(dataset_or_iterator: Any) -> Any:
    """The nest of an element's dtypes."""
    return nest.general.map_structure(lambda spec: getattr(spec, "dtype", spec), dataset_or_iterator.element_spec)


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    """The nest of an element's static shapes."""
    return nest.general.map_structure(lambda spec: getattr(spec, "shape", spec), dataset_or_iterator.element_spec)


def get_output_classes(dataset_or_iterator: Any) -> Any:
    """The nest of an element's classes, such as Tensor."""
    return nest.general.map_structure(lambda spec: spec.value_type, dataset_or_iterator.element_spec)


def wrap(variant: Tensor, element_spec: Any) -> Dataset:
    """The Dataset for a tensor that holds one."""
    from headrace._data.dataset import VariantDataset

    return VariantDataset(variant, element_spec)


def rewritten(dataset: DatasetBase, value: _core.Value) -> Dataset:
    """The Dataset for what the engine has made of another."""
    original = dataset._variant_tensor
    variant = Tensor(value)._with_reads(original._reads)
    variant._step = original._step and original._step.rewritten(value)
    return wrap(variant, dataset.element_spec)


def require_dataset(value: Any, role: str) -> Dataset:
    """`value`, which must be a dataset. `role` is what the error calls it."""
    from headrace._data.dataset import Dataset

    if not isinstance(value, Dataset):
        raise TypeError(f"{role} must be a Dataset, not a {type(value).__name__}")
    return value


def zero_of(dtype: dtypes.DType) -> Tensor:
    """The scalar zero, False or empty string."""
    return convert_to_tensor("" if dtype == dtypes.string else False, dtype)


def metadata(name: str | None) -> bytes | None:
    """The attribute that carries a `name=` argument."""
    return None if name is None else _core.metadata_with_name(name)


def make(op_name: str, like: Any, /, *inputs: Any, name: str | None = None, **attrs: Any) -> Dataset:
    """Applies a dataset op, whose inputs may be datasets or lists of them.

    `like` gives the structure of the elements and the specs of its composite leaves. The dtypes
    and shapes of its dense leaves are replaced by those that the op infers.
    """

    def unwrap(value: Any) -> Any:
        if isinstance(value, list):
            return [item._variant_tensor if isinstance(item, DatasetBase) else item for item in value]
        return value._variant_tensor if isinstance(value, DatasetBase) else value

    variant = apply(op_name, *map(unwrap, inputs), metadata=metadata(name), **attrs)
    inferred = iter(variant._handle.spec.element)

    def refresh(spec: TypeSpec) -> TypeSpec:
        if isinstance(spec, structure.NoneTensorSpec):
            return spec
        native = next(inferred)
        return TensorSpec(native.shape, native.dtype) if isinstance(spec, TensorSpec) else spec

    return wrap(variant, nest.general.map_structure(refresh, like))


def deterministic_attr(deterministic: bool | None) -> str:
    return "default" if deterministic is None else str(bool(deterministic)).lower()
