"""Finds the schema of a dataset of files, where the user has given none."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from headrace._framework import errors
from headrace._sources import arrow_types
from headrace._sources.arrow_chunks import Chunked
from headrace._sources.arrow_types import is_list, is_struct, list_of, list_size, pyarrow
from headrace._sources.columns import Path, dotted

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def _pandas_indexes(schema: Any) -> list[Any]:
    try:
        return list(schema.pandas_metadata["index_columns"])
    except (TypeError, LookupError, ValueError):
        return []


def index_columns(schema: Any) -> set[str]:
    """Those that hold pandas' index. It stores one that counts evenly as a note, so only some shards may have them."""
    noted = _pandas_indexes(schema)
    return {name for name in schema.names if name in noted or _UNNAMED_INDEX.fullmatch(name)}


def noted_index(file: Chunked, name: str) -> range | None:
    """The values of an index that is stored as a note."""
    for index in _pandas_indexes(file.schema):
        match index:
            case {"kind": "range", "name": own, "start": int(start), "stop": int(stop), "step": int(step)} if step:
                values = range(start, stop, step)
                # A tool that splits a frame may copy the note into each part.
                if name == (own or "__index_level_0__") and len(values) == file.starts[-1]:
                    return values
    return None


def _is_within(name: str, outer: str) -> bool:
    return f"{name}.".startswith(f"{outer}.")


class _Draft:
    """A schema in which some things may still be open."""

    def __init__(self, first: Chunked, columns: Sequence[str] | None, defaults: Collection[str]) -> None:
        self._columns, self._defaults = columns, defaults
        self._declared = list(first.schema)
        self.fields = self._typed_fields(first)
        self._indexes = index_columns(first.schema) - set(defaults) if columns is None else set()

    def _is_wanted(self, name: str) -> bool:
        return self._columns is None or any(_is_within(name, each) or _is_within(each, name) for each in self._columns)

    def _typed_fields(self, file: Chunked) -> list[Any]:
        """Writers make up a type for a column of nulls, such as pandas' float64 for missing strings."""
        return [
            field.with_type(pyarrow().null()) if field.name in self._defaults and is_blank(file, field.name) else field
            for field in file.schema
        ]

    def is_open(self) -> bool:
        types = {dotted(path): kind for path, kind in arrow_types.walk(self.fields)}
        untyped = (name for name, kind in types.items() if pyarrow().types.is_null(kind))
        return bool(self._indexes) or any(map(self._is_wanted, untyped)) or not types.keys() >= set(self._defaults)

    def add(self, file: Chunked) -> None:
        lacking = self._indexes - set(file.schema.names)
        self._indexes -= lacking
        self.fields = self._merge(
            [field for field in self.fields if field.name not in lacking], self._typed_fields(file)
        )
        self._declared = self._merge(self._declared, file.schema)

    def finish(self) -> list[Any]:
        """A column that is null in all files keeps the type that they gave it."""
        kept = {field.name for field in self.fields}
        return self._merge(self.fields, [field for field in self._declared if field.name in kept])

    def _merge(self, fields: Iterable[Any], others: Iterable[Any], prefix: Path = ()) -> list[Any]:
        other = {field.name: field for field in others}
        merged = []
        for field in fields:
            later = other.pop(field.name, None)
            path = (*prefix, field.name)
            merged.append(field if later is None else field.with_type(self._fill(field.type, later.type, path)))
        for name, field in other.items():
            if any(_is_within(each, dotted((*prefix, name))) for each in self._defaults):
                merged.append(field)
        return merged

    def _fill(self, kind: Any, later: Any, path: Path) -> Any:
        pa, own, other = pyarrow(), arrow_types.unwrapped_type(kind), arrow_types.unwrapped_type(later)
        if pa.types.is_null(own):
            return later
        if is_list(own) and is_list(other):
            return list_of(self._fill(own.value_type, other.value_type, path), list_size(own))
        if is_struct(own) and is_struct(other):
            return pa.struct(self._merge(own, other, path))
        return kind


def is_blank(file: Chunked, name: str) -> bool:
    """Whether a column is known to have no value. If it is damaged, reading it will say so."""
    try:
        return file.schema.names.count(name) == 1 and file.has_only_nulls(name)
    except errors.DataLossError:
        return False


def infer(
    files: Iterator[Chunked], in_folders: Sequence[Any], columns: Sequence[str] | None, defaults: Collection[str]
) -> Any:
    """The schema of the first file that has rows, and the fields `in_folders` that it lacks.

    Later files are opened only for what the first leaves open: the type of a column of nulls, a column that it lacks
    and that has a default, and whether all have pandas' index.
    """
    first = next(files)
    files = (file for file in files if any(file.rows))
    draft = _Draft(first := first if any(first.rows) else next(files, first), columns, defaults)
    draft.fields += [field for field in in_folders if field.name not in first.schema.names]
    while draft.is_open() and (file := next(files, None)) is not None:
        draft.add(file)
    return pyarrow().schema(draft.finish())
