"""How a layer calls one above it, which it may not import."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Hook:
    """A function that one layer declares and a higher one defines, while `import headrace` runs."""

    call: Callable[..., Any]

    def define(self, function: _Function) -> _Function:
        """A decorator."""
        self.call = function
        return function
