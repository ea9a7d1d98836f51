"""Logging, through the standard library."""

from __future__ import annotations

import collections
import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import logging


@functools.cache
def get_logger() -> logging.Logger:
    """The logger named "headrace". It writes to stderr unless logging has been set up."""
    import logging  # It takes milliseconds, and few programs get here.

    logger = logging.getLogger("headrace")
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
    return logger


def _forward(method: str, **fixed: Any) -> Callable[..., None]:
    def write(*args: Any, **kwargs: Any) -> None:
        getattr(get_logger(), method)(*args, **{"stacklevel": 2, **fixed, **kwargs})

    write.__name__ = write.__qualname__ = method
    write.__doc__ = f"Calls `{method}` on `get_logger()`."
    return write


log, debug, info, warning, error, fatal = map(_forward, ("log", "debug", "info", "warning", "error", "critical"))
exception = _forward("error", exc_info=True)


def get_verbosity() -> int:
    """The lowest level that is logged."""
    return get_logger().getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    """Sets the lowest level that is logged."""
    get_logger().setLevel(v)


def flush() -> None:
    """Writes out what the logger's own handlers have buffered."""
    for handler in get_logger().handlers:
        handler.flush()


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    """Logs if the condition holds."""
    if condition:
        log(level, msg, *args, stacklevel=3)


_calls: collections.Counter[tuple[str, int]] = collections.Counter()


def _earlier_calls() -> int:
    """How often the line that called the caller has done so before."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls[line] += 1
    return _calls[line] - 1


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Logs the first time that this line is reached, and every `n`th time after."""
    if _earlier_calls() % n == 0:
        log(level, msg, *args, stacklevel=3)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    """Logs the first `n` times that this line is reached."""
    if _earlier_calls() < n:
        log(level, msg, *args, stacklevel=3)
