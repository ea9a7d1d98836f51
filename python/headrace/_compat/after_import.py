"""Calling a function whenever a module has been imported."""

from __future__ import annotations

import importlib.util
import sys
import threading
import types
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from typing import Any

from headrace._framework import context

_Function = Callable[[types.ModuleType], None]


def call(name: str, function: _Function) -> None:
    """If the module is loaded already, `function` is also called at once."""
    finder: Any = _Finder(name, function)
    sys.meta_path.insert(0, finder)
    if name in sys.modules:
        function(sys.modules[name])


class _Finder(threading.local):
    """Leaves the search to the finders behind it."""

    def __init__(self, name: str, function: _Function) -> None:
        self._name, self._function, self._is_searching = name, function, False

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader, self._function)
        return spec  # type: ignore[no-any-return]


class _Loader:
    def __init__(self, loader: Any, function: _Function) -> None:
        self._loader, self._function = loader, function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        with context.recording(None):  # A dataset's function may be the first to use the module.
            self._loader.exec_module(module)
            self._function(module)
