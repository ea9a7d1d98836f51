"""Any of fsspec's file systems, through the methods that they all have. The well-known stores refine this."""

from __future__ import annotations

import abc
import datetime
import os
import posixpath
import secrets
import tempfile
import threading
from collections.abc import Iterable
from typing import Any, ClassVar

from headrace._io import stores, waiting


def _nanos(time: Any) -> int:
    if isinstance(time, datetime.datetime):
        time = time.timestamp()
    return round(time * 1e6) * 1000 if isinstance(time, (int, float)) else 0


def info_from(details: dict[str, Any]) -> stores.Info:
    """fsspec fixes the keys for the size and the type, but each file system has its own for the rest."""

    def first(*keys: str) -> Any:
        return next((details[key] for key in keys if details.get(key)), None)

    time = first("mtime", "LastModified", "last_modified", "updated", "Last-Modified", "created")
    version = first("ETag", "etag", "generation") or (time if isinstance(time, str) else "")
    size = stores.UNKNOWN_SIZE if details.get("size") is None else int(details["size"])
    return stores.Info(size, _nanos(time), details["type"] == "directory", str(version))


class FsspecLocation(stores.Location):
    path: str  # As the file system spells it.

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._connection = self._user(), self._connect()

    def _user(self) -> tuple[int, ...]:
        """Who may share a client. fsspec makes most of its file systems for one thread."""
        return os.getpid(), threading.get_ident()

    def _connect(self) -> Any:
        import fsspec

        system, self.path = fsspec.core.url_to_fs(self.url)
        return system

    @property
    def system(self) -> Any:
        user, system = self._connection
        if user != self._user():
            _, system = self._connection = self._user(), self._connect()
        return system

    @property
    def is_object_store(self) -> bool:
        """Whether it has no real directories, and shows an upload only once it is whole."""
        return bool(self.system.async_impl)

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        from fsspec.asyn import AsyncFileSystem

        if isinstance(system := self.system, AsyncFileSystem):
            return waiting.run(getattr(system, f"_{method}")(*arguments, **keywords), system.loop)
        return getattr(system, method)(*arguments, **keywords)

    def info(self) -> stores.Info:
        self.system.invalidate_cache()
        return info_from(self.call("info", self.path))

    def names(self) -> list[str]:
        self.system.invalidate_cache()
        names = self.names_of(self.call("ls", self.path, detail=True))
        if not names and not self.info().is_directory:
            raise NotADirectoryError
        return names

    def names_of(self, entries: Iterable[dict[str, Any]]) -> list[str]:
        """Leaves out the path itself, as which a file lists, and so may the marker of a folder."""
        paths = {(entry["name"].rstrip("/"), entry["type"] == "directory") for entry in entries}
        own = self.path.strip("/")
        return [posixpath.basename(path) + "/" * is_folder for path, is_folder in paths if path.lstrip("/") != own]

    def fetch(self, transfer: stores.Transfer) -> None:
        if transfer.end is None:
            transfer.add(self.call("cat_file", self.path))
        for start, end in transfer.spans():
            piece = self.call("cat_file", self.path, start=start, end=end)
            if self.info() != transfer.pinned:
                raise self.replaced()
            if start and len(piece) > end - start:
                raise self.has_no_ranges()
            transfer.add(piece)

    def uploader(self, retry: stores.Retry) -> stores.Uploader:
        return _SpooledUploader(self, retry)

    def remove(self) -> None:
        self.call("rm_file", self.path)

    def make_directories(self) -> None:
        # In an object store, fsspec would create a bucket whose name was mistyped.
        if self.is_object_store:
            self.check_reachable()
        else:
            self.system.makedirs(self.path, exist_ok=True)

    def remove_empty_directory(self) -> None:
        if not self.is_object_store:
            self.system.rmdir(self.path)


_clients: dict[tuple[Any, ...], Any] = {}


class SharedClientLocation(FsspecLocation):
    """One client serves all threads. It is made once for each process and for each value of the user's settings."""

    protocols: ClassVar[tuple[str, ...]]
    # How the environment variables start from which a new client takes its server and its credentials.
    variables: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def _make_client(self) -> Any: ...

    def _user(self) -> tuple[int, ...]:
        return (os.getpid(),)

    def _connect(self) -> Any:
        environment = tuple((name, os.environ.get(name)) for name in os.environ if name.startswith(self.variables))
        key = (type(self), os.getpid(), repr(stores.settings(*self.protocols)), environment)
        if key not in _clients:
            with waiting.exclusively(key):
                if key not in _clients:
                    _clients[key] = self._make_client()
        return _clients[key]


class _SpooledUploader:
    """Collects the bytes in a local file, since that is the one upload that every file system can repeat."""

    def __init__(self, location: FsspecLocation, retry: stores.Retry) -> None:
        self._location = location
        self._retry = retry
        with location.using_local_files():
            self._spool = tempfile.NamedTemporaryFile(prefix="headrace-", buffering=0)  # noqa: SIM115

    def append(self, data: bytes) -> None:
        rest = memoryview(data)
        with self._location.using_local_files():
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
