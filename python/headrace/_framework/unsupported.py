"""What happens when a program asks for a name that headrace lacks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


def module_getattr(module_name: str) -> Callable[[str], Any]:
    """A `__getattr__` for a public module, whose error offers a way out."""

    def missing(name: str) -> Any:
        shown = "tf" + module_name.removeprefix("headrace")
        if name.startswith("_"):
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        import difflib

        public = [known for known in dir(sys.modules[module_name]) if not known.startswith("_")]
        nearest = [f"{shown}.{known}" for known in difflib.get_close_matches(name, public, cutoff=0.75)]
        raise AttributeError(
            f"{shown}.{name} is not supported by headrace. "
            + (f"The nearest supported: {', '.join(nearest)}. " if nearest else "")
            + "To run other code on each element, wrap it in tf.numpy_function. "
            "docs/compatibility.md lists what is supported."
        )

    return missing
