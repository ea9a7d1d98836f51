"""Replacing Keras's functions by ones that call them."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from headrace._framework import context

_Function = Callable[..., Any]


def around(owner: Any, name: str) -> Callable[[_Function], None]:
    """A decorator. The function takes the place of `owner.name`, and gets that as its first argument.

    What this version of Keras lacks needs no replacing.
    """

    def replace(function: _Function) -> None:
        if (original := getattr(owner, name, None)) is None:
            return

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return function(original, *args, **kwargs)

        vars(replacement)["__signature__"] = inspect.signature(original)  # Keras reads it past `wraps`.
        is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
        setattr(owner, name, staticmethod(replacement) if is_static else replacement)
        # Keras's modules import functions from each other by name, and so do its public ones.
        for module_name, module in [] if isinstance(owner, type) else list(sys.modules.items()):
            if module_name.startswith("keras.") and vars(module).get(name) is original:
                vars(module)[name] = replacement

    return replace


def while_tracing(owner: Any, name: str) -> Callable[[_Function], None]:
    """Like `around`, but only on a thread that is tracing a dataset's function."""

    def replace(function: _Function) -> None:
        @around(owner, name)
        def choose(original: _Function, /, *args: Any, **kwargs: Any) -> Any:
            return original(*args, **kwargs) if context.executing_eagerly() else function(original, *args, **kwargs)

    return replace


def outside_trace(function: _Function, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function on Keras's own backend."""
    with context.recording(None):
        return function(*args, **kwargs)
