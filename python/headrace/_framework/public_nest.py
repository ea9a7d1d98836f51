"""`tf.nest`, which can also look inside ragged and sparse tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework.composite import CompositeTensor
from headrace._framework.nest import public


def _expansion(leaf: Any) -> list[Any] | None:
    return leaf._expand() if isinstance(leaf, CompositeTensor) else None


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a tuple, a list, a range, a mapping or a view of one."""
    return public.is_nested(seq)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves, with those of a mapping in the order of its keys."""
    leaves = public.flatten(structure)
    return [part for leaf in leaves for part in _expansion(leaf) or [leaf]] if expand_composites else leaves


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """The inverse of `flatten`."""
    if expand_composites:
        flat = list(flat_sequence)
        if len(flat) != (count := len(flatten(structure, True))):
            raise ValueError(f"The structure has {count} leaves, but {len(flat)} values were given")
        rest = iter(flat)
        flat_sequence = [
            leaf._with_expanded([next(rest) for _ in parts]) if (parts := _expansion(leaf)) else next(rest)
            for leaf in public.flatten(structure)
        ]
    return public.pack_sequence_as(structure, flat_sequence)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raises ValueError or TypeError unless the two are nested alike."""
    public.assert_same_structure(nest1, nest2, check_types)
    if expand_composites and len(flatten(nest1, True)) != len(flatten(nest2, True)):
        raise ValueError("The structures differ within a composite tensor")


def map_structure(
    func: Callable[..., Any], *structure: Any, check_types: bool = True, expand_composites: bool = False
) -> Any:
    """Applies `func` to the corresponding leaves of nests that are nested alike."""
    if not structure:
        raise ValueError("map_structure needs at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    leaves = map(func, *(flatten(each, expand_composites) for each in structure))
    return pack_sequence_as(structure[0], leaves, expand_composites)
