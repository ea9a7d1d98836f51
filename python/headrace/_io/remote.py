"""Files at URLs. The extension module calls these for each scheme that has no file system in C++.

Each request is repeated while its failure may pass. What is raised is one of `errors`, and names the URL.
"""

from __future__ import annotations

import contextlib
import functools
import os
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from headrace import _core, errors
from headrace._io import s3, stores

_T = TypeVar("_T")

# The pause doubles after each attempt, so that a request is given up after 13 to 26 seconds.
_ATTEMPTS = 10
_FIRST_PAUSE_SECONDS = 0.05

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}

_LASTING_ERRORS: tuple[tuple[Any, type[errors.OpError]], ...] = (
    (FileNotFoundError, errors.NotFoundError),
    (PermissionError, errors.PermissionDeniedError),
    (FileExistsError, errors.AlreadyExistsError),
    ((IsADirectoryError, NotADirectoryError), errors.FailedPreconditionError),
    (NotImplementedError, errors.UnimplementedError),
    (MemoryError, errors.ResourceExhaustedError),
    ((ValueError, TypeError, LookupError, AttributeError), errors.InvalidArgumentError),
)
_LASTING_STATUSES = {401: errors.UnauthenticatedError, 403: errors.PermissionDeniedError, 404: errors.NotFoundError}
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)

# Not the shared generator, whose numbers belong to the user.
_jitter = random.SystemRandom()


def _locate(name: bytes) -> stores.Location:
    url = os.fsdecode(name)
    scheme = url.partition("://")[0].rpartition("::")[2]
    try:
        import fsspec

        if url.startswith(("s3://", "s3a://")):
            return s3.S3Location(url)
        if scheme in fsspec.available_protocols() or scheme in fsspec.registry:
            return stores.Location(url, *fsspec.core.url_to_fs(url))
        problem = f"fsspec has no file system for {scheme}://"
    except ImportError as error:
        problem = f"{error}. Install it with: pip install 'headrace[{_EXTRAS.get(scheme, 'fsspec')}]'"
        if scheme not in _EXTRAS and error.name != "fsspec":
            problem = str(error)  # fsspec's own words name the package.
    except Exception as error:
        raise errors.FailedPreconditionError(None, None, f"{url}: cannot set up its file system: {error}") from error
    raise errors.UnimplementedError(None, None, f"{url}: {problem}")


def _lasting_kind(error: Exception, status: int | None) -> type[errors.OpError] | None:
    """The class to raise, or None if another attempt may succeed."""
    if status is None:
        return next((kind for classes, kind in _LASTING_ERRORS if isinstance(error, classes)), None)
    return None if status in _PASSING_STATUSES else _LASTING_STATUSES.get(status, errors.FailedPreconditionError)


def _pause(seconds: float) -> None:
    end = time.monotonic() + seconds * _jitter.uniform(0.5, 1)
    while (left := end - time.monotonic()) > 0:
        _core.check_still_wanted()
        time.sleep(min(left, stores.POLL_SECONDS))


def _retry(location: stores.Location, attempt: Callable[[], _T], progress: Callable[[], int] = int) -> _T:
    """The count of attempts starts again whenever `progress` has grown."""
    failures = 0
    while True:
        before = progress()
        try:
            return attempt()
        except errors.OpError:
            raise
        except Exception as error:
            status, cause = location.explain(error)
            kind = _lasting_kind(error, status)
            failures = 1 if progress() > before else failures + 1
            if kind is errors.PermissionDeniedError:
                cause = f"access was refused ({cause}). Check the credentials and what they allow"
            if kind is None and failures == _ATTEMPTS:
                kind, cause = errors.UnavailableError, f"gave up after {failures} attempts: {cause}"
            if kind is not None:
                raise kind(None, None, f"{location.url}: {cause}") from error
        _pause(_FIRST_PAUSE_SECONDS * 2 ** (failures - 1))


def _download(location: stores.Location, transfer: stores.Transfer) -> list[bytes]:
    def attempt() -> None:
        if transfer.offset != transfer.end:
            location.fetch(transfer)
        if transfer.end is not None and transfer.offset < transfer.end:
            raise EOFError(f"the download broke off at byte {transfer.offset}")

    _retry(location, attempt, lambda: transfer.offset)
    return transfer.pieces


class Download:
    """An open file. Any number of threads may read it, and all get the version that was opened, or an error."""

    def __init__(self, url: bytes) -> None:
        self._url = url
        location = _locate(url)
        self._info = _retry(location, location.info)
        if self._info.is_directory:
            raise errors.FailedPreconditionError(None, None, f"{location.url} is a directory")
        if self._info.size < 0:
            raise location.has_no_ranges()
        self.size = self._info.size

    def read(self, start: int, end: int) -> list[bytes]:
        # Located anew, since a forked child cannot use its parent's connections.
        return _download(_locate(self._url), stores.Transfer(start, end, self._info))


def read_whole(url: bytes) -> list[bytes]:
    return _download(_locate(url), stores.Transfer())


class Upload:
    """A file that appears at `finish`, and never if this is dropped first or anything fails."""

    def __init__(self, url: bytes) -> None:
        self._location = _locate(url)
        self._process = os.getpid()
        self._uploader: stores.Uploader | None = self._location.uploader(functools.partial(_retry, self._location))

    @contextlib.contextmanager
    def _taken(self) -> Iterator[stores.Uploader]:
        if self._uploader is None or self._process != os.getpid():
            message = f"{self._location.url}: the upload has ended, or is another process's"
            raise errors.FailedPreconditionError(None, None, message)
        uploader, self._uploader = self._uploader, None
        try:
            yield uploader
        except BaseException:
            uploader.abandon()  # Dropping it would not do, since the traceback holds it.
            raise

    def append(self, data: bytes) -> None:
        with self._taken() as uploader:
            uploader.append(data)
        self._uploader = uploader

    def finish(self) -> None:
        with self._taken() as uploader:
            uploader.finish()


def stat(url: bytes) -> stores.Info:
    location = _locate(url)
    return _retry(location, location.info)


def list_directory(url: bytes) -> list[bytes]:
    location = _locate(url)
    return list(map(os.fsencode, _retry(location, location.names)))


def check_reachable(url: bytes) -> None:
    location = _locate(url)
    _retry(location, location.check_reachable)


def make_directories(url: bytes) -> None:
    location = _locate(url)
    _retry(location, location.make_directories)


def remove(url: bytes) -> None:
    """Removes a file. One that is missing is an error, which an object store would not tell."""
    location = _locate(url)
    if stat(url).is_directory:
        raise errors.FailedPreconditionError(None, None, f"{location.url} is a directory")
    _retry(location, lambda: location.call("rm_file", location.path))


def remove_empty_directory(url: bytes) -> None:
    location = _locate(url)
    if not location.is_object_store and _retry(location, lambda: location.system.exists(location.path)):
        _retry(location, lambda: location.system.rmdir(location.path))
