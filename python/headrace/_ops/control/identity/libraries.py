"""Tells the user's own code, which counts by what it does, from installed code, which counts by its name."""

from __future__ import annotations

import importlib.util
import os
import sys
import types
from typing import Any

from headrace._framework import context
from headrace._ops.control.identity.bytecode import Import

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_HEAP_TYPE, _NO_INSTANCES, _IMMUTABLE_TYPE = 1 << 9, 1 << 7, 1 << 8


def _is_installed(path: str) -> bool:
    if path.startswith(("<frozen", _STANDARD_LIBRARY)) or context.is_own_file(path):
        return True
    return "/site-packages/" in path or "/dist-packages/" in path


def is_users_module(module: Any) -> bool:
    variables = vars(module)
    name = variables.get("__name__", "")
    if name.partition(".")[0] in sys.stdlib_module_names and not variables.get("__file__"):
        return False
    if path := variables.get("__file__") or next(iter(variables.get("__path__", ())), None):
        return not _is_installed(path)
    # Extensions make submodules that have no file.
    package = sys.modules.get(name.partition(".")[0], module)
    return package is module or is_users_module(package)


def is_users_function(function: Any) -> bool:
    if not isinstance(function, types.FunctionType) or _is_installed(function.__code__.co_filename):
        return False
    # Generated code, such as a dataclass's, belongs to the module that it was made for.
    return not (
        function.__code__.co_filename.startswith("<") and _is_installed(function.__globals__.get("__file__", ""))
    )


def _is_written_in_python(cls: type) -> bool:
    return cls.__flags__ & (_HEAP_TYPE | _NO_INSTANCES | _IMMUTABLE_TYPE) == _HEAP_TYPE


def is_users_class(cls: type) -> bool:
    # Under a launcher or in a worker, the module that is now __main__ is not the script that made the class.
    module = None if cls.__module__ in ("__main__", "builtins") else sys.modules.get(cls.__module__)
    return _is_written_in_python(cls) and (module is None or is_users_module(module))


def shows_its_state(cls: type) -> bool:
    """Whether the attributes of an instance are all that it holds, which is not so for an extension's types."""
    makers = (vars(base).get("__new__") for base in cls.__mro__[:-1])
    is_native = any(isinstance(maker, types.BuiltinFunctionType) for maker in makers)
    return not is_native and all(map(_is_written_in_python, cls.__mro__[:-1]))


def is_importable(value: Any) -> bool:
    """Whether a library has this very object under its name, and so did not make it for the occasion."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    if module is None or is_users_module(module):
        return False
    found: Any = module
    for name in value.__qualname__.split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return found is value


def run_import(source: Import, variables: dict[str, Any]) -> types.ModuleType | None:
    """What an import within a function gives, if it is the user's. A library is not imported for this.

    The user's module is, since otherwise an identity would depend on whether the function has been called yet.
    """
    package = source.module.partition(".")[0]
    if source.level == 0 and package in sys.modules:
        if not is_users_module(sys.modules[package]):
            return None
    elif source.level == 0:
        spec = importlib.util.find_spec(package)
        if spec is None or spec.origin in ("built-in", "frozen"):
            return None
        if _is_installed(spec.origin or next(iter(spec.submodule_search_locations or ()), "")):
            return None
    with context.recording(None):
        return __import__(source.module, variables, None, source.names, source.level)
