"""Reads the header and the first rows of CSV files, for the names and types of their columns."""

from __future__ import annotations

import codecs
import contextlib
import dataclasses
import io
import itertools
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from headrace import _core
from headrace._data import csv_types
from headrace._framework import context, errors
from headrace._framework.tensor import Tensor
from headrace._io import files

_SEPARATORS = ",;\t|"
_MAX_FIELD_CHARACTERS = 256 << 20


@contextlib.contextmanager
def _long_fields() -> Iterator[None]:
    """Python's reader has one limit for the whole process, and the engine's is far higher."""
    import csv

    before = csv.field_size_limit(_MAX_FIELD_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)


@dataclasses.dataclass(frozen=True)
class Sample:
    """Looks at the start of files. Its errors are ValueErrors that name the file and the cause."""

    paths: Sequence[str]
    delimiter: str
    use_quotes: bool
    has_header: bool
    compression: str | None
    encoding: str

    def _rows(self, path: str) -> Generator[tuple[int, list[str]], None, None]:
        """The number of the line on which each row ends, and its fields. Blank lines are left out."""
        import csv

        with files.open_decompressed(path, self.compression or "") as stream:
            try:
                if hint := _core.compression_hint(stream.peek()):
                    raise ValueError(f"{path} is not a text file{hint.decode()}")
                head = stream.peek(4)[:4]
                if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head:
                    raise ValueError(f"{path} is in UTF-16 or UTF-32; convert it to UTF-8")
                if head.startswith(codecs.BOM_UTF8):
                    stream.read(len(codecs.BOM_UTF8))
                # Only the names need to be text. Any bytes will do for a value.
                text = io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="")
                quoting: Any = csv.QUOTE_MINIMAL if self.use_quotes else csv.QUOTE_NONE
                reader = csv.reader(text, delimiter=self.delimiter, quoting=quoting)
                yield from ((reader.line_num, row) for row in reader if len(row) > 1 or "".join(row).strip(" "))
            except (csv.Error, errors.DataLossError) as error:
                raise ValueError(f"Cannot infer the columns of {path}: {error}") from None

    def _header(self, path: str) -> list[str]:
        with _long_fields(), contextlib.closing(self._rows(path)) as rows:
            head = [row for _, row in itertools.islice(rows, 2)]
        if not head:
            raise ValueError(f"{path} is empty, so it has no header")
        names, second = head[0], head[-1]
        if names[0] and not any(names[1:]) and len(second) > 1:
            self._check_separator(path, head)
            raise ValueError(f"The first line of {path}, {names[0]!r}, looks like a title above the header; remove it")
        if len(names) == 1:
            self._check_separator(path, head)
        for name in names:
            try:
                name.encode()
            except UnicodeEncodeError:
                raise ValueError(f"The header of {path} is not in {self.encoding}; pass its encoding=") from None
        return names

    def _check_separator(self, path: str, rows: list[list[str]]) -> None:
        """Fails if the rows all have the same number of some other separator."""
        for separator in _SEPARATORS.replace(self.delimiter, ""):
            counts = {sum(field.count(separator) for field in row) for row in rows}
            if len(counts) == 1 and counts != {0}:
                raise ValueError(
                    f"The separator in {path} seems to be {separator!r}, but field_delim is {self.delimiter!r}"
                )

    def column_names(self) -> list[str]:
        if not self.has_header:
            raise ValueError("Files without a header need column_names")
        names = self._header(self.paths[0])
        for path in self.paths[1:]:
            if (others := self._header(path)) != names:
                raise ValueError(f"{path} has the columns {others}, but {self.paths[0]} has {names}")
        if len(names) > 1 and all(name.startswith(" ") for name in names[1:]):
            context.warn(f"In {self.paths[0]} a space follows each separator. It is a part of the names and strings")
        if len(names) > 1 and not names[-1]:
            context.warn(f"The header of {self.paths[0]} ends in a separator, which makes one more column, named ''")
        return names

    def _records(self, width: int) -> Iterator[csv_types.Row]:
        for path in self.paths:
            rows = itertools.islice(self._rows(path), int(self.has_header), None)
            filled = ((line, row) for line, row in rows if "".join(row).strip(" "))
            for number, (line, row) in enumerate(filled):
                if len(row) != width:
                    if len(row) == 1:
                        self._check_separator(path, [row])
                    hint = "; remove any title or notes above the header" if width == 1 else ""
                    raise ValueError(f"Line {line} of {path} has {len(row)} fields, not {width}{hint}")
                yield csv_types.Row(path, line, row, number)

    def column_defaults(
        self, names: Sequence[str], columns: Sequence[int], na_value: str, num_rows: int | None
    ) -> list[Tensor]:
        """A default for each of `columns`, in records with a field for each name."""
        with _long_fields():
            rows = list(itertools.islice(self._records(len(names)), num_rows))
        return csv_types.defaults(rows, {column: names[column] for column in columns}, na_value)
