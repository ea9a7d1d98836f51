"""Datasets of the rows of Parquet files, Arrow files and Arrow tables.

Pickles and checkpoints hold the names of _Files, _Table, their methods and the kinds of file, and the order of their
first arguments.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from headrace._data.base import make
from headrace._data.dataset import Dataset, VariantDataset
from headrace._data.readers import read_files, written_names
from headrace._framework import errors, structure
from headrace._io import paths
from headrace._sources import arrow_input, arrow_schema, arrow_tables, partitions, patterns, table_folders
from headrace._sources.arrow_columns import Columns, Origin
from headrace._sources.arrow_files import ChunkedFile, IpcFile, ParquetFile
from headrace._sources.arrow_reader import Reader, Shard, Shards
from headrace._sources.arrow_types import pyarrow
from headrace._sources.columns import listed

_REMOTE_FILES_AT_ONCE = 16


def _make(op_name: str, spec: Any, source: Any, in_format_1: Any, *inputs: Any, name: str | None) -> Dataset:
    from headrace._sources.arrow_identity import callbacks  # It is slow to import.

    natives = structure.native_specs(spec)
    types, shapes = [each.dtype for each in natives], [each.shape for each in natives]
    return make(
        op_name, spec, *inputs, *callbacks(source, in_format_1), output_types=types, output_shapes=shapes, name=name
    )


@contextlib.contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise errors.InvalidArgumentError(None, None, f"{path}: {error}") from None


class _Files:
    """The Python half of python/bindings/sources/arrow_dataset_ops.cc.

    Until it has a schema, that of the first file to be read is taken.
    """

    def __init__(
        self,
        kind: type[ChunkedFile],
        columns: list[str] | None,
        defaults: dict[str, Any],
        spec: Any = None,
        typing: tuple[Any, Origin, list[str] | None] | None = None,
    ) -> None:
        self._kind, self._columns, self._defaults, self.spec = kind, columns, defaults, spec
        self._typing: tuple[Any, ...] = ()
        self._shards: Shards | None = None
        self._files: dict[str, ChunkedFile] = {}  # The latest version that was seen of each,
        self._found: dict[str, tuple[ChunkedFile, Shard]] = {}  # and that was laid out.
        if typing is not None:
            self.set_schema(*typing)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._kind, self._columns, self._defaults, self.spec, *self._typing)

    def without_schema(self) -> _Files:
        return _Files(self._kind, self._columns, self._defaults, self.spec)

    def set_schema(self, schema: Any, origin: Origin, ragged: list[str] | None) -> Shards:
        columns = Columns(schema, origin, self._columns, self._defaults, ragged)
        self.spec, self._typing = columns.spec, ((columns.schema, origin, ragged),)
        self._shards = Shards(columns, takes_all=self._columns is None)
        return self._shards

    def open(self, path: str) -> ChunkedFile:
        version = arrow_input.version_of(path)
        if (file := self._files.get(path)) is None or file.version != version:
            file = self._files[path] = self._kind(path, version)
        return file

    def lay_out(self, path: str) -> list[Any]:
        file = self.open(path)
        if path not in self._found or self._found[path][0] is not file:
            with _blaming(path):
                shards = self._shards or self.set_schema(file.schema, Origin.ANY_FILE, None)
                self._found[path] = file, shards.find(file, path)
        return [hash(file.version), np.array(file.rows, np.int64)]

    def layout(self, names: Any) -> list[Any]:
        names = [os.fsdecode(name) for name in np.array(names, object).flat]
        if len(names) < 2 or not paths.is_remote(names[0]):
            return list(map(self.lay_out, names))
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_REMOTE_FILES_AT_ONCE, "headrace-footers") as pool:
            return list(pool.map(self.lay_out, names))

    def read(self, name: bytes, version: Any) -> Reader:
        file, shard = self._found[os.fsdecode(name)]
        if hash(file.version) != version:
            raise arrow_input.changed(file.path)
        return Reader(shard)


def _survey(files: _Files, names: list[str]) -> Iterator[ChunkedFile]:
    yield files.open(names[0])
    for name in names[1:]:
        # Such a file is reported when its turn comes, where `ignore_errors` can see it.
        with contextlib.suppress(errors.DataLossError, errors.NotFoundError):
            yield files.open(name)


def _partition_fields(
    written: list[str], names: list[str], columns: list[str] | None, defaults: dict[str, Any]
) -> list[Any]:
    pa = pyarrow()
    keys = [*partitions.keys_of_table(written, names, defaults), *defaults] if columns is None else columns
    types = {int: pa.int64(), bytes: pa.binary(), None: pa.null()}
    return [pa.field(key, types[kind]) for key, kind in partitions.types(names).items() if key in keys]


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
        *,
        ragged: Sequence[str] | None = None,
    ) -> None:
        pyarrow()
        columns, ragged, defaults = listed(columns, "columns"), listed(ragged, "ragged"), dict(defaults or {})
        if (written := written_names(filenames)) is not None:
            written = list(map(paths.decoded, written))
            filenames = patterns.expand(table_folders.resolve(written, self._KIND.SUFFIXES), self._KIND.SUFFIXES)
        if schema is not None:
            schema = pyarrow().schema(schema)
            files = _Files(self._KIND, schema.names if columns is None else columns, defaults)
            files.set_schema(schema, Origin.USER, ragged)
        else:
            files = _Files(self._KIND, columns, defaults)
            origin = Origin.FIRST_FILE if (names := patterns.known_names(filenames)) else Origin.ANY_FILE
            names = names or [os.fsdecode(patterns.first_name(filenames, "schema"))]
            in_folders = _partition_fields(written or names, names, columns, defaults)
            with _blaming(names[0]):
                files.set_schema(
                    arrow_schema.infer(_survey(files, names), in_folders, columns, defaults), origin, ragged
                )
            files.lay_out(names[0])

        def read(names: Any) -> Dataset:
            return _make("_ArrowFileDataset", files.spec, files, files.without_schema(), names, name=name)

        super().__init__(read_files(read, filenames, num_parallel_reads)._variant_tensor, files.spec)


class ParquetDataset(_FileDataset):
    """The rows of Parquet files, as dicts. Only `columns` are read; "a.b" is a field of the struct a.

    Lists become dimensions, structs dicts, and folders named "key=value" columns. The columns in `ragged` come as
    ragged tensors. A null or an absent column is an error, unless `defaults` has a value for it.

    All files are cast to the types of the first, or of `schema`, which is needed within a traced function. A value
    that this would change is an error, except that a float type in `schema` rounds fractions.

    Example:
        rows = tf.data.ParquetDataset("tables/*.parquet", ["tokens", "meta.score"], defaults={"meta.score": 0.0})
    """

    _KIND = ParquetFile


class ArrowDataset(_FileDataset):
    """The rows of Arrow (Feather 2) files and streams. The arguments are those of ParquetDataset.

    Example:
        def texts(folder):
            return tf.data.ArrowDataset(folder, ["text"])
    """

    _KIND = IpcFile


class _Table:
    """As _Files."""

    def __init__(self, table: Any, columns: Any, defaults: Any, ragged: Any = None) -> None:
        self._choice = (columns, defaults) if ragged is None else (columns, defaults, ragged)
        self.columns = Columns(arrow_tables.schema_of(table), Origin.FIRST_FILE, columns, defaults, ragged)
        self._table = arrow_tables.select(table, list(self.columns.types))
        self._shard = Shards(self.columns, takes_all=False).find(arrow_tables.chunked(self._table))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._table, *self._choice)

    def layout(self, _: bytes) -> list[Any]:
        return [[0, np.array(self._shard.data.rows, np.int64)]]

    def read(self, _: bytes, version: Any) -> Reader:
        return Reader(self._shard)


def from_arrow(
    table: Any, columns: Any = None, defaults: Any = None, name: str | None = None, *, ragged: Any = None
) -> Dataset:
    """The rows of anything that `pyarrow.table` takes. The other arguments are those of ParquetDataset.

    Example:
        rows = tf.data.Dataset.from_arrow({"id": [1, 2], "text": ["a", "b"]}, columns=["id"])
        assert next(rows.as_numpy_iterator()) == {"id": 1}
    """
    source = _Table(arrow_tables.as_table(table), columns, defaults, ragged)
    return _make("_ArrowTableDataset", source.columns.spec, source, source, name=name)
