"""Single attempts at operations on a URL, through fsspec. `remote` repeats them and words their errors."""

from __future__ import annotations

import asyncio
import concurrent.futures
import dataclasses
import datetime
import os
import posixpath
import secrets
import tempfile
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, Protocol, TypeVar

from headrace import _core, errors

_T = TypeVar("_T")

POLL_SECONDS = 0.05


class Info(NamedTuple):
    size: int
    modified_nanos: int
    is_directory: bool
    version: str


@dataclasses.dataclass
class Transfer:
    """A download in progress. An attempt that fails leaves it where the next can go on."""

    offset: int = 0
    end: int | None = None  # None for the whole file.
    pinned: Info | None = None  # The file must still be this.
    pieces: list[bytes] = dataclasses.field(default_factory=list)

    def add(self, piece: bytes) -> None:
        self.pieces.append(piece)
        self.offset += len(piece)


class Retry(Protocol):
    def __call__(self, attempt: Callable[[], _T], /) -> _T: ...


class Uploader(Protocol):
    """The file appears at `finish`, and never if this is abandoned or dropped first."""

    def append(self, data: bytes) -> None: ...
    def finish(self) -> None: ...
    def abandon(self) -> None: ...


def wait_for(coroutine: Coroutine[Any, Any, _T], loop: asyncio.AbstractEventLoop) -> _T:
    """Runs it on fsspec's thread, and gives it up once the pipeline is cancelled."""
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        while not concurrent.futures.wait([future], POLL_SECONDS).done:
            _core.check_still_wanted()
        return future.result()
    finally:
        future.cancel()


def _nanos(time: Any) -> int:
    if isinstance(time, datetime.datetime):
        time = time.timestamp()
    return round(time * 1e6) * 1000 if isinstance(time, (int, float)) else 0


def info_from(details: dict[str, Any]) -> Info:
    """fsspec fixes the keys for the size and the type, but each file system has its own for the rest."""

    def first(*keys: str) -> Any:
        return next((details[key] for key in keys if details.get(key)), None)

    time = first("mtime", "LastModified", "last_modified", "updated", "Last-Modified", "created")
    version = first("ETag", "etag", "generation") or (time if isinstance(time, str) else "")
    size = details.get("size")
    return Info(-1 if size is None else int(size), _nanos(time), details["type"] == "directory", str(version))


class Location:
    """A path within any of fsspec's file systems."""

    def __init__(self, url: str, system: Any, path: str) -> None:
        from fsspec.asyn import AsyncFileSystem

        self.url = url
        self.system = system
        self.path = path
        # The asynchronous ones have no real directories, and show an upload only once it is whole.
        self.is_object_store = isinstance(system, AsyncFileSystem)

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        if self.is_object_store:
            return wait_for(getattr(self.system, f"_{method}")(*arguments, **keywords), self.system.loop)
        return getattr(self.system, method)(*arguments, **keywords)

    def info(self) -> Info:
        self.system.invalidate_cache()
        return info_from(self.call("info", self.path))

    def names(self) -> list[str]:
        self.system.invalidate_cache()
        paths = {path.rstrip("/") for path in self.call("ls", self.path, detail=False)}
        # A file lists as itself, and so may the marker of a directory.
        return [posixpath.basename(path) for path in paths - {self.path.rstrip("/")}]

    def fetch(self, transfer: Transfer) -> None:
        if transfer.end is None:
            transfer.add(self.call("cat_file", self.path))
            return
        piece = self.call("cat_file", self.path, start=transfer.offset, end=transfer.end)
        if self.info() != transfer.pinned:
            raise self.replaced()
        if len(piece) > transfer.end - transfer.offset:
            raise self.has_no_ranges()
        transfer.add(piece)

    def replaced(self) -> errors.OpError:
        return errors.AbortedError(None, None, f"{self.url} has been replaced since it was opened")

    def has_no_ranges(self) -> errors.OpError:
        message = f"{self.url} cannot be read in parts. Put simplecache:: before it, to download it first"
        return errors.FailedPreconditionError(None, None, message)

    def check_reachable(self) -> None:
        """Fails if nothing can exist here. In general that cannot be told."""

    def make_directories(self) -> None:
        # In an object store, fsspec would create a bucket whose name was mistyped.
        if self.is_object_store:
            self.check_reachable()
        else:
            self.system.makedirs(self.path, exist_ok=True)

    def uploader(self, retry: Retry) -> Uploader:
        return _SpooledUploader(self, retry)

    def explain(self, error: Exception) -> tuple[int | None, str]:
        """The HTTP status behind an error, if it has one, and its cause in words."""
        statuses = (getattr(error, name, None) for name in ("status", "status_code", "code"))
        status = next((each for each in statuses if isinstance(each, int) and 400 <= each < 600), None)
        if isinstance(error, FileNotFoundError):
            return status, "there is no such file or directory"
        return status, str(error) or type(error).__name__


class _SpooledUploader:
    """Collects the bytes in a local file, since that is the one upload that every file system can repeat."""

    def __init__(self, location: Location, retry: Retry) -> None:
        self._location = location
        self._retry = retry
        self._spool = tempfile.NamedTemporaryFile(prefix="headrace-", buffering=0)  # noqa: SIM115

    def append(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._spool.fileno(), rest) :]

    def finish(self) -> None:
        location = self._location
        private = posixpath.join(posixpath.dirname(location.path), f".headrace-{secrets.token_hex(8)}.partial")
        target = location.path if location.is_object_store else private
        with self._spool:
            self._retry(lambda: location.call("put_file", self._spool.name, target))
        if target is private:
            self._retry(lambda: location.system.mv(private, location.path))

    def abandon(self) -> None:
        self._spool.close()
