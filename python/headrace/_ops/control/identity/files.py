"""Files that a callback holds: by name, open, or mapped into memory."""

from __future__ import annotations

import bisect
import functools
import hashlib
import os
import re
import stat
from typing import NamedTuple

_WHOLE_FILE_BYTES = 4 << 20
_PIECES, _PIECE_BYTES = 32, 4096
_SUFFIX = re.compile(r"[^/]\.[A-Za-z]\w{0,11}$")
_ROOTED = re.compile(r"(?:\.{0,2}|~|\w+:/)/[^\s/][^\n\0]*")
_RELATIVE = re.compile(r"[\w.-]+/\S+")
# Shared memory has a new name in each run, and a library's constants are no file of the user's.
_NO_DATA_FILE = re.compile(r" \(deleted\)$|^/dev/(?!shm/)|^/dev/shm/(psm|torch)_|\.so[.\d]*$")


def is_path(text: str) -> bool:
    """By its spelling alone, since a file that exists in one run, such as a log, may not in another."""
    if "/" not in text or len(text) > 4096:
        return False
    return bool(_ROOTED.fullmatch(text) or (_RELATIVE.fullmatch(text) and _SUFFIX.search(text)))


def has_lasting_name(path: str) -> bool:
    return path.startswith("/") and not _NO_DATA_FILE.search(path)


def split_folder(paths: list[str], are_files: bool) -> tuple[str, bytes]:
    """The folder that holds all of `paths`, and a digest of their names within it."""
    first, last = min(paths), max(paths)
    if not are_files and not _SUFFIX.search(first) and all(each.startswith(first + "/") for each in {*paths} - {first}):
        folder = first
    else:
        folder = first[: first.rfind("/") + 1]
        while not last.startswith(folder):
            folder = folder[: folder.rfind("/", 0, -1) + 1]
    names = ("\0" + "\0".join(paths)).replace("\0" + folder, "\0")
    return folder.rstrip("/") or folder or ".", hashlib.sha256(names.encode(errors="surrogatepass")).digest()


class Contents(NamedTuple):
    size: int
    digest: bytes
    bytes_read: int
    time: int | None  # When it last changed, if the digest is only of a sample.


def contents(descriptor: int) -> Contents:
    """Leaves the descriptor's position alone, and maps nothing."""
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise TypeError("it is no regular file")
    size, digest = status.st_size, hashlib.sha256()
    if size <= _WHOLE_FILE_BYTES:
        digest.update(os.pread(descriptor, size, 0))
        return Contents(size, digest.digest(), size, None)
    for piece in range(_PIECES):
        digest.update(os.pread(descriptor, _PIECE_BYTES, (size - _PIECE_BYTES) * piece // (_PIECES - 1)))
    return Contents(size, digest.digest(), _PIECES * _PIECE_BYTES, int(status.st_mtime))


class Place(NamedTuple):
    path: str
    offset: int
    may_differ: bool  # From the file, since writes to this memory stay private.


class Files:
    """What is known of files while one identity is taken."""

    def __init__(self) -> None:
        self._contents: dict[str, Contents] = {}

    def read(self, path: str) -> Contents:
        if (known := self._contents.get(path)) is not None:
            return known._replace(bytes_read=0)
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return self._contents.setdefault(path, contents(descriptor))
        finally:
            os.close(descriptor)

    @functools.cached_property
    def _maps(self) -> list[tuple[int, int, Place]]:
        try:
            with open("/proc/self/maps", "rb") as file:
                rows = [
                    line.split(None, 5) for line in file.read().splitlines() if b" /" in line and b".so." not in line
                ]
        except OSError:
            return []
        maps = []
        for addresses, access, offset, _, _, name in rows:
            if has_lasting_name(path := os.fsdecode(name)):
                start, end = (int(each, 16) for each in addresses.split(b"-"))
                maps.append((start, end, Place(path, int(offset, 16), access[1::2] == b"wp")))
        return maps

    def mapped_at(self, address: int) -> Place | None:
        """The kernel knows this whichever library made the map, and however many views lie between."""
        index = bisect.bisect_right(self._maps, address, key=lambda each: each[0]) - 1
        if index < 0 or address >= self._maps[index][1]:
            return None
        start, _, place = self._maps[index]
        return place._replace(offset=place.offset + address - start)
