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
_DAMAGED_OFFSETS = "the offsets of a record batch are damaged"
_MAP_NORESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)  # Python has had the name since 3.13.
_HUGE_PAGE = 2 << 20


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

    def structs(self, field: int, form: str, most: int = 2**32) -> list[tuple[int, ...]]:
        if (at := self.place(field)) is None:
            return []
        at += self._load("<I", at)
        size = min(self._load("<I", at), most) * struct.calcsize(form)
        return list(struct.iter_unpack(form, self._data[at + 4 : at + 4 + size]))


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
    rows, nodes = batch.number(0, "<q"), batch.structs(1, "<qq", most=1)
    if rows < 0 or (nodes and nodes[0][0] != rows):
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


def _has_offsets_to_bytes(kind: Any) -> bool:
    return bool(kind.num_buffers == 3 and is_bytes(kind) and not is_view(kind))


def _offset_type(kind: Any) -> np.dtype[Any]:
    types = pyarrow().types
    is_large = types.is_large_list(kind) or types.is_large_string(kind) or types.is_large_binary(kind)
    return np.dtype(np.int64 if is_large else np.int32)


def check_offsets(array: Any) -> None:
    """Raises if a valid array has damaged offsets, which pyarrow's functions would follow to any address.

    Its own full validation would also look outside a slice, and read all text.
    """
    pa, kind = pyarrow(), array.type
    if isinstance(kind, pa.BaseExtensionType):
        check_offsets(array.storage)
    elif isinstance(kind, pa.DictionaryType):
        check_offsets(array.dictionary)
        least, most = pyarrow("pyarrow.compute").min_max(array.indices).as_py().values()
        if least is not None and not 0 <= least <= most < len(array.dictionary):
            raise OSError(_DAMAGED_OFFSETS)
    elif is_struct(kind):
        for number in range(kind.num_fields):
            check_offsets(array.field(number))
    elif isinstance(kind, pa.FixedSizeListType):
        check_offsets(array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size))
    elif isinstance(kind, (pa.ListType, pa.LargeListType)) or _has_offsets_to_bytes(kind):
        if len(array):
            dtype, buffers = _offset_type(kind), array.buffers()
            offsets = np.frombuffer(buffers[1], dtype, len(array) + 1, array.offset * dtype.itemsize)
            limit = len(array.values) if kind.num_fields else buffers[2].size if buffers[2] else 0
            if offsets[0] < 0 or offsets[-1] > limit or (offsets[1:] < offsets[:-1]).any():
                raise OSError(_DAMAGED_OFFSETS)
            if kind.num_fields:
                check_offsets(array.values[offsets[0] : offsets[-1]])
    elif kind.num_fields or is_view(kind):
        array.validate(full=True)


class _NotInPlace(Exception):
    """pyarrow has copied a hollow buffer, as it does for the other byte order, or its layout is a rare one."""


class _Hollow:
    """Stands for the bytes of a file from `start` on."""

    def __init__(self, source: LocalInput, start: int, size: int) -> None:
        memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        self._source, self._start, self._mapping, self._memory = source, start, memory, memoryview(memory)
        self.buffer = pyarrow().py_buffer(memory)
        self._advise(mmap.MADV_NOHUGEPAGE, 0, size)

    def _advise(self, advice: int, start: int, size: int) -> None:
        with contextlib.suppress(OSError):  # Not all kernels have huge pages.
            self._mapping.madvise(advice, start, size)

    def fill_bytes(self, buffer: Any, first: int, end: int) -> memoryview:
        if not 0 <= first <= end <= (0 if buffer is None else buffer.size):
            raise OSError(_DAMAGED_OFFSETS)
        if first == end:
            return self._memory[:0]
        if not 0 <= (at := buffer.address - self.buffer.address) < self.buffer.size:
            raise _NotInPlace
        if end - first >= _HUGE_PAGE // 2:  # Faults on small pages would cost more than the reading.
            start = max((at + first) // mmap.PAGESIZE * mmap.PAGESIZE - _HUGE_PAGE, 0)
            self._advise(mmap.MADV_HUGEPAGE, start, at + end + _HUGE_PAGE - start)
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
        elif _has_offsets_to_bytes(kind):
            self.fill_bytes(buffers[2], *self._fill_offsets(array, buffers[1], first, end))
        elif not kind.num_fields:
            self.fill_bytes(buffers[1], first * kind.bit_width // 8, (end * kind.bit_width + 7) // 8)
        else:
            raise _NotInPlace
        return None

    def _fill_offsets(self, array: Any, offsets: Any, first: int, end: int) -> tuple[int, int]:
        dtype = _offset_type(array.type)
        if end < len(array):  # The others are checked against the last.
            self.fill_bytes(offsets, len(array) * dtype.itemsize, (len(array) + 1) * dtype.itemsize)
        filled = np.frombuffer(self.fill_bytes(offsets, first * dtype.itemsize, (end + 1) * dtype.itemsize), dtype)
        return int(filled[0]), int(filled[-1])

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
            if memory is not None:
                for name in names:
                    memory.fill(batch.column(name), first, end)
        except _NotInPlace:
            batch = self.whole(number)
        return {name: batch.column(name).slice(first, end - first) for name in names}
