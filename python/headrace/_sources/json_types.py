"""Finds the columns of JSON Lines files, and their types, from their first lines."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any

from headrace._framework import dtypes, errors
from headrace._framework.specs import TensorSpec
from headrace._io import files
from headrace._ops.parsing.json_columns import Leaves, Path, plain
from headrace._sources.columns import dotted

# A sample is as long as either of these. More are read while a column has shown no value.
_SAMPLE_LINES = 10_000
_SAMPLE_BYTES = 1 << 20
_MOST_SAMPLES = 16
_MOST_FILES = 100
_MOST_LINE_BYTES = 256 << 20
_MOST_DEPTH = 100


class _Seen:
    """The values at one place. The commonest kind counts, so that an odd line costs only itself."""

    def __init__(self) -> None:
        self.kinds: collections.Counter[type] = collections.Counter()
        self.fields: dict[str, _Seen] = collections.defaultdict(_Seen)
        self.items: _Seen | None = None
        self.has_fractions = self.has_negatives = self.needs_uint64 = False

    def add(self, values: list[Any], depth: int = 0) -> None:
        groups: dict[type, list[Any]] = collections.defaultdict(list)
        for value in values:
            groups[type(value)].append(value)
        groups.pop(type(None), None)
        for kind, group in groups.items():
            self.kinds[{float: int, bytes: str}.get(kind, kind)] += len(group)
        self.has_fractions |= float in groups
        if integers := groups.get(int):
            self.has_negatives |= min(integers) < 0
            self.needs_uint64 |= any(number >> 63 == 1 for number in integers)
        if depth == _MOST_DEPTH:
            return
        if list in groups:
            self.items = self.items or _Seen()
            self.items.add([item for each in groups[list] for item in each], depth + 1)
        by_key = collections.defaultdict(list)
        for record in groups.get(dict, ()):
            for key, value in record.items():
                by_key[key].append(value)
        for key, group in by_key.items():
            # As the reader does, this replaces half of a surrogate pair.
            self.fields[key.encode("utf-16", "surrogatepass").decode("utf-16", "replace")].add(group, depth + 1)

    @property
    def kind(self) -> type | None:
        return self.kinds.most_common(1)[0][0] if self.kinds else None

    def innermost(self) -> tuple[_Seen, int]:
        """What lies within all of its lists, and how many there are."""
        seen, lists = self, 0
        while seen.kind is list and seen.items is not None:
            seen, lists = seen.items, lists + 1
        return seen, lists

    def dtype(self) -> dtypes.DType:
        if self.kind is not int:
            return dtypes.bool if self.kind is bool else dtypes.string
        if self.has_fractions:
            return dtypes.float64
        return dtypes.uint64 if self.needs_uint64 and not self.has_negatives else dtypes.int64

    def walk(self, path: Path = (), rank: int = 0) -> Iterator[tuple[Path, _Seen, int]]:
        """The innermost values at each path, with the number of lists around them."""
        seen, lists = self.innermost()
        yield path, seen, rank + lists
        if seen.kind is dict:
            for key, field in seen.fields.items():
                yield from field.walk((*path, key), rank + lists)


def _lines(names: Sequence[Any]) -> Generator[bytes, None, None]:
    for name in names[:_MOST_FILES]:
        # Such a file is reported when its turn comes, where `ignore_errors` can see it.
        with contextlib.suppress(errors.DataLossError, errors.NotFoundError), files.open_decompressed(name) as stream:
            while line := stream.readline(_MOST_LINE_BYTES):
                yield line


def _sample(lines: Iterator[bytes]) -> list[Any]:
    import json

    values, size = [], 0
    for count, line in enumerate(lines, 1):
        with contextlib.suppress(ValueError, RecursionError):
            values.append(json.loads(line.decode().removeprefix("\ufeff")))
        if (size := size + len(line)) >= _SAMPLE_BYTES or count == _SAMPLE_LINES:
            break
    return [value for value in values if isinstance(value, dict)]


def _is_settled(top: _Seen, columns: Sequence[str] | None) -> bool:
    kinds = {dotted(path): seen.kind for path, seen, _ in top.walk()}
    if columns is None:
        return None not in kinds.values()
    unknown = [f"{name}." for name, kind in kinds.items() if kind is None]
    return all(name in kinds and not any(each.startswith(f"{name}.") for each in unknown) for name in columns)


def _add_default(top: _Seen, name: str, value: Any) -> None:
    """A default is one more value, and so may give a column its type, or be all that there is of it."""
    known = {dotted(path): path for path, _, _ in top.walk() if path}
    seen = top
    for key in known.get(name) or name.split("."):
        record = seen.innermost()[0]
        if record.kind is None:
            record.add([{}])
        seen = record.fields[key]
    (seen if isinstance(value, list) else seen.innermost()[0]).add([value])


def infer(
    names: Sequence[Any], columns: Sequence[str] | None, defaults: Mapping[str, Any]
) -> tuple[Leaves, list[Path]] | None:
    """The leaves, and the paths of the objects below the top. None if no line is an object."""
    top = _Seen()
    with contextlib.closing(_lines(names)) as lines:
        for _ in range(_MOST_SAMPLES):
            top.add(_sample(lines))
            if _is_settled(top, columns):
                break
    if top.kind is None:
        return None
    for name in sorted(defaults):
        _add_default(top, name, plain(defaults[name]))
    found = [each for each in top.walk() if each[0]]
    leaves = {path: TensorSpec([None] * rank, seen.dtype()) for path, seen, rank in found if seen.kind is not dict}
    return leaves, [path for path, seen, _ in found if seen.kind is dict]
