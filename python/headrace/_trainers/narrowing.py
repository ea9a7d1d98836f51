"""Refusing 64-bit values that a trainer would turn into other values by cutting them to 32 bits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from headrace._framework import dtypes, nest

_NARROW = {dtypes.int64: "int32", dtypes.uint64: "uint32", dtypes.float64: "float32", dtypes.complex128: "complex64"}


def _named_leaves(spec: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The leaves in the order of `flatten`, each with the expression that selects it."""
    if not nest.general.is_nested(spec):
        yield name, spec
        return
    children = nest.general.children(spec)
    # Asking the nest for the keys' order keeps this right for any kind of mapping.
    keys = nest.general.children({key: key for key in spec}) if isinstance(spec, Mapping) else range(len(children))
    for key, child in zip(keys, children):
        yield from _named_leaves(child, f"{name}[{key!r}]")


def _misfit(array: np.ndarray, narrow: np.dtype) -> Any:
    """A value of `array` that `narrow` cannot hold even when rounded, or None."""
    if array.size == 0:
        return None
    if array.dtype.kind in "iu":
        limits = np.iinfo(narrow)
        if (largest := int(array.max())) > limits.max:
            return largest
        return smallest if (smallest := int(array.min())) < limits.min else None
    parts = np.ravel(array).view(np.float64)
    limit = float(np.finfo(np.float32).max)
    if -limit <= parts.min() and parts.max() <= limit:
        return None
    # There is an infinity, a NaN, or a value that may still round to the limit.
    with np.errstate(over="ignore", invalid="ignore"):
        overflown = parts[np.isinf(parts.astype(np.float32)) & np.isfinite(parts)]
    return overflown[0] if overflown.size else None


class NarrowingCheck:
    """Checks the 64-bit components of elements of one spec. It reads each twice, and does not touch the others."""

    def __init__(self, element_spec: Any, trainer: str, setting: str) -> None:
        """`setting` tells how to make `trainer` keep 64 bits."""
        self._trainer, self._setting = trainer, setting
        self._wide = [
            (index, name, np.dtype(_NARROW[spec.dtype]))
            for index, (name, spec) in enumerate(_named_leaves(element_spec, "element"))
            if getattr(spec, "dtype", None) in _NARROW
        ]

    def __call__(self, leaves: Sequence[Any]) -> None:
        """Raises ValueError unless every value of a flattened element survives."""
        for index, name, narrow in self._wide:
            array = np.asarray(leaves[index])
            if (value := _misfit(array, narrow)) is not None:
                raise ValueError(
                    f"{name} has the {array.dtype} value {value}, which does not fit in the {narrow} that "
                    f"{self._trainer} makes of it. Keep 64 bits with {self._setting}, or bring the values into "
                    "range in a map"
                )
