"""Parquet and Arrow files, whose chunks are row groups and record batches."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from headrace._framework import errors
from headrace._io import paths
from headrace._sources import arrow_input, arrow_ipc
from headrace._sources.arrow_chunks import PIECE_BYTES, Chunked, Piece, rows_in_piece
from headrace._sources.arrow_types import pyarrow


class ChunkedFile(Chunked):
    """One version of a file. It is open only during a scan, which raises AbortedError if it finds another."""

    FORMAT: ClassVar[str]
    SUFFIXES: ClassVar[tuple[str, ...]]

    def __init__(self, path: str, version: arrow_input.Version) -> None:
        self.path, self.version = path, version
        # If this finds a later version, so will each scan.
        with self._open(verify=False) as source:
            self._read_metadata(source)

    @abc.abstractmethod
    def _read_metadata(self, source: arrow_input.Input) -> None:
        """Sets `schema` and `rows`."""

    @abc.abstractmethod
    def _pieces(self, source: arrow_input.Input, names: list[str], first: int, end: int) -> Iterator[Piece]: ...

    def _validate(self, array: Any) -> None:
        """The C interface has no lengths of buffers, so they are checked here. Casts trust them too."""
        array.validate()

    @contextlib.contextmanager
    def _open(self, verify: bool = True) -> Iterator[arrow_input.Input]:
        source: arrow_input.Input
        if paths.is_remote(self.path):
            source = arrow_input.RemoteInput(self.path, self.version, verify)
        else:
            source = arrow_input.LocalInput(self.path, self.version)
        with contextlib.closing(source):
            try:
                yield source
            except MemoryError:
                raise
            except (pyarrow().ArrowException, OSError, ValueError) as error:
                source.check()
                raise errors.DataLossError(
                    None, None, f"{self.path} cannot be read as {self.FORMAT}: {error}"
                ) from None
            source.check()

    def scan(self, names: list[str], first: int, end: int) -> Iterator[Piece]:
        with self._open() as source:
            for piece in self._pieces(source, names, first, end):
                source.check()
                for array in piece.arrays.values():
                    self._validate(array)
                yield piece


class ParquetFile(ChunkedFile):
    FORMAT = "Parquet"
    SUFFIXES = (".parquet", ".parq", ".pq")

    # The metadata does not tell how large repeated values become, so a group's first piece is a small sample.
    _FIRST_ROWS, _MOST_ROWS = 2048, 65536
    # Buffers for the compressed pages: of each local column, and of all remote ones together.
    _LOCAL_BUFFER, _REMOTE_BUFFERS = 64 << 10, 32 << 20

    def _read_metadata(self, source: arrow_input.Input) -> None:
        reader = pyarrow("pyarrow.parquet").ParquetReader()  # ParquetFile takes a third longer to open.
        reader.open(source.stream)
        metadata, self.schema = reader.metadata, reader.schema_arrow
        self.rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        # Footers are large once parsed. One is kept only if it would cost a request, or be parsed for each group.
        self._metadata = metadata if len(self.rows) > 1 or isinstance(source, arrow_input.RemoteInput) else None

    def _reader(self, source: arrow_input.Input, **options: Any) -> Any:
        return pyarrow("pyarrow.parquet").ParquetFile(
            source.stream, metadata=self._metadata, pre_buffer=False, page_checksum_verification=True, **options
        )

    def decoded_bytes(self, names: list[str]) -> int:
        with self._open(verify=False) as source:
            leaves = _leaves(file := self._reader(source), names)
            return sum(_group_bytes(file.metadata.row_group(group), leaves) for group in range(len(self.rows)))

    def _pieces(self, source: arrow_input.Input, names: list[str], first: int, end: int) -> Iterator[Piece]:
        buffer = self._LOCAL_BUFFER
        if isinstance(source, arrow_input.RemoteInput):
            buffer = min(max(self._REMOTE_BUFFERS // max(len(names), 1), PIECE_BYTES // 4), 2 * PIECE_BYTES)
        files = [(main := self._reader(source, buffer_size=buffer), names)]
        leaves, metadata = _leaves(main, names), main.metadata
        int96 = {name for leaf, name in leaves.items() if metadata.schema.column(leaf).physical_type == "INT96"}
        if int96:
            files.append((self._reader(source, buffer_size=buffer, coerce_int96_timestamp_unit="us"), list(int96)))
        for group in self.chunks_of(first, end):
            row, stop = self.starts[group : group + 2]
            most = rows_in_piece(self.rows[group], _group_bytes(metadata.row_group(group), leaves), self._MOST_ROWS)
            count = min(most, self._FIRST_ROWS)
            scans = [file.iter_batches(count, [group], columns, use_threads=False) for file, columns in files]
            for batch, *coarse in zip(*scans):
                piece = Piece.of(row, batch, names)
                for name in int96:
                    piece.arrays[name] = _true_times(piece.arrays[name], coarse[0].column(name), name)
                if (row := piece.end) > stop:
                    break
                if row < stop:
                    for file, _ in files:
                        file.reader.set_batch_size(rows_in_piece(batch.num_rows, _decoded_size(piece), most))
                yield piece
            if row != stop:
                raise OSError(f"row group {group} does not have the {self.rows[group]} rows that it claims")


def _leaves(file: Any, names: list[str]) -> dict[int, str]:
    """Parquet's own columns within these, by their numbers."""
    wanted = set(names)
    return {leaf: path[0] for leaf, path in enumerate(file.reader.column_paths) if path[0] in wanted}


def _group_bytes(group: Any, leaves: Iterable[int]) -> int:
    # Repeated values are stored once even before compression.
    return sum(max(column.total_uncompressed_size, 4 * column.num_values) for column in map(group.column, leaves))


def _true_times(nanos: Any, micros: Any, name: str) -> Any:
    """Spark's INT96 timestamps, read in both units. Nanoseconds wrap around outside the years 1677 to 2262."""
    with contextlib.suppress(pyarrow().ArrowInvalid):
        micros.cast(nanos.type)
        return nanos
    if micros.cast(nanos.type, safe=False).equals(nanos):
        return micros
    raise OSError(f"the column {name!r} has both nanoseconds and years that 64 bits of them do not reach")


def _decoded_size(piece: Piece) -> int:
    def size(array: Any) -> int:
        if not isinstance(array, pyarrow().DictionaryArray):
            return int(array.get_total_buffer_size())
        return len(array) * (8 + size(array.dictionary) // max(len(array.dictionary), 1))

    return sum(map(size, piece.arrays.values()))


class IpcFile(ChunkedFile):
    """Either of Arrow's own formats: a file (Feather 2) or a stream.

    Any rows of a local, uncompressed one can be read by themselves, so a large batch of it makes several chunks.
    """

    FORMAT = "Arrow"
    SUFFIXES = (".arrow", ".arrows", ".feather", ".ipc")

    _SMALL_BATCH = 64 << 10  # To read all of one takes less time than to pick from it.

    def _read_metadata(self, source: arrow_input.Input) -> None:
        is_stream = arrow_ipc.is_stream(source)
        self.schema = arrow_ipc.open_reader(arrow_input.Stream(source), is_stream, []).schema
        self._index = arrow_ipc.Index(source, is_stream)
        is_compressed = any(batch.is_compressed for batch in self._index.batches)
        self.reads_single_rows = isinstance(source, arrow_input.LocalInput) and not is_compressed
        self._places: list[tuple[int, int]] = []  # Of each chunk: its batch, and its first row there.
        self.rows = []
        for number, batch in enumerate(self._index.batches):
            count = max(batch.rows, 1)
            if self.reads_single_rows:
                count = rows_in_piece(batch.rows, batch.size, count)
            for row in range(0, batch.rows, count):
                self._places.append((number, row))
                self.rows.append(min(count, batch.rows - row))

    def _validate(self, array: Any) -> None:
        super()._validate(array)
        arrow_ipc.check_offsets(array)

    def _reader(self, source: arrow_input.Input, names: list[str]) -> arrow_ipc.BatchReader:
        fields = [] if self.reads_single_rows else list(map(self.schema.get_field_index, names))
        return arrow_ipc.BatchReader(source, self._index, fields)

    def decoded_bytes(self, names: list[str]) -> int:
        if not self.reads_single_rows:
            return sum(map(_decoded_size, self.scan(names, 0, self.starts[-1])))
        if len(names) == len(self.schema):
            return sum(batch.size for batch in self._index.batches)
        with self._open() as source:
            reader = self._reader(source, names)
            batches = (reader.hollow(number)[0] for number in range(len(self._index.batches)))
            return sum(_decoded_size(Piece.of(0, batch, names)) for batch in batches)

    def _pieces(self, source: arrow_input.Input, names: list[str], first: int, end: int) -> Iterator[Piece]:
        reader = self._reader(source, names)
        whole_up_to = PIECE_BYTES if len(names) == len(self.schema) and end - first > 1 else self._SMALL_BATCH
        for chunk in self.chunks_of(first, end):
            (number, row), (start, stop) = self._places[chunk], self.starts[chunk : chunk + 2]
            if not self.reads_single_rows or self._index.batches[number].size <= whole_up_to:
                yield Piece.of(start, reader.whole(number), names)
            else:
                origin, start, stop = start - row, max(start, first), min(stop, end)
                yield Piece(start, stop, reader.part(number, names, start - origin, stop - origin))
