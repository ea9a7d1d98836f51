"""The protocol buffer wire format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

_MASK = (1 << 64) - 1
_SHIFTS = np.arange(0, 64, 7, dtype=np.uint64)
# From this many values on, NumPy is faster than a loop.
_MANY = 48


class DecodeError(ValueError):
    """Bytes are not a serialized message."""


def varint(value: int) -> bytes:
    value &= _MASK
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def bytes_field(number: int, payload: bytes) -> bytes:
    return b"".join((varint(number << 3 | BYTES), varint(len(payload)), payload))


def pack_varints(values: Sequence[int]) -> bytes:
    if len(values) < _MANY:
        return b"".join(map(varint, values))
    rest = np.array(values, np.int64).view(np.uint64)[:, None] >> _SHIFTS
    used = rest != 0
    used[:, 0] = True
    groups = rest.astype(np.uint8) & 0x7F
    groups[rest >= 0x80] |= 0x80
    return bytes(groups[used].tobytes())


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    """The unsigned value at an offset, and the offset after it."""
    value = 0
    for count, byte in enumerate(data[at : at + len(_SHIFTS)]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value & _MASK, at + count + 1
    raise DecodeError("The message has a number that is cut off or too long")


def unpack_varints(data: memoryview) -> list[int]:
    values, at = [], 0
    while at < len(data):
        value, at = _read_varint(data, at)
        values.append(value - (value >> 63 << 64))
    return values


def fields(data: memoryview) -> Iterator[tuple[int, int, memoryview, memoryview]]:
    """Yields each field's number, wire type and payload, and the whole field.

    The payload follows the tag and any length, so one item of a list looks like a packed list of one.
    """
    end = 0
    while (start := end) < len(data):
        tag, at = _read_varint(data, start)
        kind = tag & 7
        if tag < 8 or kind not in (VARINT, FIXED64, BYTES, FIXED32):
            raise DecodeError(f"The message has a field with the impossible tag {tag}")
        if kind == VARINT:
            size = _read_varint(data, at)[1] - at
        elif kind == BYTES:
            size, at = _read_varint(data, at)
        else:
            size = 8 if kind == FIXED64 else 4
        if (end := at + size) > len(data):
            raise DecodeError(f"The message has a field of {size} bytes where {len(data) - at} are left")
        yield tag >> 3, kind, data[at:end], data[start:end]
