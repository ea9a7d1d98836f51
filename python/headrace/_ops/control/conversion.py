"""Which functions are the user's, and calling them with or without the conversion that `_autograph` makes."""

from __future__ import annotations

import functools
import inspect
import os
import sys
import types
from collections.abc import Callable
from typing import Any

from headrace._framework import context
from headrace._framework.hooks import Hook

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# Packages that never branch on a tensor. Others may hold a user's preprocessing, and are converted.
_LIBRARIES = frozenset(
    {"PIL", "absl", "cv2", "etils", "google", "jax", "numpy", "pandas", "pytest", "scipy", "torch", "tqdm", "tree"}
)
# Likewise, but only where they are installed: a user's own module may have such a name.
_INSTALLED_LIBRARIES = frozenset({"array_record", "datasets", "fsspec", "pyarrow", "torchvision"})

converter = Hook()  # Gives the form of a callable whose control flow works on tensors.
# What converted code was made from. By file too, since equal code in two files compares equal.
originals: dict[tuple[str, types.CodeType], types.CodeType] = {}


def _is_library(module_name: Any, path: str) -> bool:
    if path.startswith("<frozen") or (path.startswith(_STANDARD_LIBRARY) and "-packages" not in path):
        return True
    package = str(module_name).partition(".")[0]
    if package in _INSTALLED_LIBRARIES:
        return "-packages" in path
    return context.is_own_file(path) if package == "headrace" else package in _LIBRARIES


def is_library(function: types.FunctionType) -> bool:
    return _is_library(function.__globals__.get("__name__"), function.__code__.co_filename)


def is_library_module(name: str) -> bool:
    return name in sys.builtin_module_names or _is_library(name, getattr(sys.modules.get(name), "__file__", None) or "")


def _with_code(function: types.FunctionType, code: types.CodeType, runtime: Callable[[], Any]) -> types.FunctionType:
    """A copy of `function` that runs `code` on the same variables. One that only `code` has gets `runtime()`."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] if name in cells else types.CellType(runtime()) for name in code.co_freevars)
    new = types.FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    for name in "__kwdefaults__", "__qualname__", "__module__", "__doc__", "__annotations__", "__dict__":
        setattr(new, name, getattr(function, name))
    return new


def transform(
    target: Any,
    code_for: Callable[[types.FunctionType], types.CodeType | None],
    runtime: Callable[[], Any] = lambda: None,
) -> Any:
    """Replaces the code of the function that calling `target` runs."""
    if isinstance(target, types.FunctionType):
        code = code_for(target)
        return target if code is None else _with_code(target, code, runtime)
    if isinstance(target, types.MethodType):
        return types.MethodType(transform(target.__func__, code_for, runtime), target.__self__)
    if type(target) is functools.partial:
        return functools.partial(transform(target.func, code_for, runtime), *target.args, **target.keywords)
    if not isinstance(target, type):
        call = inspect.getattr_static(type(target), "__call__", None)
        if isinstance(call, types.FunctionType) and (code := code_for(call)) is not None:
            return types.MethodType(_with_code(call, code, runtime), target)
    return target


def original(target: Any) -> Any:
    """Undoes the conversion, for a function that is to run as plain Python."""
    return transform(target, lambda function: originals.get((function.__code__.co_filename, function.__code__)))


def call_converted(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return (function if context.executing_eagerly() else converter.call(function))(*args, **kwargs)
