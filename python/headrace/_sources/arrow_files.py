"""Parquet and Arrow files as numbered chunks: row groups and record batches."""

from __future__ import annotations

import abc
import io
from collections.abc import Iterator
from typing import Any

from headrace import _core
from headrace._io import paths
from headrace._sources.arrow_columns import pyarrow


class _Remote(io.RawIOBase):
    """Unbuffered, since pyarrow asks for just the ranges that it needs."""

    def __init__(self, path: str) -> None:
        self._file = _core.open_for_reading(paths.encoded(path))
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._file.size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        left = max(self._file.size - self._offset, 0)
        data = self._file.read(self._offset, left if size < 0 else min(size, left))
        self._offset += len(data)
        return data


def _local(path: str) -> bytes | None:
    name = path.removeprefix("file://")
    return None if "://" in name else paths.encoded(name)


class ChunkedFile(abc.ABC):
    """Any number of threads may read it. It keeps no file open. `names` are those of top-level columns."""

    FORMAT: str
    schema: Any

    @abc.abstractmethod
    def __init__(self, path: str) -> None: ...

    @abc.abstractmethod
    def index(self, names: list[str]) -> tuple[list[int], int]:
        """The rows in each chunk, and about how much memory all take once read. Call it before `read`."""

    @abc.abstractmethod
    def read(self, chunk: int, names: list[str]) -> Any:
        """A table or a record batch that has at least these columns."""


class ParquetFile(ChunkedFile):
    FORMAT = "Parquet"

    def __init__(self, path: str) -> None:
        self._path, self._metadata = path, None
        with self._open() as file:
            self._metadata, self.schema = file.metadata, file.schema_arrow

    def _open(self) -> Any:
        return pyarrow("pyarrow.parquet").ParquetFile(
            pyarrow().OSFile(local) if (local := _local(self._path)) else _Remote(self._path),
            metadata=self._metadata,
            pre_buffer=False,
            page_checksum_verification=True,
        )

    def index(self, names: list[str]) -> tuple[list[int], int]:
        metadata: Any = self._metadata
        groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
        prefixes = tuple(f"{name}." for name in names)
        leaves = [i for i in range(metadata.num_columns) if f"{metadata.schema.column(i).path}.".startswith(prefixes)]
        columns = (group.column(leaf) for group in groups for leaf in leaves)
        # Repeated values are stored once even before compression.
        size = sum(max(column.total_uncompressed_size, 4 * column.num_values) for column in columns)
        return [group.num_rows for group in groups], size

    def read(self, chunk: int, names: list[str]) -> Any:
        with self._open() as file:
            return file.read_row_group(chunk, names, use_threads=False)


class IpcFile(ChunkedFile):
    """Either of Arrow's own formats: a file (Feather 2) or a stream. A local one is mapped into memory."""

    FORMAT = "Arrow"

    def __init__(self, path: str) -> None:
        self._path, self._mapped = path, None
        if local := _local(path):
            with pyarrow().memory_map(local) as mapping:
                self._mapped = mapping.read_buffer()
        self._is_stream = self._source().read(6) != b"ARROW1"
        self._offsets: list[int] = []  # Of a stream's batches.
        self.schema = self._reader(self._source(), []).schema

    def _source(self) -> Any:
        return _Remote(self._path) if self._mapped is None else pyarrow().BufferReader(self._mapped)

    def _reader(self, source: Any, names: list[str]) -> Any:
        ipc = pyarrow("pyarrow.ipc")
        fields = [self.schema.get_field_index(name) for name in names]
        options = ipc.IpcReadOptions(use_threads=False, included_fields=fields)
        return (ipc.open_stream if self._is_stream else ipc.open_file)(source, options=options)

    def _scan(self, names: list[str]) -> Iterator[Any]:
        reader = self._reader(source := self._source(), names)
        if not self._is_stream:
            yield from map(reader.get_batch, range(reader.num_record_batches))
            return
        self._offsets = [source.tell()]
        for batch in reader:
            self._offsets.append(source.tell())
            yield batch
        self._has_dictionaries = reader.stats.num_dictionary_batches > 0

    def index(self, names: list[str]) -> tuple[list[int], int]:
        rows, size = [], 0
        for batch in self._scan(names):
            rows.append(batch.num_rows)
            # What lies in the mapping is read-only, and takes no memory.
            buffers = (buffer for column in batch.columns for buffer in column.buffers() if buffer is not None)
            size += sum(buffer.size for buffer in buffers if buffer.is_mutable or self._mapped is None)
        return rows, size

    def read(self, chunk: int, names: list[str]) -> Any:
        reader = self._reader(source := self._source(), names)
        if not self._is_stream:
            return reader.get_batch(chunk)
        if self._has_dictionaries:
            # Any earlier message may have added to them.
            for _ in range(chunk):
                reader.read_next_batch()
        else:
            source.seek(self._offsets[chunk])
        return reader.read_next_batch()
