"""The types of a CSV file's columns, and the cells that would turn a column of numbers into one of strings."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace._framework import context, dtypes, errors
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.strings.text import to_number

_NUMBER = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)\s*", re.IGNORECASE | re.ASCII)
_SIGN = r"[-+\u2212]?"
_CURRENCY = r"(?:[A-Z]{0,2}[$\u00a2-\u00a5\u20a0-\u20c0]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\b)"
_GROUPED = r"[1-9]\d{0,2}(?:[,.'\u2019 \u00a0\u202f]\d{2,3})*[,.'\u2019 \u00a0\u202f]\d{3}"
_AMOUNT = rf"(?:{_GROUPED}|\d+)(?:[.,]\d+)?"
# As a spreadsheet shows a number: with a currency or a percent sign, groups, a decimal comma, or a debit's marks.
_FORMATTED = re.compile(rf"\s*\(?{_SIGN}\s*(?:{_CURRENCY}\s*)?\(?{_SIGN}{_AMOUNT}\s*(?:{_CURRENCY}|%)?-?\)?\s*")
_PLACEHOLDER = re.compile(rf"\s*(#?n/?a|null|none|(?:{_CURRENCY}\s*)?[-?\u2013\u2014]+)\s*", re.IGNORECASE)
# These may as well be lists of labels, or telephone numbers.
_AMBIGUOUS = re.compile(r"\s*(\d+,(\d{1,2}|\d{4,})|[\d ]+)\s*")
_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+")
_TOTAL = re.compile(r"\s*((grand|sub) ?)?(totals?|sum|summe|gesamt)\s*:?\s*", re.IGNORECASE)
# Units, or a second line of names, lie within this many rows of the header.
_HEADING_ROWS = 2
# A total and the notes below it lie within this many rows of the end.
_FOOTING_ROWS = 4
_REMEDY = "give column_defaults to read the file as it is"


class Row(NamedTuple):
    path: str
    line: int
    fields: list[str]
    number: int  # Within its file.


def _parsed(values: list[str], dtype: dtypes.DType) -> Any:
    """The numbers that the engine makes of them, or None."""
    try:
        with context.recording(None):
            return to_number([value.encode(errors="surrogateescape") for value in values], dtype).numpy()
    except errors.InvalidArgumentError:
        return None


def _dtype_of(values: list[str]) -> dtypes.DType:
    """The first that can hold every value, of int32, int64, float32, float64 and string."""
    if not values or (wide := _parsed(values, dtypes.float64)) is None:
        return dtypes.string
    for dtype in (dtypes.int32, dtypes.int64):
        if _parsed(values, dtype) is not None:
            return dtype
    return dtypes.float64 if (np.abs(wide[np.isfinite(wide)]) > np.finfo(np.float32).max).any() else dtypes.float32


def _cell(row: Row, column: int, name: str) -> str:
    return f"Line {row.line} of {row.path} has {row.fields[column]!r:.80} in the column {name!r}"


def _check_text_column(rows: list[Row], column: int, name: str) -> None:
    """`rows` are those that have a value there. Ids of which only some are numbers pass in silence."""
    texts = [row for row in rows if not _NUMBER.fullmatch(row.fields[column])]
    numbers = len(rows) - len(texts)
    if not texts:
        return
    where = _cell(texts[0], column, name)
    cells = [row.fields[column] for row in texts]
    worded = [row for row in texts if not _PLACEHOLDER.fullmatch(row.fields[column])]
    words = [row.fields[column] for row in worded]
    if words and all(map(_FORMATTED.fullmatch, words)) and not all(map(_ADDRESS.fullmatch, words)):
        message = (
            f"{_cell(worded[0], column, name)}, which makes it a column of strings. Write its numbers without "
            f"currency signs, percent signs, thousands separators or decimal commas, or {_REMEDY}"
        )
        if not all(map(_AMBIGUOUS.fullmatch, words)):
            raise ValueError(message)
        context.warn(message)
        return
    if numbers and all(row.number < _HEADING_ROWS and not any(map(_NUMBER.fullmatch, row.fields)) for row in texts):
        raise ValueError(f"{where}, above its numbers. If that is a row of units or names, remove it, or {_REMEDY}")
    if numbers and all(_TOTAL.fullmatch(cell) for cell in cells):
        raise ValueError(f"{where}, among its numbers. Remove that row of totals, or {_REMEDY}")
    if numbers > len(texts) and (len(set(cells)) == 1 or numbers >= 10 * len(texts)):
        context.warn(f"{where}, so its numbers are read as strings. If that marks a missing value, pass it as na_value")


def _is_sum(row: Row, earlier: Sequence[Row], column: int) -> bool:
    """Within the rounding of the digits that a spreadsheet shows."""
    cells = [each.fields[column] for each in (row, *earlier)]
    total, *terms = (float(cell) if _NUMBER.fullmatch(cell) else 0.0 for cell in cells)
    return total != 0 and sum(map(bool, terms)) > 1 and math.isclose(total, sum(terms), rel_tol=1e-3)


def _check_totals(rows: Sequence[Row], columns: Mapping[int, str]) -> None:
    """A total's label may stand in a column of text. Its numbers tell it from a row about the word "total"."""
    for end, row in enumerate(rows):
        label = next(i for i, field in enumerate(row.fields) if field.strip(" "))
        is_near_end = end + _FOOTING_ROWS >= len(rows) or rows[end + _FOOTING_ROWS].path != row.path
        if not (is_near_end and label in columns and _TOTAL.fullmatch(row.fields[label])):
            continue
        if any(_is_sum(row, rows[end - row.number : end], column) for column in columns):
            raise ValueError(f"{_cell(row, label, columns[label])}. Remove that row of totals, or {_REMEDY}")


def defaults(rows: Sequence[Row], columns: Mapping[int, str], na_value: str) -> list[Tensor]:
    """Zero or an empty string, in the dtype of each of `columns`, which maps their numbers to their names."""
    _check_totals(rows, columns)
    result = []
    for column, name in columns.items():
        filled = [row for row in rows if row.fields[column] not in ("", na_value)]
        dtype = _dtype_of([row.fields[column] for row in filled])
        if dtype is dtypes.string:
            _check_text_column(filled, column, name)
        result.append(convert_to_tensor(["" if dtype is dtypes.string else 0], dtype))
    return result
