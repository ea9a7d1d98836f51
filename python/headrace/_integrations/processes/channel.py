"""Messages between two processes that take turns. Arrays go through shared memory, and the rest through a socket."""

from __future__ import annotations

import mmap
import os
import pickle
import socket
import struct
from typing import Any

_HEADER = struct.Struct("<QQ")  # The bytes of the pickle, and the number of buffers, whose sizes come next.
_ALIGNMENT = 64


def _offsets(sizes: Any) -> list[int]:
    """Where each buffer starts, and then where the last ends."""
    offsets = [0]
    for size in sizes:
        offsets.append(offsets[-1] + -(-max(size, 1) // _ALIGNMENT) * _ALIGNMENT)
    return offsets


class Channel:
    """One end. It owns both descriptors. The memory has no name, so it is freed however the processes end."""

    def __init__(self, socket_descriptor: int, memory_descriptor: int) -> None:
        self._socket = socket.socket(fileno=socket_descriptor)
        self._socket.settimeout(None)
        self._memory = open(memory_descriptor, "r+b", buffering=0)  # noqa: SIM115
        self._view = memoryview(b"")

    def _reserve(self, size: int) -> None:
        if size > len(self._view):
            descriptor = self._memory.fileno()
            if size > os.fstat(descriptor).st_size:
                os.ftruncate(descriptor, 2 * size)  # Pages that are not written cost nothing.
            self._view = memoryview(mmap.mmap(descriptor, 0))

    def send(self, value: Any) -> None:
        """Overwrites the arrays of the last message, in either direction."""
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
        views = [buffer.raw() for buffer in buffers]
        sizes = list(map(len, views))
        offsets = _offsets(sizes)
        self._reserve(offsets[-1])
        for view, offset in zip(views, offsets):
            self._view[offset : offset + len(view)] = view
        header = _HEADER.pack(len(pickled), len(sizes)) + struct.pack(f"<{len(sizes)}Q", *sizes)
        self._socket.sendall(header + pickled, socket.MSG_NOSIGNAL)

    def _read(self, size: int) -> memoryview:
        data = rest = memoryview(bytearray(size))
        while rest:
            if not (count := self._socket.recv_into(rest)):
                raise ConnectionResetError("The other process has gone")
            rest = rest[count:]
        return data

    def receive(self, copy: bool) -> Any:
        """Without `copy`, arrays are good only until the next message. Raises ConnectionError at the end."""
        length, count = _HEADER.unpack(self._read(_HEADER.size))
        body = self._read(8 * count + length)
        sizes = struct.unpack_from(f"<{count}Q", body)
        offsets = _offsets(sizes)
        self._reserve(offsets[-1])
        views = [self._view[offset : offset + size] for offset, size in zip(offsets, sizes)]
        return pickle.loads(body[8 * count :], buffers=map(bytearray, views) if copy else views)

    def close(self) -> None:
        self._socket.close()
        self._memory.close()
