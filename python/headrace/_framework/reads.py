"""Values that can change, such as variables and weights, which traced functions have made constants of.

A pipeline's output may not depend on when a thread looks at a variable, so it keeps the value that it was traced with.
It refuses to run once that is out of date. The tensor that holds a dataset carries the reads of all its functions. So
does a pickle or a forked copy of it, which asks about the originals.
"""

from __future__ import annotations

import dataclasses
import os
import time
import weakref
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

from headrace._framework import context, errors, originals

# A thorough check compares whole arrays, and asks other processes. One precedes each pass. During a pass they are at
# least this far apart, and take at most this part of the time.
_THOROUGH_SECONDS = 0.1
_THOROUGH_SHARE = 0.01


@dataclasses.dataclass(eq=False)
class Read:
    what: str
    where: str
    # It is told whether to be thorough. None in a pickle, which does not bring the variable along.
    is_current: Callable[[bool], bool] | None
    token: bytes = dataclasses.field(default_factory=lambda: os.urandom(originals.TOKEN_BYTES))
    copied_from: tuple[originals.Process, ...] = ()

    def holds_here(self, thorough: bool = True) -> bool:
        return self.is_current is None or self.is_current(thorough)

    def holders(self) -> tuple[originals.Process, ...]:
        """The processes that a new copy must ask. This one will answer it."""
        own = () if self.is_current is None else (originals.offer(self.token, self.holds_here),)
        return self.copied_from + own

    def __reduce__(self) -> tuple[Any, ...]:
        return Read, (self.what, self.where, None, self.token, self.holders())


Reads = Mapping[Read, None]  # A set that keeps its order.

_alive: weakref.WeakSet[Read] = weakref.WeakSet()
_forking: dict[Read, tuple[originals.Process, ...]] = {}
# What has been offered to copies stays, since nothing tells when the last one has gone. So that a program which builds
# and copies a pipeline in each epoch does not keep more and more, a line's next read of a value replaces its last.
_latest: weakref.WeakValueDictionary[Hashable, Read] = weakref.WeakValueDictionary()


def note(key: Hashable, what: str, is_current: Callable[[bool], bool]) -> Read:
    """Tells the function that is being traced. It may keep and return an earlier read with this `key` instead."""
    trace = context.current_trace()
    assert trace is not None
    frame = context.users_frame()
    where = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    read = _latest.get((key, where))
    if read is None or read.copied_from or not read.holds_here():
        if read is not None:
            originals.withdraw(read.token)
        read = _latest[key, where] = Read(what, where, is_current)
        _alive.add(read)
    trace.reads[read] = None
    return read


def _changed(read: Read) -> errors.OpError:
    return errors.FailedPreconditionError(
        None,
        None,
        f"{read.what} has changed since a function of this dataset read it, at {read.where}. A pipeline and its copies "
        "keep the values that it was built with. Build it again after the change.",
    )


def _check_here(reads: Collection[Read], thorough: bool) -> None:
    for read in reads:
        if not read.holds_here(thorough):
            raise _changed(read)


def _check_originals(reads: Collection[Read]) -> None:
    for process in dict.fromkeys(process for read in reads for process in read.copied_from):
        asked = [read for read in reads if process in read.copied_from]
        try:
            answers = originals.are_current(process, [read.token for read in asked])
        except originals.UnreachableError as error:
            raise errors.FailedPreconditionError(
                None,
                None,
                f"{asked[0].what}, which a function of this dataset read at {asked[0].where}, may have changed. This "
                f"is a copy, and the process that has the original {error}. Build the pipeline in this process, or "
                "send it as tf.data.experimental.to_graph_def(dataset), which fixes the values for good.",
            ) from None
        if not all(answers):
            raise _changed(asked[answers.index(False)])


def check(reads: Collection[Read]) -> None:
    _check_here(reads, thorough=True)
    _check_originals(reads)


def watch(reads: Collection[Read]) -> Callable[[], None]:
    """A `check` that is cheap enough to precede each element."""
    due = 0.0

    def check_when_due() -> None:
        nonlocal due
        if (start := time.monotonic()) < due:
            _check_here(reads, thorough=False)
            return
        check(reads)
        due = start + max(_THOROUGH_SECONDS, (time.monotonic() - start) / _THOROUGH_SHARE)

    return check_when_due


def _before_fork() -> None:
    _forking.update({read: read.holders() for read in list(_alive)})


def _enter_child() -> None:
    for read, holders in _forking.items():
        read.copied_from = holders
    _forking.clear()


os.register_at_fork(before=_before_fork, after_in_parent=_forking.clear, after_in_child=_enter_child)
