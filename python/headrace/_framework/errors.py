"""The errors that a pipeline raises while it runs."""

import errno
from typing import Any, ClassVar

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OpError(Exception):
    """The base of them all. `node_def` and `op` are whatever was passed, and None in ours."""

    _code: ClassVar[int] = UNKNOWN

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(node_def, op, message)
        self.node_def = node_def
        self.op = op
        self.message = message
        self.error_code = self._code if error_code is None else error_code

    def __str__(self) -> str:
        return self.message


class CancelledError(OpError):
    """The work was stopped before it was done."""

    _code = CANCELLED


class UnknownError(OpError):
    """A failure of no other kind, such as an exception in a Python callback."""

    _code = UNKNOWN


class InvalidArgumentError(OpError):
    """An op got a value or a shape that it cannot take."""

    _code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """The time allowed ran out."""

    _code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file or another named thing does not exist."""

    _code = NOT_FOUND


class AlreadyExistsError(OpError):
    """What was to be created exists."""

    _code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """The process may not do this."""

    _code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory or disk space ran out, or an input is past a limit."""

    _code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """The system is not in a state that allows this."""

    _code = FAILED_PRECONDITION


class AbortedError(OpError):
    """The operation gave up, and changed nothing."""

    _code = ABORTED


class OutOfRangeError(OpError):
    """An iterator has ended, or an index is past the end."""

    _code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """headrace does not support this."""

    _code = UNIMPLEMENTED


class InternalError(OpError):
    """One of headrace's own invariants is broken."""

    _code = INTERNAL


class UnavailableError(OpError):
    """A passing failure; trying again may work."""

    _code = UNAVAILABLE


class DataLossError(OpError):
    """Stored data is damaged."""

    _code = DATA_LOSS


class UnauthenticatedError(OpError):
    """Credentials are missing or were refused."""

    _code = UNAUTHENTICATED


# Tracebacks, pickles and the identities of callbacks give them their public names.
for _class in OpError, *OpError.__subclasses__():
    _class.__module__ = "headrace.errors"

_CLASSES = {cls._code: cls for cls in OpError.__subclasses__()}


def from_code(code: int, message: str) -> OpError:
    return _CLASSES.get(code, UnknownError)(None, None, message)


_CODES_OF_EXCEPTIONS = (
    ((ValueError, TypeError, StopIteration), INVALID_ARGUMENT),
    (MemoryError, RESOURCE_EXHAUSTED),
    (NotImplementedError, UNIMPLEMENTED),
)


def _is_outage(error: BaseException) -> bool:
    passing = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.EIO, errno.ESTALE)
    unreachable = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTUNREACH)
    # HTTP clients share no base class, but they agree on these names.
    holders = (error, getattr(error, "response", None))
    statuses = [getattr(holder, name, None) for holder in holders for name in ("status", "status_code")]
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    return (
        isinstance(error, (ConnectionError, PermissionError))
        or (isinstance(error, OSError) and error.errno in passing + unreachable)
        or any(
            isinstance(status, int) and (status in (401, 403, 408, 429) or 500 <= status < 600) for status in statuses
        )
        or any(name in names for name in ("Timeout", "IncompleteRead", "ConnectError", "ConnectionError", "gaierror"))
    )


def _may_pass(error: BaseException | None) -> bool:
    """Whether a network or the system is to blame for an exception, or for one that led to it."""
    seen: list[BaseException] = []
    while isinstance(error, BaseException) and not any(error is each for each in seen):
        seen.append(error)
        error = error.__cause__ or error.__context__ or getattr(error, "reason", None)
    return any(map(_is_outage, seen))


def describe(error: BaseException) -> tuple[int, bytes]:
    """The code and the message with which a callback's exception passes through a pipeline."""
    code = next((code for classes, code in _CODES_OF_EXCEPTIONS if isinstance(error, classes)), UNKNOWN)
    if code == UNKNOWN and _may_pass(error):
        code = UNAVAILABLE  # No cache keeps a pass that lacks the element.
    if isinstance(error, OpError) and error.error_code in _CLASSES:
        code = error.error_code
    return code, f"{type(error).__name__}: {error}".encode(errors="backslashreplace")
