"""Python file objects over headrace's file systems."""

from __future__ import annotations

import atexit
import codecs
import contextlib
import io
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from headrace import _core
from headrace._framework import errors, forks
from headrace._io import paths

_BUFFER_BYTES = 1 << 18


class _Source(io.RawIOBase):
    def __init__(self, path: bytes) -> None:
        self._file = _core.open_for_reading(path)
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = offset + (self._offset if whence == os.SEEK_CUR else 0)
        return self._offset

    def _take(self, size: int) -> bytes:
        data = self._file.read(self._offset, size)
        self._offset += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(max(self._file.size - self._offset, 0)) + super().readall()


class _Stream(io.RawIOBase):
    def __init__(self, stream: _core.InputStream) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Sink(io.RawIOBase):
    def __init__(self, path: bytes) -> None:
        self._file = None  # For close(), which runs even if opening fails.
        self._forks = forks.count
        self._file = _core.open_for_writing(path)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        assert self._file is not None
        self._file.append(bytes(data))
        return len(data)

    def close(self) -> None:
        file, self._file = self._file, None
        super().close()
        if file is not None and self._forks == forks.count:
            file.close()


class Writer(io.BufferedWriter):
    """Belongs to the process that opened it. A forked child has a copy of its buffer, and must not write that.

    Its owner must close it, in `__del__` at the latest. `ending` gives the bytes that are written then.
    """

    def __init__(
        self, raw: io.RawIOBase, buffer_size: int, is_remote: bool = False, ending: Callable[[], bytes] = bytes
    ) -> None:
        self._forks = forks.count
        self.is_remote = is_remote
        self._ending = ending
        self._closing = threading.RLock()
        super().__init__(raw, buffer_size)
        _open_writers.add(self)

    @property
    def inherited(self) -> bool:
        return self._forks != forks.count

    def check_own(self) -> None:
        if self._forks != forks.count:
            message = "This file was opened for writing before a fork, and stays the parent's. Open one in the child"
            raise errors.FailedPreconditionError(None, None, message)

    def flush(self) -> None:
        if not self.inherited:
            super().flush()

    def close(self) -> None:
        if self.inherited:
            _open_writers.discard(self)
            self.raw.close()
        elif self.is_remote and _is_fsspec_thread():
            # The collector may run a `__del__` there, and the upload needs that thread. An exit waits for this one.
            threading.Thread(target=self.close, name="headrace-close", daemon=False).start()
        else:
            with self._closing, contextlib.ExitStack() as last:
                last.callback(_open_writers.discard, self)
                last.callback(super().close)
                if not self.closed:
                    self.write(self._ending())


# Holding them keeps the collector from closing a file before the buffer that is in front of it.
_open_writers: set[Writer] = set()


def _is_fsspec_thread() -> bool:
    return threading.current_thread() in getattr(sys.modules.get("fsspec.asyn"), "iothread", ())


def _save_at_exit() -> None:
    """An upload needs threads that are gone when its owner's `__del__` runs. A local file can stay open until then."""
    with contextlib.ExitStack() as each:
        for writer in _open_writers.copy():
            each.callback(writer.close if writer.is_remote else writer.flush)


# Handlers run last to first, and clients close their connections in weakref's, which its first use registers.
weakref.finalize(_save_at_exit, int).detach()
atexit.register(_save_at_exit)


def open_for_reading(path: Any) -> io.BufferedReader:
    return io.BufferedReader(_Source(paths.encoded(path)), _BUFFER_BYTES)


def open_decompressed(path: Any, compression_type: str | None = None) -> io.BufferedReader:
    """The bytes that a reader sees. Without a `compression_type`, the file's first bytes show it."""
    stream = _core.open_stream(paths.encoded(path), None if compression_type is None else compression_type.encode())
    return io.BufferedReader(_Stream(stream), _BUFFER_BYTES)


def open_for_writing(path: Any, buffer_size: int = _BUFFER_BYTES, ending: Callable[[], bytes] = bytes) -> Writer:
    return Writer(_Sink(paths.encoded(path)), buffer_size, paths.is_remote(path), ending)


class GFile:
    """A file, opened when it is first used. `mode` is "r", "w" or "a", with an optional "b" and "+".

    Text is UTF-8, and is read without a byte order mark. Lines of text that end with CRLF are read
    with LF. Sizes and positions count bytes.
    """

    _writer: Writer | None = None

    def __init__(self, name: Any, mode: str = "r") -> None:
        self._name = name
        self._mode = mode
        self._access = mode.replace("b", "", 1)
        if self._access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(
                None, None, f"mode must be 'r', 'w' or 'a', with an optional 'b' and '+', not {mode!r}"
            )
        self._decoder = None if "b" in mode else codecs.getincrementaldecoder("utf-8")()
        self._reader: io.BufferedReader | None = None
        self._written = 0
        self._closed = False
        self._forks = forks.count

    @property
    def name(self) -> Any:
        return self._name

    @property
    def mode(self) -> str:
        return self._mode

    @property
    def closed(self) -> bool:
        return self._closed

    def readable(self) -> bool:
        return self._access not in ("w", "a")

    def writable(self) -> bool:
        return self._access[0] != "r"

    def seekable(self) -> bool:
        return self.readable()

    def _check(self, allowed: bool, action: str) -> None:
        if self._closed:
            raise errors.FailedPreconditionError(None, None, f"{self._name} has been closed")
        if not allowed:
            raise errors.PermissionDeniedError(None, None, f"Mode {self._mode!r} does not allow {action} {self._name}")

    def _input(self) -> io.BufferedReader:
        self._check(self.readable(), "reading")
        self.flush()
        if self._reader is None:
            self._reader = open_for_reading(self._name)
            if self._decoder is not None and self._reader.peek().startswith(codecs.BOM_UTF8):
                self._reader.read(len(codecs.BOM_UTF8))
        return self._reader

    def _output(self) -> Writer:
        self._check(self.writable(), "writing")
        if self._writer is None and self._access[0] == "w":
            self._writer = open_for_writing(self._name)
        elif self._writer is None:
            with paths.local(self._name, "appended to") as name:
                self._writer = Writer(io.FileIO(name, "a"), _BUFFER_BYTES)
                self._written = self._writer.tell()
        return self._writer

    def read(self, n: int | None = -1) -> Any:
        """Up to `n` bytes, or all that are left. Text is read on to the end of a character."""
        reader = self._input()
        data = reader.read(n)
        if self._decoder is None:
            return data
        text = self._decoder.decode(data)
        while self._decoder.getstate()[0]:
            byte = reader.read(1)
            text += self._decoder.decode(byte, final=not byte)
        return text

    def readline(self, size: int | None = -1) -> Any:
        """The next line with its line break, or an empty string at the end."""
        line = self._input().readline(size)
        return line if self._decoder is None else self._decoder.decode(line, final=True).replace("\r\n", "\n")

    def readlines(self) -> list[Any]:
        """All the lines that are left."""
        return list(self)

    def __iter__(self) -> GFile:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def write(self, file_content: Any) -> int:
        """Appends text or bytes, in either mode."""
        is_text = isinstance(file_content, str)
        writer = self._output()
        writer.check_own()
        count = writer.write(file_content.encode() if is_text else file_content)
        self._written += count
        return len(file_content) if is_text else count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Moves the position for reading: from the start (0), the current one (1) or the end (2)."""
        reader = self._input()
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise errors.InvalidArgumentError(None, None, f"whence must be 0, 1 or 2, not {whence}")
        position = offset + (self.size() if whence == os.SEEK_END else reader.tell() if whence == os.SEEK_CUR else 0)
        if position < 0:
            raise errors.InvalidArgumentError(None, None, f"Cannot seek to position {position} of {self._name}")
        return reader.seek(position)

    def tell(self) -> int:
        """The position for reading, or for writing if the mode allows only that."""
        if self.readable():
            return self._input().tell()
        self._output()
        return self._written

    def size(self) -> int:
        """The number of bytes in the file."""
        self.flush()
        return paths.stat(self._name).length

    def flush(self) -> None:
        """Hands what has been written to the file system."""
        if self._writer is not None:
            self._writer.flush()

    def close(self) -> None:
        """Finishes the file. One for writing exists afterwards, even if nothing was written."""
        try:
            if self._writer is not None:
                self._writer.close()
            elif self.writable() and not self._closed and self._forks == forks.count:
                self._output().close()
        finally:
            self._reader = self._writer = None
            self._closed = True

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, error_type: Any, *_: Any) -> None:
        # A block that fails before it writes leaves an existing file as it was.
        self._closed |= error_type is not None and self._writer is None
        self.close()

    def __del__(self) -> None:
        if self._writer is not None:
            self._writer.close()
