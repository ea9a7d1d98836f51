"""`zip://member::URL` and `tar://member::URL`.

The archive is read like any other file, with its retries and its one version. Its index is read once, and a member is
unpacked once however its ranges are asked for. fsspec's own start again for each range.
"""

from __future__ import annotations

import abc
import collections
import contextlib
import functools
import io
import os
import posixpath
import struct
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from headrace import _core
from headrace._framework import errors
from headrace._io import stores, waiting

_Read = Callable[[int, int], bytes]  # The bytes from one offset to another, or to the end if that comes first.

_PIECE_BYTES = 4 << 20
# What is fetched around a header of a tar file, in the hope that the next ones are in it.
_HEADERS_BYTES = 1 << 20
_KEPT_INDEXES = 32
_MOST_LINKS = 40
# What comes before a member of a ZIP file: a signature, and the lengths of two fields that follow.
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_USUAL_HEADER_BYTES = 1 << 10


class _Stream(io.RawIOBase):
    def __init__(self, read: _Read, size: int) -> None:
        self._read = read
        self._size = size
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._offset = max(offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._offset, os.SEEK_END: self._size}[whence], 0)
        return self._offset

    def readinto(self, buffer: Any) -> int:
        data = self._read(self._offset, self._offset + len(buffer))
        buffer[: len(data)] = data
        self._offset += len(data)
        return len(data)


class _Unpacked:
    """Reads anywhere in a stream that can only be read in order, by keeping what it gave in a nameless file."""

    def __init__(self, start: Callable[[], IO[bytes]]) -> None:
        self._start = start
        self._stream: IO[bytes] | None = None
        self._kept = 0
        self._spool = tempfile.TemporaryFile(prefix="headrace-", buffering=0)  # noqa: SIM115

    def __del__(self) -> None:
        if hasattr(self, "_spool"):
            self._spool.close()

    def __call__(self, start: int, end: int) -> bytes:
        return os.pread(self._spool.fileno(), max(self.reach(end) - start, 0), start)

    def reach(self, end: int) -> int:
        """Unpacks the stream up to `end`. Returns that, or the stream's length if that is less."""
        if self._kept < end:
            with waiting.exclusively(self):
                self._fill(end)
        return min(end, self._kept)

    def _fill(self, end: int) -> None:
        # A stream is lost to a failure or a fork in mid-read. The next one writes the same bytes in the same places.
        stream, self._stream = self._stream or self._start(), None
        while self._kept < end and (piece := memoryview(stream.read(_PIECE_BYTES))):
            _core.check_still_wanted()
            while piece:
                piece = piece[os.pwrite(self._spool.fileno(), piece, stream.tell() - len(piece)) :]
            self._kept = max(self._kept, stream.tell())
        self._stream = stream


def _read(file: stores.Readable, start: int, end: int) -> bytes:
    end = min(end, file.info.size)
    return b"".join(file.read(start, end)) if start < end else b""


def _stream(file: stores.Readable, buffer_bytes: int) -> IO[bytes]:
    return io.BufferedReader(_Stream(functools.partial(_read, file), file.info.size), buffer_bytes)


def _normal(path: str) -> str:
    return posixpath.normpath("/" + path).lstrip("/")


class _Archive(abc.ABC):
    """The index of one version of an archive."""

    def __init__(self, file: stores.Readable) -> None:
        self._file = file
        self.folders: dict[str, set[str]] = {"": set()}

    def _enter(self, path: str, is_folder: bool) -> None:
        if is_folder:
            self.folders.setdefault(path, set())
        while path:
            path, name = posixpath.split(path)
            self.folders.setdefault(path, set()).add(name + "/" * is_folder)
            is_folder = True

    @abc.abstractmethod
    def info(self, path: str) -> stores.Info: ...

    @abc.abstractmethod
    def open(self, path: str) -> _Read: ...


class _Zip(_Archive):
    def __init__(self, file: stores.Readable, _url: str) -> None:
        super().__init__(file)
        with zipfile.ZipFile(_stream(file, io.DEFAULT_BUFFER_SIZE)) as archive:
            members = archive.infolist()
        self._members = {_normal(member.filename): member for member in members if not member.is_dir()}
        for member in members:
            self._enter(_normal(member.filename), member.is_dir())

    def info(self, path: str) -> stores.Info:
        if path not in self._members:
            raise FileNotFoundError
        return stores.Info(self._members[path].file_size, version=f"{self._members[path].CRC:08x}")

    def _packed(self, member: zipfile.ZipInfo, wanted_bytes: int) -> IO[bytes]:
        """A stream at the member's first byte. ZipFile's own would take turns with those of all other members."""
        if member.flag_bits & 1:
            raise NotImplementedError("it is encrypted")
        stream = _stream(self._file, min(_USUAL_HEADER_BYTES + wanted_bytes, _PIECE_BYTES))
        stream.seek(member.header_offset)
        signature, *lengths = _LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))
        if signature != b"PK\3\4":
            raise zipfile.BadZipFile(f"there is no member at byte {member.header_offset}")
        stream.seek(sum(lengths), os.SEEK_CUR)
        return stream

    def _unpack(self, member: zipfile.ZipInfo) -> IO[bytes]:
        return cast(IO[bytes], zipfile.ZipExtFile(self._packed(member, member.compress_size), "r", member))

    def open(self, path: str) -> _Read:
        member = self._members[path]
        if member.file_size <= _PIECE_BYTES:
            contents = functools.cache(lambda: self._unpack(member).read(member.file_size))
            return lambda start, end: contents()[start:end]
        if member.compress_type != zipfile.ZIP_STORED:
            return _Unpacked(lambda: self._unpack(member))
        first = self._packed(member, 0).tell()
        return lambda start, end: _read(self._file, first + start, first + end)


class _Tar(_Archive):
    def __init__(self, file: stores.Readable, url: str) -> None:
        from fsspec import compression, utils

        super().__init__(file)
        name = url.partition("?")[0]
        kind = "gzip" if name.endswith(".tgz") else utils.infer_compression(name)
        self._plain: _Read = functools.partial(_read, file)
        size = file.info.size
        if kind is not None:
            self._plain = unpacked = _Unpacked(lambda: compression.compr[kind](_stream(file, _PIECE_BYTES), mode="rb"))
            size = unpacked.reach(sys.maxsize)  # The checksum is at the end.
        stream = io.BufferedReader(_Stream(self._plain, size), _HEADERS_BYTES)
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            self._members = {_normal(member.name): member for member in archive}
            # tarfile takes a header that it cannot read for the end.
            if any(self._plain(archive.offset, archive.offset + tarfile.BLOCKSIZE)):
                raise tarfile.ReadError(f"the header at byte {archive.offset} is not valid")
        for path, member in self._members.items():
            self._enter(path, member.isdir())

    def _follow(self, path: str) -> tarfile.TarInfo:
        for _ in range(_MOST_LINKS):
            if path in self.folders:
                raise NotImplementedError("it is a link to a folder")
            if (member := self._members.get(path)) is None:
                break
            if member.issparse():
                raise NotImplementedError("it is a sparse file")
            if not member.issym() and not member.islnk():
                return member
            path = _normal(posixpath.join(posixpath.dirname(path) if member.issym() else "", member.linkname))
        raise FileNotFoundError

    def info(self, path: str) -> stores.Info:
        member = self._follow(path)
        return stores.Info(member.size, round(member.mtime * 1e6) * 1000, version=self._file.info.tag)

    def open(self, path: str) -> _Read:
        first = self._follow(path).offset_data
        return lambda start, end: self._plain(first + start, first + end)


_KINDS: dict[str, Callable[[stores.Readable, str], _Archive]] = {"zip": _Zip, "tar": _Tar}
PROTOCOLS = tuple(_KINDS)

# The most recently used is last.
_indexes: collections.OrderedDict[tuple[str, str], tuple[stores.Info, _Archive]] = collections.OrderedDict()


class MemberLocation(stores.Location):
    def __init__(
        self, url: str, protocol: str, path: str, archive_url: str, open_archive: Callable[[], stores.Readable]
    ) -> None:
        super().__init__(url)
        if settings := stores.settings(protocol):
            raise ValueError(f"{protocol}:// does not take the settings {sorted(settings)}")
        self._key = protocol, archive_url
        self._path = _normal(path)
        self._open_archive = open_archive

    @contextlib.contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        """Each decompressor has errors of its own. The store's are worded already, and the disk's have numbers."""
        with self.using_local_files():
            try:
                yield
            except (errors.OpError, NotImplementedError, MemoryError):
                raise
            except Exception as error:
                if getattr(error, "errno", None):
                    raise
                raise errors.DataLossError(None, None, f"{self.url}: the archive is damaged: {error}") from error

    def _archive(self) -> _Archive:
        protocol, url = self._key
        file = self._open_archive()
        with waiting.exclusively(self._key), self._reporting_damage():
            known = _indexes.pop(self._key, None)
            if known is None or known[0] != file.info:
                known = file.info, _KINDS[protocol](file, url)
            _indexes[self._key] = known
            while len(_indexes) > _KEPT_INDEXES:
                _indexes.popitem(last=False)
        return known[1]

    def info(self) -> stores.Info:
        archive = self._archive()
        return stores.DIRECTORY if self._path in archive.folders else archive.info(self._path)

    def names(self) -> list[str]:
        if (names := self._archive().folders.get(self._path)) is None:
            raise NotADirectoryError
        return list(names)

    def open(self) -> stores.Info:
        archive = self._archive()
        if self._path in archive.folders:
            raise IsADirectoryError("it is a directory")
        info = archive.info(self._path)
        with self._reporting_damage():
            self._read = archive.open(self._path)
        return info

    def fetch(self, transfer: stores.Transfer) -> None:
        if transfer.end is None:
            transfer.end = self.open().size
        with self._reporting_damage():
            for start, end in transfer.spans():
                transfer.add(self._read(start, end))
            if not transfer.is_done:
                raise EOFError(f"the member ends at byte {transfer.offset}")
