"""Files at URLs. The extension module calls these for each scheme that has no file system in C++.

Each request is repeated while its failure may pass. What is raised is one of `errors`, and names the URL.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import random
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from headrace._framework import errors
from headrace._io import any_store, archives, copies, gcs, hub, s3, stores, waiting, web

_T = TypeVar("_T")

# The pause doubles after each attempt, so that a request is given up after 13 to 26 seconds.
_ATTEMPTS = 10
_FIRST_PAUSE_SECONDS = 0.05
# A server may ask for longer pauses, up to this much in all. The Hub counts requests in periods of five minutes.
_MOST_ASKED_SECONDS = 360

_STORES: dict[str, Callable[[str], stores.Location]] = {
    "s3": s3.S3Location,
    "s3a": s3.S3Location,
    "gs": gcs.GcsLocation,
    "gcs": gcs.GcsLocation,
    "hf": hub.HubLocation,
    "http": web.WebLocation,
    "https": web.WebLocation,
}
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}

_LASTING_ERRORS: tuple[tuple[Any, type[errors.OpError] | None], ...] = (
    (json.JSONDecodeError, None),  # The answer was cut short, or came from a proxy.
    (PermissionError, errors.PermissionDeniedError),
    (FileExistsError, errors.AlreadyExistsError),
    (IsADirectoryError, errors.FailedPreconditionError),
    (NotImplementedError, errors.UnimplementedError),
    (MemoryError, errors.ResourceExhaustedError),
    ((ValueError, TypeError, LookupError, AttributeError), errors.InvalidArgumentError),
)
_LASTING_STATUSES = {
    401: errors.UnauthenticatedError,
    403: errors.PermissionDeniedError,
    404: errors.NotFoundError,
    410: errors.NotFoundError,
    501: errors.UnimplementedError,
}

# Not the shared generator, whose numbers belong to the user.
_jitter = random.SystemRandom()


def _locate(name: bytes | str) -> stores.Location:
    url = os.fsdecode(name)
    scheme = re.split("://|::", url)[0] if re.match(r"[\w+-]+(://|::)", url) else "file"
    try:
        import fsspec

        if scheme in fsspec.available_protocols() or scheme in fsspec.registry:
            return _location_of(scheme, url)
        problem = f"fsspec has no file system for {scheme}://"
    except errors.OpError:
        raise
    except ImportError as error:
        problem = f"{error}. Install it with: pip install 'headrace[{_EXTRAS.get(scheme, 'fsspec')}]'"
        if scheme not in _EXTRAS and error.name != "fsspec":
            problem = str(error)  # fsspec's own words name the package.
    except Exception as error:
        raise errors.FailedPreconditionError(None, None, f"{url}: cannot set up its file system: {error}") from error
    raise errors.UnimplementedError(None, None, f"{url}: {problem}")


def _location_of(scheme: str, url: str) -> stores.Location:
    link, _, inner = url.partition("::")
    path = link.partition("://")[2]
    if inner and scheme in archives.PROTOCOLS:
        return archives.MemberLocation(url, scheme, path, inner, lambda: Download(inner))
    if inner and scheme in copies.PROTOCOLS and not path:
        origin = _locate(inner)
        return copies.CopiedLocation(url, scheme, origin, functools.partial(_retry, origin))
    if scheme in _STORES and not url.startswith("hf://buckets/"):
        return _STORES[scheme](url)
    return any_store.FsspecLocation(url)


def _lasting_kind(error: Exception, status: int | None) -> type[errors.OpError] | None:
    """The class to raise, or None if another attempt may succeed."""
    if status in _LASTING_STATUSES:
        return _LASTING_STATUSES[status]
    if status is not None:
        return None if status in (408, 425, 429) or status >= 500 else errors.FailedPreconditionError
    return next((kind for classes, kind in _LASTING_ERRORS if isinstance(error, classes)), None)


def _retry(location: stores.Location, attempt: Callable[[], _T], progress: Callable[[], int] = int) -> _T:
    """The count of attempts starts again whenever `progress` is higher than it has been."""
    failures, asked_seconds, furthest = 0, 0.0, progress()
    while True:
        try:
            return attempt()
        except errors.OpError:
            raise
        except Exception as error:
            status, cause, asked = location.explain(error)
            kind = _lasting_kind(error, status)
            if progress() > furthest:
                failures, asked_seconds, furthest = 0, 0.0, progress()
            failures += 1
            asked_seconds += asked
            if kind is errors.PermissionDeniedError:
                cause = f"access was refused ({cause}). Check the credentials and what they allow"
            if kind is None and failures == _ATTEMPTS:
                kind, cause = errors.UnavailableError, f"gave up after {failures} attempts: {cause}"
            if kind is None and asked_seconds > _MOST_ASKED_SECONDS:
                kind, cause = errors.UnavailableError, f"the server asks for a pause of {asked:.0f} s: {cause}"
            if kind is not None:
                raise kind(None, None, f"{location.url}: {cause}") from error
        waiting.sleep(asked + _FIRST_PAUSE_SECONDS * 2 ** (failures - 1) * _jitter.uniform(0.5, 1))


def _download(location: stores.Location, transfer: stores.Transfer) -> list[bytes]:
    _retry(location, lambda: location.download(transfer), lambda: transfer.offset)
    return transfer.pieces


class Download:
    """An open file. Any number of threads may read it, and all get the version that was opened, or an error."""

    def __init__(self, url: bytes | str) -> None:
        self._location = location = _locate(url)
        self.info = _retry(location, location.open)
        if self.info.is_directory:
            message = f"{location.url} is a directory. For a reader to take its files, end it with a slash"
            raise errors.FailedPreconditionError(None, None, message)
        if self.info.length is None:
            raise location.has_no_ranges()
        self.size = self.info.size

    def read(self, start: int, end: int) -> list[bytes]:
        return _download(self._location, stores.Transfer(start, end, self.info))


def read_whole(url: bytes) -> list[bytes]:
    return _download(_locate(url), stores.Transfer(is_whole=True))


class Upload:
    """A file that appears at `finish`, and never if this is dropped first or anything fails."""

    def __init__(self, url: bytes) -> None:
        self._location = _locate(url)
        self._process = os.getpid()
        self._ending = "has ended, or is another process's"
        retry = functools.partial(_retry, self._location)
        self._uploader: stores.Uploader | None = _retry(self._location, lambda: self._location.uploader(retry))

    @contextlib.contextmanager
    def _taken(self) -> Iterator[stores.Uploader]:
        if self._uploader is None or self._process != os.getpid():
            message = f"{self._location.url}: the upload {self._ending}"
            raise errors.FailedPreconditionError(None, None, message)
        uploader, self._uploader = self._uploader, None
        try:
            yield uploader
        except BaseException as error:
            self._ending = f"failed before: {error}"  # The error of close() takes the place of this one.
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
    """The name of a folder ends with a slash. A file, like a folder that is missing, is not found."""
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
    with contextlib.suppress(errors.NotFoundError):  # An attempt whose answer was lost has removed it.
        _retry(location, location.remove)


def remove_empty_directory(url: bytes) -> None:
    location = _locate(url)
    with contextlib.suppress(errors.NotFoundError):  # In some stores a folder goes with its last file.
        _retry(location, location.remove_empty_directory)
