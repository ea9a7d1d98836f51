"""Old signatures for present functions, and modules that are views of others."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable, Collection
from typing import Any


def respelled(function: Callable[..., Any], parameters: str, **renamed: str | None) -> Callable[..., Any]:
    """`function` with the positional `parameters` of TensorFlow 1.

    `renamed` maps an old name to the present one, or to None if it was only ever a hint. An
    argument that is None counts as left out.
    """
    names = parameters.split()

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(names):
            raise TypeError(f"{function.__name__}() takes at most {len(names)} arguments, not {len(args)}")
        arguments = {}
        for name, value in (*zip(names, args), *kwargs.items()):
            present = renamed.get(name, name)
            if value is None or present is None:
                continue
            if present in arguments:
                raise ValueError(f"{function.__name__}() got `{present}` twice, the second time as `{name}`")
            arguments[present] = value
        return function(**arguments)

    call.__name__ = call.__qualname__ = function.__name__
    call.__doc__ = f"`{function.__name__}` with the parameters ({', '.join(names)})."
    return call


def inherit(module_name: str, base: types.ModuleType, without: Collection[str] = ()) -> None:
    """Gives a module each public name of `base` that it does not define itself."""
    names = vars(sys.modules[module_name])
    for name, value in vars(base).items():
        if not name.startswith("_") and name not in without:
            names.setdefault(name, value)


def expose_submodules(module_name: str) -> None:
    """Lets `import` reach the modules that this one only refers to, and theirs in turn."""
    for name, value in list(vars(sys.modules[module_name]).items()):
        if isinstance(value, types.ModuleType) and not name.startswith("_"):
            sys.modules.setdefault(f"{module_name}.{name}", value)
            # The versions refer to `compat`, which refers to them.
            if name != "compat":
                expose_submodules(f"{module_name}.{name}")
