"""One version of a file, open for pyarrow. It is never mapped: if it then shrank, the process would die of SIGBUS."""

from __future__ import annotations

import abc
import io
import os
import zlib
from typing import Any

from headrace import _core
from headrace._framework import errors
from headrace._io import paths
from headrace._sources.arrow_types import pyarrow

Version = tuple[int, ...]

_TAIL_BYTES = 4096


def changed(path: str) -> errors.OpError:
    return errors.AbortedError(None, None, f"{path} was changed or replaced while the dataset was reading it")


def version_of(path: str) -> Version:
    found = paths.stat(path)
    if found.is_directory:
        raise errors.InvalidArgumentError(None, None, f"{path} is a directory. Give it as a string, or name its files")
    if paths.is_remote(path):
        return found.length, found.mtime_nsec
    with paths.local(path, "read") as name, io.FileIO(name) as file:
        return _local_version(file.fileno())


def _local_version(descriptor: int) -> Version:
    """Its last bytes tell apart what a coarse clock does not. Inodes would too, but FUSE gives out new ones at will."""
    found = os.fstat(descriptor)
    tail = os.pread(descriptor, _TAIL_BYTES, max(found.st_size - _TAIL_BYTES, 0))
    return found.st_size, found.st_mtime_ns, zlib.crc32(tail)


class Input(abc.ABC):
    """It has one user at a time."""

    size: int
    stream: Any  # A pyarrow.NativeFile.

    @abc.abstractmethod
    def read(self, offset: int, size: int) -> Any:
        """A buffer of these bytes, or of fewer at the end."""

    @abc.abstractmethod
    def check(self) -> None:
        """Raises unless all that has been read was of the version that was asked for."""

    def close(self) -> None:
        self.stream.close()


class LocalInput(Input):
    """A file that is replaced by a rename can be read to its end, as it was."""

    def __init__(self, path: str, version: Version) -> None:
        self._path, self._version, self.size = path, version, version[0]
        with paths.local(path, "read") as name:
            self.stream = pyarrow().OSFile(paths.encoded(name))
            # pyarrow 18 hides its descriptor. If this later one finds the version, so did that.
            self._file = io.FileIO(name)

    def read(self, offset: int, size: int) -> Any:
        self.stream.seek(offset)
        return self.stream.read_buffer(max(min(size, self.size - offset), 0))

    def read_into(self, offset: int, memory: memoryview) -> None:
        while memory:
            if not (count := os.preadv(self._file.fileno(), [memory], offset)):
                raise OSError("the file ends too soon")
            offset, memory = offset + count, memory[count:]

    def check(self) -> None:
        if _local_version(self._file.fileno()) != self._version:
            raise changed(self._path)

    def close(self) -> None:
        self._file.close()
        super().close()


class RemoteInput(Input):
    """The handle stays with the version that it found. With `verify`, that is known to be `version`."""

    def __init__(self, path: str, version: Version, verify: bool) -> None:
        self._file = _core.open_for_reading(paths.encoded(path))
        self._failure: errors.OpError | None = None
        self.size = self._file.size
        if verify and version_of(path) != version:
            raise changed(path)
        self.stream = pyarrow().PythonFile(Stream(self), "r")

    def read(self, offset: int, size: int) -> Any:
        try:
            return self._file.read(offset, max(min(size, self.size - offset), 0))
        except errors.OpError as error:
            self._failure = error  # pyarrow may make an error of its own of it, which would look like damage.
            raise

    def check(self) -> None:
        if self._failure is not None:
            raise self._failure


class Stream(io.RawIOBase):
    """An Input as a Python file. Unbuffered, since pyarrow asks for just the ranges that it needs."""

    def __init__(self, source: Input) -> None:
        self._source: Any = source
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._source.size)[whence]
        return self._offset

    def read(self, size: int = -1) -> Any:
        data = self._source.read(self._offset, self._source.size if size < 0 else size)
        self._offset += len(data)
        return data

    def close(self) -> None:
        self._source = None
        super().close()
