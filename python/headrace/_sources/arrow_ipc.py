"""Reads a part of a record batch of Arrow's own formats, which pyarrow can do only in a mapped file.

pyarrow is given a *hollow* batch: its true metadata, over a body of zeros that take no memory. That tells where each
buffer lies, and just the bytes that some rows need are then read into their places. Rows are counted from the
metadata alone, for which this has to know a few fields of Message.fbs and File.fbs in Arrow's specification.
"""

from __future__ import annotations

import contextlib
import mmap
import struct
from typing import Any, NamedTuple

import numpy as np

from headrace._sources.arrow_input import Input, LocalInput, Stream
from headrace._sources.arrow_types import is_bytes, is_struct, is_view, pyarrow

_MAGIC = b"ARROW1"
_DICTIONARY_BATCH, _RECORD_BATCH = 2, 3
_METADATA_V5 = 4  # Before it, compression was not noted in the batch.
_USUAL_METADATA_BYTES = 4096
_LONGEST_INLINE_VIEW = 12
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)  # Python has had the name since 3.13.


class _FlatTable:
    """A table of a FlatBuffer, whose fields go by their numbers."""

    def __init__(self, data: bytes, pointer: int = 0) -> None:
        self._data = data
        self._at = pointer + self._load("<I", pointer)

    def _load(self, form: str, at: int) -> int:
        return int(struct.unpack_from(form, self._data, at)[0])

    def place(self, field: int) -> int | None:
        slots, slot = self._at - self._load("<i", self._at), 4 + 2 * field
        offset = self._load("<H", slots + slot) if slot < self._load("<H", slots) else 0
        return self._at + offset if offset else None

    def number(self, field: int, form: str) -> int:
        return 0 if (at := self.place(field)) is None else self._load(form, at)

    def table(self, field: int) -> _FlatTable:
        if (at := self.place(field)) is None:
            raise struct.error
        return _FlatTable(self._data, at)

    def structs(self, field: int, form: str) -> list[tuple[int, ...]]:
        if (at := self.place(field)) is None:
            return []
        at += self._load("<I", at)
        return list(struct.iter_unpack(form, self._data[at + 4 :][: self._load("<I", at) * struct.calcsize(form)]))


class Message(NamedTuple):
    kind: int
    start: int
    body: int
    end: int
    rows: int
    is_compressed: bool

    @property
    def size(self) -> int:
        return self.end - self.body


def _message_at(source: Input, start: int) -> Message | None:
    """None at the end of a stream."""
    data = bytes(source.read(start, _USUAL_METADATA_BYTES))
    prefix = 8 if data.startswith(b"\xff\xff\xff\xff") else 4
    if not data or not (size := struct.unpack_from("<I", data, prefix - 4)[0]):
        return None
    if (body := start + prefix + size) > source.size:
        raise OSError("it is cut short")
    message = _FlatTable(data[prefix:] if prefix + size <= len(data) else bytes(source.read(start + prefix, size)))
    kind, end = message.number(1, "B"), body + message.number(3, "<Q")
    if end > source.size:
        raise OSError("it is cut short")
    if kind != _RECORD_BATCH:
        return Message(kind, start, body, end, 0, False)
    batch = message.table(2)
    is_compressed = batch.place(3) is not None or message.number(0, "<h") < _METADATA_V5
    if (rows := batch.number(0, "<q")) < 0:
        raise struct.error
    return Message(kind, start, body, end, rows, is_compressed)


def is_stream(source: Input) -> bool:
    return bytes(source.read(0, len(_MAGIC))) != _MAGIC


class Index:
    """Where the messages of a file or stream are, which pyarrow has been able to open."""

    def __init__(self, source: Input, is_stream: bool) -> None:
        self.is_stream = is_stream
        try:
            messages = self._of_stream(source) if is_stream else self._of_file(source)
        except struct.error:
            raise OSError("the metadata of a record batch is damaged") from None
        self.batches = [each for each in messages if each.kind == _RECORD_BATCH]
        self.dictionaries = [each for each in messages if each.kind == _DICTIONARY_BATCH]

    @staticmethod
    def _of_stream(source: Input) -> list[Message]:
        messages: list[Message] = []
        while message := _message_at(source, messages[-1].end if messages else 0):
            messages.append(message)
        if any(each.kind not in (_DICTIONARY_BATCH, _RECORD_BATCH) for each in messages[1:]):
            raise struct.error
        return messages

    @staticmethod
    def _of_file(source: Input) -> list[Message]:
        end = source.size - len(_MAGIC) - 4
        (size,) = struct.unpack("<I", source.read(end, 4))
        messages = []
        for start, _, _ in _FlatTable(bytes(source.read(end - size, size))).structs(3, "<qi4xq"):
            message = _message_at(source, start) if 0 <= start < end else None
            if message is None or message.kind != _RECORD_BATCH:
                raise struct.error
            messages.append(message)
        return messages


class NotInPlace(Exception):
    """pyarrow has copied a hollow buffer, as it does for a file of the other byte order."""


class _Hollow:
    """Stands for the bytes of a file from `start` on."""

    def __init__(self, source: LocalInput, start: int, size: int) -> None:
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        with contextlib.suppress(OSError):  # Not all kernels have huge pages.
            memory.madvise(mmap.MADV_NOHUGEPAGE)
        self._source, self._start, self._memory = source, start, memoryview(memory)
        self.buffer = pyarrow().py_buffer(memory)

    def fill_bytes(self, buffer: Any, first: int, end: int) -> memoryview:
        if not 0 <= first <= end <= (0 if buffer is None else buffer.size):
            raise OSError("the offsets of a record batch are damaged")
        if first == end:
            return self._memory[:0]
        if not 0 <= (at := buffer.address - self.buffer.address) < self.buffer.size:
            raise NotInPlace
        self._source.read_into(self._start + at + first, memory := self._memory[at + first : at + end])
        return memory

    def fill(self, array: Any, first: int, end: int) -> None:
        """Reads what a slice of these rows needs. `array` has no offset."""
        pa, kind = pyarrow(), array.type
        if isinstance(kind, pa.BaseExtensionType):
            return self.fill(array.storage, first, end)
        if isinstance(kind, pa.DictionaryType):
            return self.fill(array.indices, first, end)
        if first == end or pa.types.is_null(kind):
            return None
        buffers = array.buffers()
        if buffers[0] is not None:
            self.fill_bytes(buffers[0], first // 8, (end + 7) // 8)
        if is_struct(kind):
            for number in range(kind.num_fields):
                self.fill(array.field(number), first, end)
        elif isinstance(kind, pa.FixedSizeListType):
            self.fill(array.values, first * kind.list_size, end * kind.list_size)
        elif isinstance(kind, (pa.ListType, pa.LargeListType)):
            self.fill(array.values, *self._fill_offsets(array, buffers[1], first, end))
        elif is_view(kind):
            self._fill_views(buffers, first, end)
        elif is_bytes(kind) and not pa.types.is_fixed_size_binary(kind):
            self.fill_bytes(buffers[2], *self._fill_offsets(array, buffers[1], first, end))
        elif not kind.num_fields:
            self.fill_bytes(buffers[1], first * kind.bit_width // 8, (end * kind.bit_width + 7) // 8)
        else:
            raise NotInPlace
        return None

    def _fill_offsets(self, array: Any, offsets: Any, first: int, end: int) -> tuple[int, int]:
        types = pyarrow().types
        is_large = any(test(array.type) for test in (types.is_large_list, types.is_large_string, types.is_large_binary))
        form, width = ("q", 8) if is_large else ("i", 4)
        if end < len(array):  # The others are checked against the last.
            self.fill_bytes(offsets, len(array) * width, (len(array) + 1) * width)
        filled = self.fill_bytes(offsets, first * width, (end + 1) * width).cast(form)  # type: ignore[call-overload]
        return filled[0], filled[-1]

    def _fill_views(self, buffers: list[Any], first: int, end: int) -> None:
        views = np.frombuffer(self.fill_bytes(buffers[1], 16 * first, 16 * end), np.int32).reshape(-1, 4)
        sizes, _, owners, starts = views[views[:, 0] > _LONGEST_INLINE_VIEW].T.astype(np.int64)
        for owner in np.unique(owners):
            # The view of a null may point anywhere. pyarrow checks the others before they are used.
            if 0 <= owner < len(buffers) - 2:
                data, own = buffers[2 + owner], owners == owner
                low, high = np.clip([starts[own].min(), (starts + sizes)[own].max()], 0, data.size if data else 0)
                self.fill_bytes(data, int(low), int(high))


class _Messages(Stream):
    """The file as pyarrow's reader is to see it."""

    def __init__(self, source: Input) -> None:
        super().__init__(source)
        self.jumps: dict[int, int] = {}  # Over the messages of a stream that are not needed.
        self.to_hollow: Message | None = None
        self.hollow: _Hollow | None = None

    def read(self, size: int = -1) -> Any:
        start = self._offset = self.jumps.pop(self._offset, self._offset)
        message = self.to_hollow
        if message is None or not message.start <= start <= message.body < start + size == message.end:
            return super().read(size)
        self.hollow = _Hollow(self._source, start, size)
        self.hollow.fill_bytes(self.hollow.buffer, 0, message.body - start)
        self._offset += size
        return self.hollow.buffer


def open_reader(file: Any, is_stream: bool, fields: list[int]) -> Any:
    """With no `fields`, it reads all."""
    ipc = pyarrow("pyarrow.ipc")
    options = ipc.IpcReadOptions(use_threads=False, included_fields=fields)
    return (ipc.open_stream if is_stream else ipc.open_file)(file, options=options)


class BatchReader:
    """Reads record batches by their numbers, which must not go down. Only a reader of all fields gives hollow ones."""

    def __init__(self, source: Input, index: Index, fields: list[int]) -> None:
        self._index, self._messages = index, _Messages(source)
        self._reader = open_reader(self._messages, index.is_stream, fields)
        self._dictionaries_read = 0

    def whole(self, number: int) -> Any:
        if not self._index.is_stream:
            return self._reader.get_batch(number)
        batch, dictionaries, at = self._index.batches[number], self._index.dictionaries, self._messages.tell()
        # Any earlier dictionary may be one that later ones only add to.
        while self._dictionaries_read < len(dictionaries):
            if (dictionary := dictionaries[self._dictionaries_read]).start > batch.start:
                break
            self._messages.jumps[at], at = dictionary.start, dictionary.end
            self._dictionaries_read += 1
        self._messages.jumps[at] = batch.start
        try:
            return self._reader.read_next_batch()
        except StopIteration:
            raise OSError("it is cut short") from None

    def hollow(self, number: int) -> tuple[Any, _Hollow | None]:
        """The batch, and the memory to fill unless it is whole."""
        self._messages.to_hollow = self._index.batches[number]
        try:
            return self.whole(number), self._messages.hollow
        finally:
            self._messages.to_hollow = self._messages.hollow = None

    def part(self, number: int, names: list[str], first: int, end: int) -> dict[str, Any]:
        """These rows of these columns of an uncompressed batch in a local file."""
        batch, memory = self.hollow(number)
        try:
            for name in names if memory is not None else ():
                memory.fill(batch.column(name), first, end)  # type: ignore[union-attr]
        except NotInPlace:
            batch = self.whole(number)
        return {name: batch.column(name).slice(first, end - first) for name in names}
