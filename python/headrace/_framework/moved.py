"""The former names of modules, which stored callbacks and checkpoints of format 1 hold.

This reaches only what headrace unpickles itself. A class whose instances users pickle cannot move at all.
"""

from __future__ import annotations

import importlib
import pickle
from typing import Any

# (former, present). The first pair that matches a module, or a package that it is in, holds.
_MOVES = (
    ("headrace._ops.control.directives", "headrace._autograph.directives"),
    ("headrace._ops.control.autograph", "headrace._autograph"),
    ("headrace._processes", "headrace._integrations.processes"),
    ("headrace._ray", "headrace._integrations.ray"),
    ("headrace._tfds", "headrace._integrations.tfds"),
)


def _renamed(module: str, old: str, new: str) -> str | None:
    return new + module.removeprefix(old) if f"{module}.".startswith(f"{old}.") else None


def present_name(module: str) -> str:
    return next(filter(None, (_renamed(module, former, present) for former, present in _MOVES)), module)


def former_name(module: Any) -> Any:
    """Takes a `__module__`, which need not be a string."""
    return next(filter(None, (_renamed(str(module), present, former) for former, present in _MOVES)), module)


class Unpickler(pickle.Unpickler):
    """Finds what has moved since it was pickled."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("cloudpickle") and name == "subimport":  # How a pickled function refers to a module.
            return lambda former: importlib.import_module(present_name(former))
        return super().find_class(present_name(module), name)
