"""Tables that another library holds: pyarrow's own, what it can convert, and Hugging Face's datasets."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from headrace._sources.arrow_chunks import Chunked, Piece, rows_in_piece
from headrace._sources.arrow_types import pyarrow


class _Batches(Chunked):
    def __init__(self, table: Any) -> None:
        self._batches = table.to_batches()
        self.schema, self.rows = table.schema, [batch.num_rows for batch in self._batches]

    def scan(self, names: list[str], first: int, end: int) -> Iterator[Piece]:
        for chunk in self.chunks_of(first, end):
            self._batches[chunk].validate()
            yield Piece.of(self.starts[chunk], self._batches[chunk], names)

    def decoded_bytes(self, names: list[str]) -> int:
        return 0


class _Selection(Chunked):
    """A Hugging Face dataset after `shuffle`, `filter` or the like, which only note the rows of its table to take."""

    reads_single_rows = True
    _MOST_ROWS = 1024

    def __init__(self, dataset: Any) -> None:
        table = dataset.data.table
        self._dataset, self.schema = dataset.with_format("arrow"), table.schema
        self._size = table.get_total_buffer_size() * len(dataset) // max(len(table), 1)
        count = rows_in_piece(len(dataset), self._size, self._MOST_ROWS)
        self.rows = [min(count, len(dataset) - start) for start in range(0, len(dataset), count)]

    def scan(self, names: list[str], first: int, end: int) -> Iterator[Piece]:
        for chunk in self.chunks_of(first, end):
            start, stop = max(first, self.starts[chunk]), min(end, self.starts[chunk + 1])
            table = self._dataset[start:stop]
            yield Piece(start, stop, {name: pyarrow().concat_arrays(table[name].chunks) for name in names})

    def decoded_bytes(self, names: list[str]) -> int:
        return int(self._size)


def _is_hugging_face(value: Any, *classes: str) -> bool:
    return isinstance(value, tuple(getattr(sys.modules.get("datasets"), name, ()) for name in classes))


def as_table(value: Any) -> Any:
    """A pyarrow Table, or a Hugging Face Dataset with no format."""
    if _is_hugging_face(value, "DatasetDict", "IterableDatasetDict"):
        raise TypeError(f"This has the splits {list(value)}. Give one of them")
    if _is_hugging_face(value, "IterableDataset"):
        raise TypeError("An IterableDataset has no table. Give its files to ParquetDataset, or use from_generator")
    if not _is_hugging_face(value, "Dataset"):
        return pyarrow().table(value)
    shown = value.format
    if shown["type"] == "custom":
        raise TypeError("This dataset has a transform, which its table does not show. Use Dataset.from_indexable")
    plain = value.with_format(None)
    return plain if shown["output_all_columns"] or not shown["columns"] else select(plain, shown["columns"])


def schema_of(table: Any) -> Any:
    return table.data.table.schema if _is_hugging_face(table, "Dataset") else table.schema


def select(table: Any, names: list[str]) -> Any:
    if not _is_hugging_face(table, "Dataset"):
        return table.select(names)
    return table if set(names) == set(table.column_names) else table.select_columns(names)


def chunked(table: Any) -> Chunked:
    if not _is_hugging_face(table, "Dataset"):
        return _Batches(table)
    return _Batches(table.data.table) if table._indices is None else _Selection(table)
