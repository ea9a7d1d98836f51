"""Errors for Keras within a dataset's function, where it works only while headrace stands in for TensorFlow."""

from __future__ import annotations

import contextlib
import sys
import traceback
import types
from collections.abc import Iterator
from typing import Any

_ADVICE = (
    "Keras can run in a dataset's function only while headrace stands in for TensorFlow. Call headrace.stand_in() "
    "before importing Keras, or start the program with `headrace exec SCRIPT`."
)


def _is_plain() -> bool:
    return "keras" in sys.modules and "headrace._compat.for_keras.backends" not in sys.modules


def refuse_if_draw(function: Any) -> None:
    """Takes what converted code is about to call. `keras.random` would give every element the same numbers."""
    if type(function) is types.FunctionType and function.__module__ == "keras.src.random.random" and _is_plain():
        raise TypeError(_ADVICE)


@contextlib.contextmanager
def explaining_errors() -> Iterator[None]:
    """A scope for tracing, in which an error that comes out of Keras names the way out."""
    try:
        yield
    except Exception as error:
        modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__))
        if _is_plain() and any(module.startswith("keras.") for module in modules):
            raise TypeError(_ADVICE) from error
        raise
