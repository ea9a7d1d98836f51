"""Between nests of values and the flat lists of tensors that the engine handles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace import _core
from headrace._framework import fitting, nest
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor
from headrace._framework.specs import NoneTensorSpec, TensorSpec, TypeSpec, type_spec_from_value
from headrace._framework.tensor import Tensor

# Specs are never converted to tensors, so a list among them is a container.
_specs = nest.general


def leaf_specs(spec: Any) -> list[TypeSpec]:
    """The specs of the leaves that have a tensor."""
    return [leaf for leaf in _specs.flatten(spec) if not isinstance(leaf, NoneTensorSpec)]


def native_specs(spec: Any) -> list[_core.Spec]:
    return [leaf._native() for leaf in leaf_specs(spec)]


def normalize(element: Any, like: Any = None, where: str = "") -> Any:
    """Converts the leaves of a dataset's element to tensors, to the dtypes of the specs `like` if given.

    An error names the leaf, after `where`.
    """

    def convert(path: str, value: Any, spec: Any = None) -> Any:
        if value is None or isinstance(value, CompositeTensor):
            return value
        if isinstance(value, list) and value and all(isinstance(item, CompositeTensor) for item in value):
            return value[0]._stack(value)
        with fitting.located(where + path if where or not path else f"The field {path}"):
            return convert_to_tensor(value, spec.dtype if isinstance(spec, TensorSpec) else None)

    if like is None:
        return nest.data.pack_sequence_as(element, map(convert, nest.data.paths(element), nest.data.flatten(element)))
    values = _specs.flatten_up_to(like, element)
    return _specs.pack_sequence_as(like, map(convert, _specs.paths(like), values, _specs.flatten(like)))


def spec_of(element: Any) -> Any:
    """The nest of specs for a nest of tensors, composites and Nones."""
    return _specs.map_structure(type_spec_from_value, element)


def encode(spec: Any, element: Any, rows: bool = False) -> list[Tensor]:
    """One tensor for each of `leaf_specs(spec)`. With `rows`, their rows encode those of the values."""
    pairs = zip(_specs.flatten(spec), _specs.flatten_up_to(spec, element))
    return [
        leaf._encode_rows(value) if rows else leaf._encode(value)
        for leaf, value in pairs
        if not isinstance(leaf, NoneTensorSpec)
    ]


def decode(spec: Any, tensors: Sequence[Tensor]) -> Any:
    """The inverse of `encode`."""
    remaining = iter(tensors)
    leaves = _specs.flatten(spec)
    values = [None if isinstance(leaf, NoneTensorSpec) else leaf._decode(next(remaining)) for leaf in leaves]
    return _specs.pack_sequence_as(spec, values)


def relax(a: Any, b: Any) -> Any:
    """The narrowest nest of specs that covers both. Raises TypeError if they differ in more than shapes."""

    def relax_leaf(x: TypeSpec, y: TypeSpec) -> TypeSpec:
        if (relaxed := x._relax(y)) is None:
            raise TypeError(f"{x} and {y} are of different types")
        return relaxed

    try:
        return _specs.map_structure(relax_leaf, a, b)
    except ValueError as error:
        raise TypeError(str(error)) from None
