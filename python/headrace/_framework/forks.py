"""What the Python side does about fork(). The engine has handlers of its own."""

from __future__ import annotations

import importlib
import os
import sys
import threading
import time
from types import FrameType
from typing import Any

# An import that takes longer may be waiting for the thread that forks.
_IMPORT_PATIENCE_SECONDS = 10.0

# Grows by one in the child of each fork. It is cheaper to compare than the process's number.
count = 0

# Weak references to the locks of the modules that are being imported. No public interface tells of those.
_MODULE_LOCKS: dict[str, Any] = getattr(getattr(importlib, "_bootstrap", None), "_module_locks", {})


def _imports_of_other_threads() -> dict[str, int]:
    """The thread that holds each module's lock."""
    owners: dict[str, Any] = {name: getattr(lock(), "owner", None) for name, lock in _MODULE_LOCKS.copy().items()}
    return {name: owner for name, owner in owners.items() if owner not in (None, threading.get_ident())}


def _is_own(module: Any) -> bool:
    return str(module).partition(".")[0] == "headrace"


def _imports_for_us(frame: FrameType | None) -> bool:
    """Whether headrace, or a function that it called, began an import in which this frame is."""
    importing = False
    while frame is not None:
        if importing and _is_own(frame.f_globals.get("__name__")):
            return True
        importing |= frame.f_code.co_filename.startswith("<frozen importlib")
        frame = frame.f_back
    return False


def _finish_imports() -> None:
    """Lets the imports that are made on first use end, since a library that is half imported may stay broken."""
    deadline = time.monotonic() + _IMPORT_PATIENCE_SECONDS
    while time.monotonic() < deadline and any(
        _is_own(name) or _imports_for_us(sys._current_frames().get(thread))
        for name, thread in _imports_of_other_threads().items()
    ):
        time.sleep(0.002)


def _enter_child() -> None:
    global count
    count += 1
    # These would never end, and importing their modules would wait for that. So they start afresh.
    for name in _imports_of_other_threads():
        _MODULE_LOCKS.pop(name, None)
        if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
            del sys.modules[name]


os.register_at_fork(before=_finish_imports, after_in_child=_enter_child)
