"""Datasets of the rows of Parquet files, Arrow files and Arrow tables."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from headrace import errors
from headrace._data.base import make
from headrace._data.dataset import Dataset, VariantDataset
from headrace._data.readers import read_files
from headrace._framework import structure
from headrace._io import paths
from headrace._ops.control.callbacks import make_callback
from headrace._sources import patterns
from headrace._sources.arrow_columns import Columns, pyarrow
from headrace._sources.arrow_files import ChunkedFile, IpcFile, ParquetFile


def _export(columns: Columns, chunk: Any) -> Any:
    # The C interface has no lengths of buffers, so they are checked here. Casts trust them too.
    chunk.validate()
    return columns.rows(chunk).__arrow_c_array__()


def _make(op_name: str, spec: Any, source: Any, *inputs: Any, name: str | None) -> Dataset:
    callbacks = [make_callback(method, True, method) for method in (source.layout, source.read)]
    natives = structure.native_specs(spec)
    types, shapes = [each.dtype for each in natives], [each.shape for each in natives]
    return make(op_name, spec, *inputs, *callbacks, output_types=types, output_shapes=shapes, name=name)


@dataclasses.dataclass
class _Opened:
    version: paths.FileStatistics
    file: ChunkedFile
    columns: Columns
    rows: list[int]
    size: int


class _Files:
    """The Python half of python/bindings/sources/arrow_dataset_ops.cc."""

    def __init__(self, kind: type[ChunkedFile], columns: Any, defaults: Any, spec: Any = None) -> None:
        self._kind, self._columns, self._defaults, self.spec = kind, columns, defaults, spec
        self._opened: dict[bytes, _Opened] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._kind, self._columns, self._defaults, self.spec)

    @contextlib.contextmanager
    def _blaming(self, path: bytes) -> Iterator[None]:
        name = os.fsdecode(path)
        try:
            yield
        except MemoryError:
            raise
        except (pyarrow().ArrowException, OSError, UnicodeDecodeError) as error:
            if isinstance(error, PermissionError):
                raise errors.PermissionDeniedError(None, None, f"{name}: {error}") from None
            raise errors.DataLossError(None, None, f"{name} cannot be read as {self._kind.FORMAT}: {error}") from None
        except (ValueError, TypeError) as error:
            raise errors.InvalidArgumentError(None, None, f"{name}: {error}") from None

    def open(self, path: bytes) -> _Opened:
        version = paths.stat(path)
        if version.is_directory:
            message = (
                f"{os.fsdecode(path)} is a directory. Name its files with a pattern, such as {os.fsdecode(path)}/*"
            )
            raise errors.InvalidArgumentError(None, None, message)
        if (known := self._opened.get(path)) is not None and known.version == version:
            return known
        with self._blaming(path):
            file = self._kind(os.fsdecode(path))
            columns = Columns(file.schema, self._columns, self._defaults)
            if self.spec is not None and columns.spec != self.spec:
                key = next(key for key in {**columns.spec, **self.spec} if columns.spec.get(key) != self.spec.get(key))
                found, wanted = (spec.get(key, "absent") for spec in (columns.spec, self.spec))
                raise ValueError(f"The column {key!r} is {found}, but in the dataset it is {wanted}")
            self._opened[path] = opened = _Opened(version, file, columns, *file.index(columns.top_names))
        return opened

    def layout(self, path: bytes) -> list[Any]:
        opened = self.open(path)
        return [np.array(opened.rows, np.int64), float(opened.size)]

    def read(self, path: bytes, chunk: Any) -> Any:
        opened = self._opened[path]
        with self._blaming(path):
            return _export(opened.columns, opened.file.read(int(chunk), opened.columns.top_names))


class _FileDataset(VariantDataset):
    _KIND: ClassVar[type[ChunkedFile]]

    def __init__(
        self,
        filenames: Any,
        columns: Sequence[str] | None = None,
        defaults: Mapping[str, Any] | None = None,
        schema: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        pyarrow()
        if isinstance(columns, str):
            raise TypeError(f"columns must be a list of names, not {columns!r}")
        filenames = patterns.expand(filenames)
        columns = list(columns) if columns is not None else None if schema is None else schema.names
        files = _Files(self._KIND, columns, dict(defaults or {}))
        if schema is None:
            files.spec = files.open(patterns.first_name(filenames, "schema")).columns.spec
        else:
            files.spec = Columns(schema, columns, defaults).spec

        def read(names: Any) -> Dataset:
            return _make("_ArrowFileDataset", files.spec, files, names, name=name)

        super().__init__(read_files(read, filenames, num_parallel_reads)._variant_tensor, files.spec)


class ParquetDataset(_FileDataset):
    """The rows of Parquet files, as dicts. Only `columns` are read; "a.b" is a field of the struct a.

    Lists become dimensions, and structs dicts. A null is an error, unless `defaults` has a value for its column.
    The types are those of the first file, or of `schema`, which is needed within a traced function.
    """

    _KIND = ParquetFile


class ArrowDataset(_FileDataset):
    """The rows of Arrow (Feather 2) files and streams. The arguments are those of ParquetDataset."""

    _KIND = IpcFile


class _Table:
    """As _Files."""

    def __init__(self, table: Any, columns: Any, defaults: Any) -> None:
        self._choice = columns, defaults
        self.columns = Columns(table.schema, columns, defaults)
        self._table = table.select(self.columns.top_names)
        self._batches = self._table.to_batches()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._table, *self._choice)

    def layout(self, _: bytes) -> list[Any]:
        return [np.array([batch.num_rows for batch in self._batches], np.int64), 0.0]

    def read(self, _: bytes, chunk: Any) -> Any:
        return _export(self.columns, self._batches[chunk])


def from_arrow(table: Any, columns: Any, defaults: Any, name: str | None) -> Dataset:
    source = _Table(pyarrow().table(table), columns, defaults)
    return _make("_ArrowTableDataset", source.columns.spec, source, name=name)
