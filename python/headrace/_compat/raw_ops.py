"""Registered ops as functions of keyword arguments."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from typing import Any

from headrace import _core
from headrace._compat import composed_ops
from headrace._framework import ops, unsupported


def public_names() -> list[str]:
    return [name for name in _core.op_names() if not name.startswith("_")] + list(composed_ops.BY_NAME)


@functools.cache
def function_for(op_name: str) -> Callable[..., Any]:
    if op_name in composed_ops.BY_NAME:
        return composed_ops.BY_NAME[op_name]
    op = ops.look_up(op_name)
    inputs, outputs = [arg[0] for arg in op.inputs], [arg[0] for arg in op.outputs]
    results: Any = collections.namedtuple(op_name, outputs, rename=True)  # type: ignore[misc]

    def call(*args: Any, name: str | None = None, **kwargs: Any) -> Any:
        if args:
            raise TypeError(f"{op_name} takes only keyword arguments: {', '.join([*inputs, *op.attrs])}")
        if missing := [key for key in inputs if key not in kwargs]:
            raise TypeError(f"{op_name} is missing the arguments {', '.join(missing)}")
        values = [kwargs.pop(key) for key in inputs]
        if unknown := [key for key in kwargs if key not in op.attrs]:
            raise TypeError(f"{op_name} has no argument {unknown[0]}; it has {', '.join([*inputs, *op.attrs])}")
        result = ops.apply(op_name, *values, **kwargs)
        return results(*result) if len(outputs) > 1 else result

    call.__name__ = call.__qualname__ = op_name
    call.__doc__ = f"The op {op_name}({', '.join(inputs)}) -> ({', '.join(outputs)})."
    return call


def module_getattr(module_name: str) -> Callable[[str], Any]:
    """A `__getattr__` for the public module, which makes each function when it is asked for."""
    missing = unsupported.module_getattr(module_name)
    return lambda name: function_for(name) if name in public_names() else missing(name)
