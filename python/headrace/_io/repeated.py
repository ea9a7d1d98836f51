"""The fields of a message that are lists and maps, and their values."""

from __future__ import annotations

import abc
import array
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from headrace._framework.tensor import Tensor
from headrace._io import wire
from headrace._io.message import Field, Message, block, quoted


class _Container:
    def __init__(self, field: Any, message: Message) -> None:
        self._field = field
        # Only a message that is not yet set needs to hear of changes. Others would just make a cycle.
        self._pending = message if message._pending_in else None

    def _changed(self) -> None:
        if self._pending is not None:
            self._pending.SetInParent()
            self._pending = None


class RepeatedValues(_Container, list[Any]):
    """A list that checks and copies what is put in it."""

    def _checked(self, values: Any) -> list[Any]:
        # Values that come from the same field of another message have been checked, and are immutable.
        trusted = type(values) is RepeatedValues and values._field is self._field
        items: list[Any] = values if trusted else self._field.convert(values)
        self._changed()
        return items

    def append(self, value: Any) -> None:
        self.extend([value])

    def extend(self, values: Iterable[Any]) -> None:
        super().extend(self._checked(values))

    MergeFrom = extend

    def insert(self, index: Any, value: Any) -> None:
        super().insert(index, *self._checked([value]))

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, self._checked(value) if isinstance(key, slice) else self._checked([value])[0])

    def __iadd__(self, values: Iterable[Any]) -> RepeatedValues:  # type: ignore[misc]
        self.extend(values)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class RepeatedMessages(RepeatedValues):
    def add(self, **fields: Any) -> Any:
        """Appends a new message, and returns it."""
        self.append(fields)
        return self[-1]


class _ListField(Field):
    _container = RepeatedValues

    @abc.abstractmethod
    def convert(self, values: Any) -> list[Any]: ...

    def get(self, message: Message) -> Any:
        if self.name not in message._values:
            message._values[self.name] = self._container(self, message)
        return message._values[self.name]

    def merge(self, message: Message, value: Any) -> None:
        self.get(message).extend(value)


def _items(values: Any) -> Any:
    """The Python numbers in an array, which are much faster to check than NumPy's."""
    return np.asarray(values).tolist() if isinstance(values, (np.ndarray, Tensor)) else values


class Int64s(_ListField):
    wire_types = (wire.BYTES, wire.VARINT)

    def convert(self, values: Any) -> list[int]:
        try:
            return array.array("q", map(operator.index, _items(values))).tolist()
        except OverflowError:
            raise ValueError("An Int64List takes only values from -2**63 to 2**63 - 1") from None

    def read(self, message: Message, payload: memoryview) -> None:
        self.merge(message, wire.unpack_varints(payload))

    def write(self, value: list[int]) -> bytes:
        return wire.bytes_field(self.number, wire.pack_varints(value))

    def lines(self, value: list[int]) -> Iterator[str]:
        return (f"{self.name}: {item}" for item in value)


class Floats(_ListField):
    """Its values are rounded to float32 as they are added."""

    wire_types = (wire.BYTES, wire.FIXED32)

    def convert(self, values: Any) -> list[float]:
        return array.array("f", iter(_items(values))).tolist()

    def read(self, message: Message, payload: memoryview) -> None:
        if len(payload) % 4 != 0:
            raise wire.DecodeError(f"The message has a list of floats with {len(payload)} bytes")
        self.merge(message, np.frombuffer(payload, "<f4"))

    def write(self, value: list[float]) -> bytes:
        return wire.bytes_field(self.number, np.array(value, "<f4").tobytes())

    def lines(self, value: list[float]) -> Iterator[str]:
        for item in value:
            short = f"{item:.6g}"
            yield f"{self.name}: {short if self.convert([float(short)]) == [item] else format(item, '.9g')}"


class Unsigneds(Int64s):
    def convert(self, values: Any) -> list[int]:
        try:
            return array.array("Q", map(operator.index, _items(values))).tolist()
        except OverflowError:
            raise ValueError(f"{self.name} takes only values from 0 to 2**64 - 1") from None

    def read(self, message: Message, payload: memoryview) -> None:
        self.merge(message, [value % 2**64 for value in wire.unpack_varints(payload)])

    def write(self, value: list[int]) -> bytes:
        return wire.bytes_field(self.number, b"".join(map(wire.varint, value)))


class Bools(Int64s):
    def convert(self, values: Any) -> list[int]:
        return list(map(bool, super().convert(values)))


class Doubles(_ListField):
    wire_types = (wire.BYTES, wire.FIXED64)

    def convert(self, values: Any) -> list[float]:
        return array.array("d", iter(_items(values))).tolist()

    def read(self, message: Message, payload: memoryview) -> None:
        if len(payload) % 8 != 0:
            raise wire.DecodeError(f"The message has a list of doubles with {len(payload)} bytes")
        self.merge(message, np.frombuffer(payload, "<f8"))

    def write(self, value: list[float]) -> bytes:
        return wire.bytes_field(self.number, np.array(value, "<f8").tobytes())

    def lines(self, value: list[float]) -> Iterator[str]:
        return (f"{self.name}: {item}" for item in value)


class Strings(_ListField):
    def convert(self, values: Any) -> list[bytes]:
        items = list(_items(values))
        for item in items:
            if not isinstance(item, bytes):
                raise TypeError(f"A BytesList takes a list of bytes, not of {type(item).__name__}")
        return list(map(bytes, items))

    def read(self, message: Message, payload: memoryview) -> None:
        self.get(message).append(bytes(payload))

    def write(self, value: list[bytes]) -> bytes:
        return b"".join([wire.bytes_field(self.number, item) for item in value])

    def lines(self, value: list[bytes]) -> Iterator[str]:
        return (f"{self.name}: {quoted(item)}" for item in value)


def _copy(kind: type[Message], value: Any) -> Message:
    message = kind()
    message._merge_argument(value)
    return message


class Messages(_ListField):
    _container = RepeatedMessages

    def __init__(self, number: int, kind: type[Message]) -> None:
        super().__init__(number)
        self._kind = kind

    def convert(self, values: Any) -> list[Message]:
        return [_copy(self._kind, value) for value in values]

    def read(self, message: Message, payload: memoryview) -> None:
        self.get(message).add().MergeFromString(payload)

    def write(self, value: list[Message]) -> bytes:
        return b"".join([wire.bytes_field(self.number, item.SerializeToString()) for item in value])

    def lines(self, value: list[Message]) -> Iterator[str]:
        return (line for item in value for line in block(self.name, item._lines()))


class MessageMap(_Container, dict[str, Any]):
    """A dict in which looking up a new key adds an empty message."""

    def _put(self, key: Any, message: Message) -> None:
        if not isinstance(key, (str, bytes)):
            raise TypeError(f"A key must be text, not {type(key).__name__}")
        super().__setitem__(key.decode() if isinstance(key, bytes) else key, message)
        self._changed()

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, bytes):
            return self[key.decode()]
        self._put(key, self._field.kind())
        return self[key]

    def get_or_create(self, key: Any) -> Any:
        """The same as `self[key]`."""
        return self[key]

    def MergeFrom(self, other: Any) -> None:
        """Adds copies of another map's entries, in place of any with the same keys."""
        for key, value in list(other.items()):
            self._put(key, _copy(self._field.kind, value))
        self._changed()

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise ValueError("Cannot assign to an entry of a map of messages; use map[key].CopyFrom(message)")

    __setitem__ = __ior__ = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Map(Field):
    """A map from text to messages. On the wire it is a list of entries with a key (1) and a value (2)."""

    def __init__(self, number: int, kind: type[Message]) -> None:
        super().__init__(number)
        self.kind = kind

    def get(self, message: Message) -> Any:
        if self.name not in message._values:
            message._values[self.name] = MessageMap(self, message)
        return message._values[self.name]

    def merge(self, message: Message, value: Any) -> None:
        self.get(message).MergeFrom(value)

    def read(self, message: Message, payload: memoryview) -> None:
        key, value = b"", self.kind()
        for number, wire_type, part, _ in wire.fields(payload):
            if (number, wire_type) == (1, wire.BYTES):
                key = bytes(part)
            elif (number, wire_type) == (2, wire.BYTES):
                value.MergeFromString(part)
        try:
            self.get(message)._put(key, value)
        except UnicodeDecodeError:
            raise wire.DecodeError(f"The message has the key {key!r}, which is not UTF-8") from None

    def write(self, value: MessageMap) -> bytes:
        entries = (
            wire.bytes_field(1, key.encode()) + wire.bytes_field(2, value[key].SerializeToString())
            for key in sorted(value)
        )
        return b"".join([wire.bytes_field(self.number, entry) for entry in entries])

    def lines(self, value: MessageMap) -> Iterator[str]:
        for key in sorted(value):
            yield from block(self.name, [f"key: {quoted(key.encode())}", *block("value", value[key]._lines())])
