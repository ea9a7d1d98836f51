"""What `columns`, `defaults` and `ragged` mean, for any source whose rows are nested records."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from headrace._framework.specs import TensorSpec, TypeSpec
from headrace._ops.parsing.json_columns import nested
from headrace._ops.ragged.spec import RaggedTensorSpec

# The names of a column and of the fields within it. Lists on the way do not count.
Path = tuple[str, ...]


def dotted(path: Path) -> str:
    return ".".join(path)


def listed(names: Sequence[str] | None, argument: str) -> list[str] | None:
    if isinstance(names, (str, bytes)):
        raise TypeError(f"{argument} must be a list of names, not {names!r}")
    return None if names is None else list(names)


def is_for_lists(default: Any) -> bool:
    """A default that is a list stands for a whole null list, and any other for a null item."""
    return isinstance(default, (list, tuple, np.ndarray))


def _overlap(a: Path, b: Path) -> bool:
    return a[: len(b)] == b[: len(a)]


class Choice:
    """These arguments, checked against the paths that exist. "a.b" is the field b of the record a."""

    def __init__(
        self,
        existing: Iterable[Path],
        columns: Sequence[str] | None,
        defaults: Mapping[str, Any] | None,
        ragged: Sequence[str] | None,
    ) -> None:
        existing = list(existing)
        columns, ragged = listed(columns, "columns"), listed(ragged, "ragged") or []
        # A column with a dot in its own name goes before a field.
        known = {dotted(path): path for path in sorted(existing, key=len, reverse=True)}
        for name in (*(columns or ()), *(defaults or ()), *ragged):
            if name not in known:
                raise ValueError(f"There is no column {name!r}. The columns are {sorted(known)}")
        chosen = [path for path in existing if len(path) == 1] if columns is None else [known[name] for name in columns]
        self._chosen: dict[str, list[Path]] = {}
        for path in chosen:
            self._chosen.setdefault(path[0], []).append(path)
        self.top_names = list(self._chosen)
        self.defaults = {known[name]: value for name, value in (defaults or {}).items()}
        self._ragged = [known[name] for name in ragged]
        for argument, paths in (("defaults", self.defaults), ("ragged", self._ragged)):
            if unused := [dotted(path) for path in paths if not self.wants(path)]:
                raise ValueError(f"`{argument}` names {unused}, which are not among the columns")

    def wants(self, path: Path) -> bool:
        """Whether any of what lies at `path` is read."""
        return any(_overlap(path, chosen) for chosen in self._chosen.get(path[0], ()))

    def wants_all_of(self, path: Path) -> bool:
        return any(path[: len(chosen)] == chosen for chosen in self._chosen.get(path[0], ()))

    def may_be_absent(self, path: Path) -> bool:
        """Whether there is a default for it, or for something within it."""
        return any(each[: len(path)] == path for each in self.defaults)

    def spec(self, leaves: Mapping[Path, TensorSpec]) -> dict[str, Any]:
        """The spec of a row, from those of the chosen values as dense tensors."""
        specs: dict[Path, TypeSpec] = dict(leaves)
        for ragged in self._ragged:
            lists = {path: leaf for path, leaf in leaves.items() if _overlap(path, ragged) and None in list(leaf.shape)}
            if not lists:
                raise ValueError(f"`ragged` names {dotted(ragged)!r}, which has no lists whose length can vary")
            for path, leaf in lists.items():
                last_uneven = max(axis for axis, size in enumerate(leaf.shape) if size is None)
                specs[path] = RaggedTensorSpec(leaf.shape, leaf.dtype, last_uneven)
        if not specs:
            raise ValueError("There must be at least one column")
        return nested(specs)
