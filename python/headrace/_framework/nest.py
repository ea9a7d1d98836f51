"""Nested tuples, lists, namedtuples, dataclasses, attrs and mappings. Mappings go in the order of their keys."""

from __future__ import annotations

import collections
import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, MappingView
from typing import Any


def is_namedtuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_fields")


def _is_record(value: Any) -> bool:
    """A dataclass is a nest only if it says how, as in TensorFlow."""
    return dataclasses.is_dataclass(value) and hasattr(value, "__tf_flatten__")


def _attrs_fields(value: Any) -> Any:
    """The fields of an instance of a class that the attrs package made, or None."""
    return getattr(type(value), "__attrs_attrs__", None)


def _keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError(f"The keys of a nested dict must be sortable: {list(mapping)}") from None


class Nest:
    """Operations on nests of the given containers. Any other value is a leaf."""

    def __init__(self, *containers: type) -> None:
        self._containers = containers

    def is_nested(self, value: Any) -> bool:
        return isinstance(value, self._containers) or _is_record(value) or _attrs_fields(value) is not None

    @staticmethod
    def children(value: Any) -> list[Any]:
        if isinstance(value, Mapping):
            return [value[key] for key in _keys(value)]
        if _is_record(value):
            return list(value.__tf_flatten__()[1])
        fields = _attrs_fields(value)
        return list(value) if fields is None else [getattr(value, field.name) for field in fields]

    @staticmethod
    def rebuild(like: Any, children: list[Any]) -> Any:
        """A container of the same kind as `like`, with other children."""
        if isinstance(like, Mapping):
            by_key = dict(zip(_keys(like), children))
            items = {key: by_key[key] for key in like}
            if isinstance(like, collections.defaultdict):
                rebuilt = copy.copy(like)
                rebuilt.update(items)
                return rebuilt
            return type(like)(items)  # type: ignore[call-arg]
        if _is_record(like):
            return like.__tf_unflatten__(like.__tf_flatten__()[0], tuple(children))
        if (fields := _attrs_fields(like)) is not None:
            # By name where attrs says what the constructor calls it, since it may take keywords only.
            if all(getattr(field, "alias", None) for field in fields):
                return type(like)(**{field.alias: child for field, child in zip(fields, children)})
            return type(like)(*children)
        if isinstance(like, (MappingView, range)):
            return children
        return type(like)(*children) if is_namedtuple(like) else type(like)(children)

    def flatten(self, structure: Any) -> list[Any]:
        return self.flatten_up_to(structure, structure)

    def paths(self, structure: Any) -> list[str]:
        """How each leaf is reached, as in `[0]['image']`."""
        if not self.is_nested(structure):
            return [""]
        children = self.children(structure)
        keys = _keys(structure) if isinstance(structure, Mapping) else range(len(children))
        return [f"[{key!r}]{path}" for key, child in zip(keys, children) for path in self.paths(child)]

    def flatten_up_to(self, shallow: Any, structure: Any, check_types: bool = False) -> list[Any]:
        """The parts of `structure` at the leaves of `shallow`."""
        if not self.is_nested(shallow):
            return [structure]
        if shallow is not structure:
            self._check_same_container(shallow, structure, check_types)
        pairs = zip(self.children(shallow), self.children(structure))
        return [leaf for pair in pairs for leaf in self.flatten_up_to(*pair, check_types)]

    def pack_sequence_as(self, structure: Any, flat: Any) -> Any:
        def pack(like: Any, leaves: Iterator[Any]) -> Any:
            if not self.is_nested(like):
                return next(leaves)
            return self.rebuild(like, [pack(child, leaves) for child in self.children(like)])

        flat = list(flat)
        if (count := len(self.flatten(structure))) != len(flat):
            raise ValueError(f"The structure has {count} leaves, but {len(flat)} values were given")
        return pack(structure, iter(flat))

    def map_structure(self, function: Callable[..., Any], first: Any, *others: Any, check_types: bool = True) -> Any:
        for other in others:
            self.assert_same_structure(first, other, check_types)
        return self.pack_sequence_as(first, map(function, *map(self.flatten, (first, *others))))

    def assert_same_structure(self, a: Any, b: Any, check_types: bool = True) -> None:
        if any(map(self.is_nested, self.flatten_up_to(a, b, check_types))):
            raise ValueError(f"The structures differ: {self._outline(a)} and {self._outline(b)}")

    def _outline(self, structure: Any) -> str:
        return repr(self.pack_sequence_as(structure, [...] * len(self.flatten(structure)))).replace("Ellipsis", ".")

    def _check_same_container(self, a: Any, b: Any, check_types: bool) -> None:
        def message() -> str:
            return f"The structures differ: {self._outline(a)} and {self._outline(b)}"

        if not isinstance(b, list) and not self.is_nested(b):
            raise ValueError(message())
        if isinstance(a, Mapping) != isinstance(b, Mapping):
            raise TypeError(message())
        if isinstance(a, Mapping):
            if set(a) != set(b):
                raise ValueError(message())
            return
        same_fields = is_namedtuple(a) and is_namedtuple(b) and a._fields == b._fields
        if check_types and type(a) is not type(b) and not same_fields:
            raise TypeError(message())
        if len(self.children(a)) != len(self.children(b)):
            raise ValueError(message())


general = Nest(tuple, list, Mapping)
# Within a dataset's elements a list is a leaf: it becomes one tensor.
data = Nest(tuple, Mapping)
# `tf.nest` also looks inside `features.values()` and ranges, which it rebuilds as lists.
public = Nest(tuple, list, Mapping, MappingView, range)
