"""Casts between Arrow's types of single values that fail where they would change one.

pyarrow's "safe" casts are not enough for that: they round floats and decimals, cut a time down to its date, and make
True of 2.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._sources.arrow_types import is_bytes, is_time, pyarrow, stored

# A float64 keeps any number of so many decimal digits.
_FLOAT64_DIGITS = 15


def cast(array: Any, kind: Any, is_requested: bool) -> Any:
    """The same values as `stored(kind)`, or as any type of strings if it is one.

    `is_requested` says that the user named `kind`. Then a float may round a fraction, integers may count time, and a
    decimal may become its text. Raises TypeError if no value could be cast, and ValueError if one of these cannot.
    """
    pa, found = pyarrow(), array.type
    if is_bytes(kind):
        if is_bytes(found):
            return array
        if is_requested and pa.types.is_decimal(found):
            return array.cast(pa.large_string())
    elif is_time(kind):
        if is_time(found) and _measure(found) == _measure(kind):
            return _exactly(array.view(without_zone(found)), kind)
        if is_requested and pa.types.is_integer(found):
            return _exactly(array, _counts(kind)).view(kind)
    elif is_time(found):
        if pa.types.is_integer(kind):
            return _exactly(array.view(_counts(found)), kind)
    elif _is_number(found) and _is_number(kind):
        if pa.types.is_floating(stored(kind)):
            return _to_floats(array, stored(kind), may_round=is_requested and pa.types.is_floating(kind))
        return _exactly(array.cast(pa.float64()) if pa.types.is_floating(found) else array, stored(kind))
    raise TypeError


def without_zone(kind: Any) -> Any:
    """A time zone says how to show a timestamp, and leaves the count as it is."""
    return pyarrow().timestamp(kind.unit) if pyarrow().types.is_timestamp(kind) else kind


def _is_number(kind: Any) -> bool:
    types = pyarrow().types
    return any(test(kind) for test in (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean))


def _measure(kind: Any) -> str:
    types = pyarrow().types
    return "duration" if types.is_duration(kind) else "time of day" if types.is_time(kind) else "instant"


def _counts(kind: Any) -> Any:
    return pyarrow().int32() if kind.bit_width == 32 else pyarrow().int64()


def _exactly(array: Any, kind: Any) -> Any:
    if array.type == kind:
        return array
    result = array.cast(kind)
    if (is_time(kind) or pyarrow().types.is_boolean(kind)) and not result.cast(array.type).equals(array):
        raise ValueError
    return result


def _to_floats(array: Any, kind: Any, may_round: bool) -> Any:
    pa = pyarrow()
    wide = _from_decimals(array, may_round) if pa.types.is_decimal(array.type) else array.cast(pa.float64())
    if kind == wide.type:
        return wide
    result = wide.cast(kind, safe=False)
    before, after = wide.to_numpy(zero_copy_only=False), result.cast(wide.type).to_numpy(zero_copy_only=False)
    changed = (before != after) & ~np.isnan(before)
    if may_round:
        changed &= _may_lose_units(before, kind) | (after == 0)
    if changed.any():
        raise ValueError
    return result


def _may_lose_units(values: Any, kind: Any) -> Any:
    """Where a float of this type has gaps of more than 1, so that to round is to change a whole number."""
    return np.abs(values) >= 2.0 ** (np.finfo(f"float{kind.bit_width}").nmant + 1)


def _from_decimals(array: Any, may_round: bool) -> Any:
    """A float64 keeps a decimal if it is printed with the same digits."""
    pa = pyarrow()
    # pyarrow's direct cast does not always give the nearest float.
    floats = array.cast(pa.large_string()).cast(pa.float64())
    if array.type.precision > _FLOAT64_DIGITS:
        before, after = array, floats
        if may_round:
            large = _may_lose_units(floats.to_numpy(zero_copy_only=False), floats.type)
            before, after = array.filter(large), floats.filter(large)
        if not after.cast(pa.large_string()).cast(array.type).equals(before):
            raise ValueError
    return floats
