"""Protocol buffer's Python API, for messages whose fields are scalars, messages, lists and maps."""

from __future__ import annotations

import abc
import operator
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, TypeVar

from headrace._io import wire

_Message = TypeVar("_Message", bound="Message")
_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(0x20), *range(0x7F, 0x100))} | {
    ord(character): "\\" + letter for character, letter in zip("\n\r\t\"'\\", "nrt\"'\\")
}


def quoted(data: bytes) -> str:
    return '"' + data.decode("latin-1").translate(_ESCAPES) + '"'


def block(name: str, lines: Iterable[str]) -> Iterator[str]:
    """A nested message in the text format."""
    yield name + " {"
    yield from ("  " + line for line in lines)
    yield "}"


class Field(abc.ABC):
    """A field of a message class, and the attribute through which it is read."""

    name: str
    wire_types: tuple[int, ...] = (wire.BYTES,)

    def __init__(self, number: int) -> None:
        self.number = number

    def __set_name__(self, owner: type[Message], name: str) -> None:
        self.name = name
        owner._fields = {**owner._fields, name: self}

    def __get__(self, message: Message | None, owner: type) -> Any:
        return self if message is None else self.get(message)

    def __set__(self, message: Message, value: Any) -> None:
        # `message.value += [1]` assigns the list that it has just extended.
        if value is not self.get(message):
            raise AttributeError(f"Cannot assign to the field {self.name!r}; change it in place, or use CopyFrom")

    @abc.abstractmethod
    def get(self, message: Message) -> Any:
        """The value, which is made when it is first asked for."""

    @abc.abstractmethod
    def merge(self, message: Message, value: Any) -> None:
        """Adds a copy of a constructor's argument, or of the same field in another message."""

    @abc.abstractmethod
    def read(self, message: Message, payload: memoryview) -> None:
        """Adds one occurrence of the field on the wire."""

    @abc.abstractmethod
    def write(self, value: Any) -> bytes: ...

    @abc.abstractmethod
    def lines(self, value: Any) -> Iterable[str]: ...


class Submessage(Field):
    """A field that holds one message. Reading it gives an empty one, which counts once it is changed."""

    def __init__(self, number: int, kind: type[Message]) -> None:
        super().__init__(number)
        self._kind = kind

    def get(self, message: Message) -> Any:
        if (child := message._values.get(self.name)) is None:
            child = message._values[self.name] = self._kind()
            child._pending_in = message
        return child

    def merge(self, message: Message, value: Any) -> None:
        self.get(message)._merge_argument(value)

    def read(self, message: Message, payload: memoryview) -> None:
        self.get(message).MergeFromString(payload)

    def write(self, value: Message) -> bytes:
        return wire.bytes_field(self.number, value.SerializeToString())

    def lines(self, value: Message) -> Iterable[str]:
        return block(self.name, value._lines())


class Scalar(Field):
    """A field that holds an int, bool or bytes. `kind` is that type, and its empty value counts as not set."""

    def __init__(self, number: int, kind: type) -> None:
        super().__init__(number)
        self._kind = kind
        self.wire_types = (wire.BYTES,) if kind is bytes else (wire.VARINT,)

    def __set__(self, message: Message, value: Any) -> None:
        self.merge(message, value)

    def get(self, message: Message) -> Any:
        return message._values.get(self.name, self._kind())

    def merge(self, message: Message, value: Any) -> None:
        message._values[self.name] = self._kind(memoryview(value) if self._kind is bytes else operator.index(value))
        message.SetInParent()

    def read(self, message: Message, payload: memoryview) -> None:
        self.merge(message, payload if self._kind is bytes else wire.unpack_varints(payload)[0])

    def write(self, value: Any) -> bytes:
        if self._kind is bytes:
            return wire.bytes_field(self.number, value)
        return wire.varint(self.number << 3 | wire.VARINT) + wire.varint(value)

    def lines(self, value: Any) -> Iterable[str]:
        return [f"{self.name}: {quoted(value) if self._kind is bytes else str(value).lower()}"]


class Message:
    """The base of the message classes, which declare their fields as class attributes."""

    __slots__ = ("_pending_in", "_unknown", "_values")

    _fields: ClassVar[dict[str, Field]] = {}
    # The name of the group, if all the fields exclude each other.
    _oneof: ClassVar[str | None] = None

    def __init__(self, **fields: Any) -> None:
        self._values: dict[str, Any] = {}
        self._unknown = b""
        # The message whose field this is, as long as that field is not set.
        self._pending_in: Message | None = None
        for name, value in fields.items():
            field = self._field(name)
            if value is not None:
                field.merge(self, value)

    def _field(self, name: str) -> Field:
        if name not in self._fields:
            raise ValueError(f"{type(self).__name__} has no field {name!r}, only {', '.join(self._fields)}")
        return self._fields[name]

    def _merge_argument(self, value: Any) -> None:
        self.MergeFrom(type(self)(**value) if isinstance(value, dict) else value)

    def _lines(self) -> Iterator[str]:
        for field, value in self.ListFields():
            yield from field.lines(value)

    def SetInParent(self) -> None:
        """Makes the field that holds this message count as set, even if the message is empty."""
        parent, self._pending_in = self._pending_in, None
        if parent is not None:
            for field, value in parent.ListFields() if parent._oneof else ():
                if value is not self:
                    parent.ClearField(field.name)
            parent.SetInParent()

    def ListFields(self) -> list[tuple[Field, Any]]:
        """Each field that is set, with its value."""
        return [
            (field, value)
            for name, field in self._fields.items()
            if (value := self._values.get(name)) and not (isinstance(value, Message) and value._pending_in)
        ]

    def HasField(self, field_name: str) -> bool:
        """Whether a message field, or any in a oneof, is set."""
        if field_name == self._oneof:
            return bool(self.ListFields())
        if not isinstance(wanted := self._field(field_name), Submessage):
            raise ValueError(f"{field_name!r} is no message, so look at its value or its length")
        return any(field is wanted for field, _ in self.ListFields())

    def WhichOneof(self, oneof_group: str) -> str | None:
        """The name of the field that is set in a oneof, if any is."""
        if oneof_group != self._oneof:
            raise ValueError(f"{type(self).__name__} has no oneof {oneof_group!r}")
        return next((field.name for field, _ in self.ListFields()), None)

    def ClearField(self, field_name: str) -> None:
        """Empties a field, or all in a oneof."""
        for name in self._fields if field_name == self._oneof else [self._field(field_name).name]:
            if isinstance(value := self._values.pop(name, None), Message):
                value._pending_in = None

    def Clear(self) -> None:
        """Empties every field."""
        for name in self._fields:
            self.ClearField(name)
        self._unknown = b""
        self.SetInParent()

    def MergeFrom(self, other_msg: Any) -> None:
        """Adds a copy of another message of this type, which may also come from the protobuf package."""
        if type(other_msg).__name__ != type(self).__name__:
            raise TypeError(f"Expected a message of type {type(self).__name__}, got {type(other_msg).__name__}")
        if not isinstance(other_msg, Message):
            self.MergeFromString(other_msg.SerializeToString())
            return
        for field, value in other_msg.ListFields():
            field.merge(self, value)
        self._unknown += other_msg._unknown
        self.SetInParent()

    def CopyFrom(self, other_msg: Any) -> None:
        """Makes this a copy of another message."""
        if other_msg is not self:
            self.Clear()
            self.MergeFrom(other_msg)

    def MergeFromString(self, serialized: Any) -> int:
        """Adds the fields of a serialized message, and returns its size."""
        data = memoryview(serialized)
        for number, wire_type, payload, whole in wire.fields(data):
            for field in self._fields.values():
                if field.number == number and wire_type in field.wire_types:
                    field.read(self, payload)
                    break
            else:
                self._unknown += whole
        self.SetInParent()
        return len(data)

    def ParseFromString(self, serialized: Any) -> int:
        """Replaces the fields with those of a serialized message, and returns its size."""
        self.Clear()
        return self.MergeFromString(serialized)

    @classmethod
    def FromString(cls: type[_Message], s: Any) -> _Message:
        """A new message from a serialized one."""
        message = cls()
        message.MergeFromString(s)
        return message

    def SerializeToString(self, *, deterministic: bool | None = None) -> bytes:
        """The message on the wire. It is always deterministic: maps are in the order of their keys."""
        return b"".join([field.write(value) for field, value in self.ListFields()]) + self._unknown

    SerializePartialToString = SerializeToString

    def ByteSize(self) -> int:
        """The size of the message on the wire."""
        return len(self.SerializeToString())

    def IsInitialized(self) -> bool:
        """True, since no field is required."""
        return True

    def __contains__(self, field_name: str) -> bool:
        return self.HasField(field_name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return self.SerializeToString() == other.SerializeToString()

    def __repr__(self) -> str:
        return "".join(line + "\n" for line in self._lines())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).FromString, (self.SerializeToString(),)
