"""Reads the rows of one shard of a dataset, for python/bindings/sources/arrow_dataset_ops.cc."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from headrace._framework import errors
from headrace._sources import arrow_schema, partitions
from headrace._sources.arrow_chunks import Chunked, Piece
from headrace._sources.arrow_columns import Columns, Origin, unexpected_column
from headrace._sources.arrow_types import is_bytes, pyarrow


class Shards:
    """Finds a dataset's columns in each of its shards. Thread-safe.

    With `takes_all`, a column that the dataset lacks is an error, since nobody chose to leave it out.
    """

    def __init__(self, columns: Columns, takes_all: bool) -> None:
        self.columns, self._takes_all = columns, takes_all
        # The last schema whose types all fit, and the names to read from it. Most shards have the same.
        self._fitting: tuple[Any, list[str]] | None = None

    def find(self, data: Chunked, path: str = "") -> Shard:
        """Raises TypeError or ValueError if the shard does not fit."""
        if not any(data.rows):  # Its types may be made up.
            return Shard(data, self.columns, [])
        names = self._stored_names(data)
        shard = Shard(data, self.columns, names)
        if len(names) < len(self.columns.types):
            in_folders = partitions.values(path)
            for name in (name for name in self.columns.types if name not in names):
                if name in data.schema.names:
                    continue  # It has only nulls.
                if name in in_folders:
                    shard.constants[name] = self._parse(name, in_folders[name])
                elif (index := arrow_schema.noted_index(data, name)) is not None:
                    shard.indexes[name] = index
                else:
                    self.columns.check(name, None)
        return shard

    def _stored_names(self, data: Chunked) -> list[str]:
        if (fitting := self._fitting) is not None and fitting[0].equals(data.schema):
            return fitting[1]
        names, all_fit = [], True
        for field in data.schema:
            if field.name in names:
                raise ValueError(f"There are several columns named {field.name!r}")
            if field.name in self.columns.types:
                try:
                    self.columns.check(field.name, field.type)
                    names.append(field.name)
                except TypeError:
                    if not arrow_schema.is_blank(data, field.name):
                        raise
                    all_fit = False
            elif self._takes_all and field.name not in arrow_schema.index_columns(data.schema):
                if not arrow_schema.is_blank(data, field.name):
                    raise unexpected_column((field.name,))
                all_fit = False
        if all_fit:
            self._fitting = data.schema, names
        return names

    def _parse(self, name: str, text: bytes | None) -> Any:
        pa, kind = pyarrow(), self.columns.types[name]
        if text is None or is_bytes(kind):
            return pa.scalar(text, kind)
        is_requested = self.columns.origin is Origin.USER
        try:
            if is_requested or not pa.types.is_integer(kind) or partitions.is_integer(text):
                return pa.array([text.decode()]).cast(kind)[0]
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError):
            pass
        advice = "" if is_requested else ". Give a `schema` with a type that holds all its values"
        raise ValueError(f"The folder has {text!r} for the column {name!r}, which is {kind} in the dataset{advice}")


class Shard:
    def __init__(self, data: Chunked, columns: Columns, names: list[str]) -> None:
        self.data, self._columns, self.names = data, columns, names
        # The columns that it has but does not store.
        self.constants: dict[str, Any] = {}
        self.indexes: dict[str, range] = {}

    @functools.cached_property
    def decoded_bytes(self) -> int:
        return self.data.decoded_bytes(self.names)

    def rows(self, piece: Piece) -> Any:
        pa, size, arrays = pyarrow(), piece.end - piece.first, dict(piece.arrays)
        for name, value in self.constants.items():
            arrays[name] = pa.repeat(value, size)
        for name, index in self.indexes.items():
            arrays[name] = pa.array(index.start + index.step * np.arange(piece.first, piece.end))
        return self._columns.rows(size, arrays)


class Reader:
    """It has one caller at a time, who asks for ever later rows."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._pieces: Iterator[Piece] | None = None
        self._piece = Piece(0, 0, {})
        self._stride = sys.maxsize  # How many rows to cast at once, which is few near those that do not fit.

    def random_access(self) -> tuple[float, bool]:
        """The memory that it takes to keep all rows, and whether they can do without."""
        return float(self._shard.decoded_bytes), self._shard.data.reads_single_rows

    def piece(self, row: int, end: int) -> tuple[int, Any]:
        """A count of rows from `row` on, within its chunk and before `end`, and their capsules or their error.

        Raises what ails the rest of the chunk.
        """
        piece = self._decoded(row, end)
        count = min(piece.end - row, end - row, self._stride)
        while True:
            try:
                rows = self._shard.rows(piece.part(row, row + count))
                break
            except (TypeError, ValueError) as error:
                if count == 1:
                    return 1, errors.InvalidArgumentError(None, None, str(error))
                self._stride = count = count // 2
        self._stride = min(2 * self._stride, sys.maxsize)
        if end - row == 1:  # A copy, so that a row in a buffer does not keep all that was read with it.
            rows = pyarrow().concat_arrays([rows])
        return count, rows.__arrow_c_array__()

    def _decoded(self, row: int, end: int) -> Piece:
        data = self._shard.data
        if self._pieces is None or data.chunk_of(row) > data.chunk_of(self._piece.end):
            self._pieces = data.scan(self._shard.names, row, end)
        try:
            while row >= self._piece.end:
                self._piece = next(self._pieces)
        except BaseException:
            self._pieces = None
            raise
        return self._piece
