"""Infers the names and types of the columns in CSV files from their first rows."""

from __future__ import annotations

import codecs
import contextlib
import dataclasses
import io
import itertools
import zlib
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from headrace import errors
from headrace._framework import context, dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._io import files
from headrace._ops.strings.text import to_number

_SEPARATORS = ",;\t|"


def _default_for(values: list[str]) -> Tensor:
    """Zero of the narrowest dtype that can hold every value, or else an empty string."""
    for dtype in (dtypes.int32, dtypes.int64, dtypes.float32) if values else ():
        try:
            with context.recording(None):
                to_number([value.encode(errors="surrogateescape") for value in values], dtype)
        except errors.InvalidArgumentError:
            continue
        return convert_to_tensor([0], dtype)
    return convert_to_tensor([""])


@dataclasses.dataclass(frozen=True)
class Sample:
    """Looks at the start of files. Its errors are ValueErrors that name the file and the cause."""

    paths: Sequence[str]
    delimiter: str
    use_quotes: bool
    has_header: bool
    compression: str | None
    encoding: str

    def _open(self, file: io.BufferedReader) -> Any:
        import gzip

        if self.compression == "GZIP":
            return gzip.GzipFile(fileobj=file)
        if self.compression:
            raise ValueError(f"With compression_type={self.compression!r}, give column_names and column_defaults")
        return file

    def _rows(self, path: str) -> Generator[tuple[int, list[str]], None, None]:
        """The number of the line on which each row ends, and its fields. Blank lines are left out."""
        import csv
        import gzip

        with files.open_for_reading(path) as file:
            stream = self._open(file)
            try:
                head = stream.peek(4)[:4]
                if head.startswith(b"\x1f\x8b"):
                    raise ValueError(f"{path} looks compressed: pass compression_type='GZIP'")
                if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head:
                    raise ValueError(f"{path} is in UTF-16 or UTF-32; convert it to UTF-8")
                if head.startswith(codecs.BOM_UTF8):
                    stream.read(len(codecs.BOM_UTF8))
                # Only the names need to be text. Any bytes will do for a value.
                text = io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="")
                quoting: Any = csv.QUOTE_MINIMAL if self.use_quotes else csv.QUOTE_NONE
                reader = csv.reader(text, delimiter=self.delimiter, quoting=quoting)
                yield from ((reader.line_num, row) for row in reader if len(row) > 1 or "".join(row).strip(" "))
            except (csv.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise ValueError(f"Cannot infer the columns of {path}: {error}") from None

    def _header(self, path: str) -> list[str]:
        with contextlib.closing(self._rows(path)) as rows:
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
        return names

    def _records(self, width: int) -> Iterator[list[str]]:
        for path in self.paths:
            for line, row in itertools.islice(self._rows(path), int(self.has_header), None):
                if len(row) != width:
                    if len(row) == 1:
                        self._check_separator(path, [row])
                    hint = "; remove any title or notes above the header" if width == 1 else ""
                    raise ValueError(f"Line {line} of {path} has {len(row)} fields, not {width}{hint}")
                yield row

    def column_defaults(self, width: int, columns: Sequence[int], na_value: str, num_rows: int | None) -> list[Tensor]:
        """A default for each of `columns`, in records of `width` fields."""
        rows = list(itertools.islice(self._records(width), num_rows))
        return [_default_for([row[i] for row in rows if row[i] not in ("", na_value)]) for i in columns]
