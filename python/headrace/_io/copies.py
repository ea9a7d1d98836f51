"""`simplecache::URL` and `filecache::URL`: a file is downloaded once, and read from a local copy.

fsspec's own keep a folder for each thread, take a broken download for the file, and do not notice a new version.
"""

from __future__ import annotations

import hashlib
import multiprocessing.util
import os
import tempfile
from typing import IO

from headrace._io import stores, waiting

PROTOCOLS = ("simplecache", "filecache")
# The last three say how stale a copy may be. These copies never are.
_SETTINGS = {"cache_storage", "cache_check", "check_files", "expiry_time"}


class _TransferToFile(stores.Transfer):
    def __init__(self, location: stores.Location, info: stores.Info, file: IO[bytes]) -> None:
        super().__init__(0, info.length, info, is_whole=True)
        self._location = location
        self._file = file

    def keep(self, piece: bytes) -> None:
        with self._location.using_local_files():
            self._file.write(piece)

    def restart(self) -> None:
        super().restart()
        self._file.seek(0)
        self._file.truncate()


def _folders(protocol: str) -> list[str]:
    """Where copies are looked for. New ones go in the last."""
    settings = stores.settings(protocol)
    if unknown := settings.keys() - _SETTINGS:
        raise ValueError(f"{protocol}:: does not take the settings {sorted(unknown)}")
    storage = settings.get("cache_storage", "TMP")
    if storage == "TMP":
        # Unlike tempfile's folders, this one is also removed by a worker process, and never by a forked child.
        with waiting.exclusively(_folders):
            return [multiprocessing.util.get_temp_dir()]
    return [os.fspath(storage)] if isinstance(storage, (str, os.PathLike)) else list(storage)


class CopiedLocation(stores.Location):
    """All but reading is left to the origin."""

    def __init__(self, url: str, protocol: str, origin: stores.Location, retry: stores.Retry) -> None:
        super().__init__(url)
        self._protocol = protocol
        self._origin = origin
        self._retry = retry
        self._descriptor = -1

    def __del__(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def open(self) -> stores.Info:
        info = self.info()
        if info.is_directory:
            return info
        identity = repr((self._origin.url, info.size, info.tag or info.modified_nanos))
        name = "headrace-" + hashlib.sha256(identity.encode()).hexdigest()
        with waiting.exclusively(name), self.using_local_files():
            paths = [os.path.join(folder, name) for folder in _folders(self._protocol)]
            path = next(filter(os.path.exists, paths), None) or self._copy(info, paths[-1])
            self._descriptor = os.open(path, os.O_RDONLY)
        return info._replace(size=os.fstat(self._descriptor).st_size, is_encoded=False)

    def _copy(self, info: stores.Info, path: str) -> str:
        """The copy gets its name only once it is whole, so other processes may share the folder."""
        os.makedirs(folder := os.path.dirname(path), exist_ok=True)
        with (
            tempfile.TemporaryDirectory(".partial", ".headrace-", folder) as private,
            open(os.path.join(private, "copy"), "wb") as file,
        ):
            transfer = _TransferToFile(self, info, file)
            self._retry(lambda: self._origin.download(transfer), lambda: transfer.offset)
            file.flush()
            os.fsync(file.fileno())
            os.replace(file.name, path)
        return path

    def fetch(self, transfer: stores.Transfer) -> None:
        if transfer.end is None:
            if (info := self.open()).is_directory:
                raise IsADirectoryError("it is a directory")
            transfer.end = info.size
        for start, end in transfer.spans():
            transfer.add(os.pread(self._descriptor, end - start, start))

    def info(self) -> stores.Info:
        return self._origin.info()

    def names(self) -> list[str]:
        return self._origin.names()

    def uploader(self, retry: stores.Retry) -> stores.Uploader:
        return self._origin.uploader(retry)

    def remove(self) -> None:
        self._origin.remove()

    def make_directories(self) -> None:
        self._origin.make_directories()

    def remove_empty_directory(self) -> None:
        self._origin.remove_empty_directory()

    def check_reachable(self) -> None:
        self._origin.check_reachable()

    def explain(self, error: Exception) -> stores.Failure:
        return self._origin.explain(error)
