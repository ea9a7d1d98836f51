"""Tables as chunks of rows, which are decoded a piece at a time."""

from __future__ import annotations

import abc
import bisect
import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

# About how much is decoded at once. It is large enough to hide the cost of running Python for each piece.
PIECE_BYTES = 4 << 20


class Piece(NamedTuple):
    """Rows that follow one another within a chunk, as Arrow arrays by name."""

    first: int
    end: int
    arrays: dict[str, Any]

    @classmethod
    def of(cls, first: int, batch: Any, names: list[str]) -> Piece:
        return cls(first, first + batch.num_rows, {name: batch.column(name) for name in names})

    def part(self, first: int, end: int) -> Piece:
        if (first, end) == (self.first, self.end):
            return self
        return Piece(
            first, end, {name: each.slice(first - self.first, end - first) for name, each in self.arrays.items()}
        )


def rows_in_piece(rows: int, size: int, most: int) -> int:
    """How many rows make a piece, if `rows` of them take `size` bytes."""
    return max(1, min(most, rows * PIECE_BYTES // max(size, 1)))


class Chunked(abc.ABC):
    """Any number of threads may read it. `names` are those of top-level columns that it has."""

    schema: Any
    rows: list[int]  # In each chunk.
    reads_single_rows = False  # Whether a scan of one row costs far less than one of its chunk.

    @abc.abstractmethod
    def scan(self, names: list[str], first: int, end: int) -> Iterator[Piece]:
        """Pieces that cover these rows, in order. They may reach beyond them, but not out of their chunks."""

    @abc.abstractmethod
    def decoded_bytes(self, names: list[str]) -> int:
        """About how much memory it takes to keep all pieces."""

    @functools.cached_property
    def starts(self) -> list[int]:
        """The first row of each chunk, and then the number of rows."""
        return list(itertools.accumulate(self.rows, initial=0))

    def chunk_of(self, row: int) -> int:
        return bisect.bisect_right(self.starts, row) - 1

    def chunks_of(self, first: int, end: int) -> Iterator[int]:
        chunks = range(self.chunk_of(first), self.chunk_of(end - 1) + 1)
        return (chunk for chunk in chunks if self.rows[chunk])

    def has_only_nulls(self, name: str) -> bool:
        pieces = self.scan([name], 0, self.starts[-1])
        return all(piece.arrays[name].null_count == piece.end - piece.first for piece in pieces)
