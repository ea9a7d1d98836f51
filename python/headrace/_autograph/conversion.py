"""Converts functions, and keeps what it has converted. The rest of this package is imported on first use."""

from __future__ import annotations

import inspect
import opcode
import types
from typing import Any

from headrace._ops.control.conversion import converter, is_library, originals, transform

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Code with none of these has no control flow, and reaches no function that has.
_OF_INTEREST = frozenset(opcode.hasjrel) | {
    number for name, number in opcode.opmap.items() if "CALL" in name or name in ("UNARY_NOT", "MAKE_FUNCTION")
}

# By file too, since equal code in two files compares equal. None for code that stays as it is.
_conversions: dict[tuple[str, types.CodeType], types.CodeType | None] = {}


def _runtime() -> types.ModuleType:
    from headrace._autograph import runtime

    return runtime


def _convert_code(function: types.FunctionType) -> types.CodeType | None:
    code = function.__code__
    if code.co_flags & _RESUMABLE or _OF_INTEREST.isdisjoint(code.co_code[::2]) or is_library(function):
        return None
    if str(function.__globals__.get("__name__")).startswith("keras.src."):  # It is written to need no conversion.
        return None
    from headrace._autograph import jumps, rewriter
    from headrace._ops.control import source

    if (definition := source.find(function)) is None:
        return None
    try:
        new = rewriter.rewrite(definition, code)
    except jumps.NotConvertible:
        return None
    originals[code.co_filename, new] = code
    _conversions[code.co_filename, new] = None
    return new


def _converted_code(function: types.FunctionType) -> types.CodeType | None:
    key = function.__code__.co_filename, function.__code__
    if key not in _conversions:
        _conversions[key] = _convert_code(function)
    return _conversions[key]


@converter.define
def converted(target: Any) -> Any:
    """The form of a callable whose control flow works on tensors. One that cannot have that stays as it is."""
    return transform(target, _converted_code, _runtime)
