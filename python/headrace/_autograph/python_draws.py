"""Reports draws of Python's and NumPy's generators in a traced function, where they become constants.

They are noticed as converted code calls them. So libraries, imports and other threads raise no alarm, and neither
does a function that is not converted.
"""

from __future__ import annotations

import functools
import sys
import types
import warnings
from typing import Any

from headrace._framework import context

# By module, since one that has not been imported has made no generator.
_GENERATORS = {"random": ("Random",), "numpy.random": ("RandomState", "Generator", "BitGenerator")}
_DRAW_NOTHING = frozenset({"seed", "getstate", "setstate", "get_state", "set_state", "spawn", "jumped", "advance"})

_reported: set[tuple[str, int]] = set()


def _draws(function: Any) -> bool:
    """The functions of `random` and `np.random` are methods too, of a hidden generator."""
    if type(function) is functools.partial:
        return _draws(function.func)
    if type(function) not in (types.MethodType, types.BuiltinMethodType):
        return False
    kinds = (getattr(sys.modules.get(module), name, ()) for module, names in _GENERATORS.items() for name in names)
    name = getattr(function, "__name__", "_")
    return isinstance(function.__self__, tuple(kinds)) and name not in _DRAW_NOTHING and not name.startswith("_")


def warn_if_draw(function: Any) -> None:
    """Takes what converted code is about to call within a trace. Each line is reported once."""
    if not _draws(function):
        return
    frame = context.users_frame()
    file, line = place = frame.f_code.co_filename, frame.f_lineno
    if place not in _reported:
        message = (
            f"{file}:{line} draws Python's or NumPy's random numbers while its function is traced. That happens once, "
            "so every element gets the same ones. Use tf.random.*, or draw within tf.numpy_function. If a constant "
            "is meant, draw it outside the function"
        )
        warnings.warn_explicit(message, UserWarning, file, line, frame.f_globals.get("__name__", file))
        _reported.add(place)
