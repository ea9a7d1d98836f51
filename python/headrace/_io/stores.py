"""What every kind of store does with a URL. Each method is one attempt: `remote` repeats it and words its errors."""

from __future__ import annotations

import abc
import contextlib
import dataclasses
import email.utils
import errno
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

from headrace._framework import errors

_T = TypeVar("_T")

UNKNOWN_SIZE = -1
# The most that is asked of a client that holds each answer in memory.
_SPAN_BYTES = 32 << 20


class Info(NamedTuple):
    """The first four are the engine's FileInfo. Checkpoints and caches keep them, so their spelling is a format."""

    size: int
    modified_nanos: int = 0
    is_directory: bool = False
    version: str = ""
    # Stands for the contents of an open file, in a store whose version also changes with the metadata.
    generation: str = ""
    # The store unpacks the file as it sends it, so that `size` does not count the bytes that arrive.
    is_encoded: bool = False

    @property
    def tag(self) -> str:
        return self.generation or self.version

    @property
    def length(self) -> int | None:
        """How many bytes a download has, if that is known."""
        return None if self.size == UNKNOWN_SIZE or self.is_encoded else self.size

    def contradicts(self, other: Info) -> bool:
        """Whether the two cannot be of the same contents."""
        if None not in (self.length, other.length) and self.length != other.length:
            return True
        return bool(self.tag and other.tag) and self.tag != other.tag


DIRECTORY = Info(0, is_directory=True)


@dataclasses.dataclass
class Transfer:
    """A download in progress, of a range or of the whole file. A failed attempt leaves it where the next can go on."""

    offset: int = 0
    end: int | None = None  # None while the length of a whole file is not known.
    pinned: Info | None = None  # The file must still be this.
    is_whole: bool = False
    pieces: list[bytes] = dataclasses.field(default_factory=list)

    @property
    def is_done(self) -> bool:
        return self.offset == self.end

    def range(self) -> str | None:
        """The Range header for what is left. A file without a tag starts anew, lest two versions be joined."""
        can_resume = self.offset and self.pinned and self.pinned.tag
        if self.end is None or (self.is_whole and not can_resume):
            return None
        return f"bytes={self.offset}-{self.end - 1}"

    def spans(self) -> Iterator[tuple[int, int]]:
        """The next range to ask for, until the last has been added."""
        while self.end is not None and not self.is_done:
            start = self.offset
            yield start, min(self.end, start + _SPAN_BYTES)
            if self.offset == start:
                return

    def add(self, piece: bytes) -> None:
        if self.end is not None:
            piece = piece[: self.end - self.offset]
        self.keep(piece)
        self.offset += len(piece)

    def keep(self, piece: bytes) -> None:
        self.pieces.append(piece)

    def restart(self) -> None:
        self.pieces.clear()
        self.offset = 0


class Readable(Protocol):
    """An open file, which any number of threads may read."""

    info: Info

    def read(self, start: int, end: int) -> list[bytes]: ...


class Retry(Protocol):
    def __call__(self, attempt: Callable[[], _T], /, progress: Callable[[], int] = ...) -> _T: ...


class Uploader(Protocol):
    """The file appears at `finish`, and never if this is abandoned or dropped first."""

    def append(self, data: bytes) -> None: ...
    def finish(self) -> None: ...
    def abandon(self) -> None: ...


class Failure(NamedTuple):
    status: int | None  # The HTTP status that it amounts to.
    cause: str
    asked_seconds: float = 0  # How long the server wants to be left alone.


class StatusError(Exception):
    """An HTTP answer that is not a success."""

    def __init__(self, status: int, reason: str, headers: Mapping[str, str]) -> None:
        super().__init__(f"HTTP {status} {reason}".strip())
        self.status = status
        self.headers = headers


def _answer_behind(error: BaseException | None) -> Failure | None:
    """The HTTP answer that an error or one of its causes holds. Each client has its own names for that."""
    chain = []
    while error is not None:
        chain.append(error)
        error = error.__cause__
    if any(type(each).__module__ == "aiohttp.http_exceptions" for each in chain):
        return None  # Its parser gives the status 400 to an answer that broke off.
    for each in chain:
        for holder in (each, getattr(each, "response", None)):
            for name in ("status", "status_code", "code"):
                if isinstance(status := getattr(holder, name, None), int) and 400 <= status < 600:
                    return Failure(status, str(each), _seconds_asked(getattr(holder, "headers", None) or {}))
    return None


def _seconds_asked(headers: Mapping[str, str]) -> float:
    if spent := re.search(r"\br=0\s*;\s*t=(\d+)", headers.get("RateLimit", "")):
        return int(spent[1])
    after = headers.get("Retry-After", "")
    if date := email.utils.parsedate_tz(after):
        return max(email.utils.mktime_tz(date) - time.time(), 0)
    return int(after) if after.isdecimal() else 0


def _is_of_the_network(error: BaseException | None) -> bool:
    return isinstance(error, (ConnectionError, TimeoutError)) or type(error).__module__.startswith("aiohttp.")


class Location(abc.ABC):
    """A URL, usable in a forked child too. Only what is truly absent raises FileNotFoundError or has status 404."""

    def __init__(self, url: str) -> None:
        self.url = url

    @abc.abstractmethod
    def info(self) -> Info: ...

    @abc.abstractmethod
    def names(self) -> list[str]:
        """What a folder holds, with a slash after each folder. Anything but a folder is not found."""

    @abc.abstractmethod
    def fetch(self, transfer: Transfer) -> None:
        """Adds what is left of a transfer, or as much as arrives."""

    def open(self) -> Info:
        """What the transfers of an open file are pinned to."""
        return self.info()

    def uploader(self, retry: Retry) -> Uploader:
        raise self._read_only()

    def remove(self) -> None:
        raise self._read_only()

    def make_directories(self) -> None:
        raise self._read_only()

    def remove_empty_directory(self) -> None:
        raise self._read_only()

    def check_reachable(self) -> None:  # noqa: B027
        """Fails if nothing can exist here. In general that cannot be told."""

    def explain(self, error: Exception) -> Failure:
        """Looks at the causes too, since clients raise FileNotFoundError for much else than absence."""
        if answer := _answer_behind(error):
            if answer.status != 404:
                return answer
        elif not isinstance(error, (FileNotFoundError, NotADirectoryError)):
            return Failure(None, str(error) or type(error).__name__)
        elif _is_of_the_network(error.__cause__):
            return Failure(503, repr(error.__cause__))
        return Failure(404, "there is no such file or directory")

    def download(self, transfer: Transfer) -> None:
        """Completes a transfer or fails."""
        try:
            if not transfer.is_done:
                self.fetch(transfer)
        except Exception as error:
            if transfer.pinned is not None and self.explain(error).status in (404, 410, 412, 416):
                raise self.replaced() from error
            raise
        if transfer.end is not None and not transfer.is_done:
            raise EOFError(f"the download broke off at byte {transfer.offset}")

    def admit(self, transfer: Transfer, answer: Info, start: int) -> None:
        """Checks that bytes of the file `answer`, from `start` on, are the next of a transfer."""
        if transfer.pinned is None:
            transfer.pinned = answer
        elif transfer.pinned.contradicts(answer):
            raise self.replaced()
        if transfer.end is None:
            transfer.end = answer.length
        if start == 0 and transfer.is_whole:
            transfer.restart()
        elif start != transfer.offset or answer.is_encoded:
            raise self.has_no_ranges()

    @contextlib.contextmanager
    def using_local_files(self) -> Iterator[None]:
        """Keeps a failure of the local disk from being taken for the store's answer."""
        try:
            yield
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            kind = errors.ResourceExhaustedError if is_full else errors.FailedPreconditionError
            raise kind(None, None, f"{self.url}: cannot keep a local copy: {error}") from error

    def replaced(self) -> errors.OpError:
        return errors.AbortedError(None, None, f"{self.url} has been replaced or removed since it was opened")

    def has_no_ranges(self) -> errors.OpError:
        message = f"{self.url} cannot be read in parts. Put simplecache:: before it, to download it first"
        return errors.FailedPreconditionError(None, None, message)

    def _read_only(self) -> errors.OpError:
        return errors.UnimplementedError(None, None, f"{self.url} can only be read")


def settings(*protocols: str) -> dict[str, Any]:
    """What the user has told fsspec about a file system, under any of its names."""
    import fsspec

    return {name: value for protocol in protocols for name, value in fsspec.config.conf.get(protocol, {}).items()}
