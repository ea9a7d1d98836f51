"""Whether ops run at once or are recorded, and by which trace."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

from headrace import _core
from headrace._framework.tape import Blank, Tape

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Trace:
    """The recording of one function."""

    def __init__(self) -> None:
        self.tape: Tape = Tape() if _local.trace is None else _local.trace.tape
        self.first_sequence = self.tape.call(lambda: Blank(_core.next_sequence()))
        self.effects: list[_core.Node] = []
        # Those of the values that it has made constants of, or that the traces around it have. See _core.anchors.
        self.anchors: list[object] = [] if _local.trace is None else _local.trace.anchors
        self.reads: dict[Any, Any] = {} if _local.trace is None else _local.trace.reads  # Likewise. See reads.py.
        self.draws: list[Any] = [] if _local.trace is None else _local.trace.draws  # Likewise. See rounds.py.
        # Likewise: how often each generator has drawn on the path that an element takes.
        self.counts: dict[Any, int] = {} if _local.trace is None else _local.trace.counts
        self._counts_before = dict(self.counts)
        self.op_seeds = itertools.count()  # See random_seed.py.
        # How many `recording` scopes it has open. Its tensors may be used only within one.
        self.open_scopes = 0
        # Outer tensors whose shapes it has set, which holds only within it: a branch may not be taken.
        # Each has its handles for outside and for inside.
        self.narrowed: list[tuple[Any, Any, Any]] = []

    def rewind(self) -> dict[Any, int]:
        """Takes back what it has counted, and returns that. For a branch, or a trace that is done over."""
        reached = dict(self.counts)
        self.counts.clear()
        self.counts.update(self._counts_before)
        return reached

    def enter(self) -> None:
        self.open_scopes += 1
        for tensor, _, inside in self.narrowed if self.open_scopes == 1 else ():
            tensor._handle = inside

    def leave(self) -> None:
        self.open_scopes -= 1
        for tensor, outside, _ in reversed(self.narrowed) if self.open_scopes == 0 else ():
            tensor._handle = outside


class _Local(threading.local):
    trace: Trace | None = None


_local = _Local()


def current_trace() -> Trace | None:
    return _local.trace


def executing_eagerly() -> bool:
    """Whether ops run at once, as they do outside the functions given to a dataset."""
    return _local.trace is None


@contextlib.contextmanager
def recording(trace: Trace | None) -> Iterator[None]:
    """Records this thread's ops in `trace`, or with None runs them at once."""
    outer, _local.trace = _local.trace, trace
    if trace is not None:
        trace.enter()
    try:
        yield
    finally:
        _local.trace = outer
        if trace is not None:
            trace.leave()


def constant_of(value: _core.Value) -> _core.Output:
    """The value within the function that is being traced."""
    if _local.trace is None:
        return _core.constant(value)
    _local.trace.anchors += _core.anchors(value)
    output: _core.Output = _local.trace.tape.call(_core.constant, value)
    return output


def is_own_file(path: str) -> bool:
    return path.startswith(_PACKAGE) and not path.endswith("_test.py")


def user_location() -> str:
    """The file and line of the innermost caller that is not part of headrace."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        path = frame.f_code.co_filename
        if not is_own_file(path):
            return f"{path.encode(errors='backslashreplace').decode()}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


def users_frame() -> FrameType:
    """The innermost that is not ours, and if possible not an installed package's either."""
    import traceback

    others = [frame for frame, _ in traceback.walk_stack(sys._getframe()) if not is_own_file(frame.f_code.co_filename)]
    return next((frame for frame in others if "-packages" not in frame.f_code.co_filename), others[0])


def warn(message: str) -> None:
    """Gives a warning at the line of the innermost caller that is not part of headrace."""
    level = 2
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_own_file(frame.f_code.co_filename):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
