"""What stood for a callback in checkpoints of format 1. They are checked with this, so no result of it may change.

A function is its module, qualified name and source, its defaults, and the values in its closure and of the globals
that it names. The contents of mutable objects and the variables that it assigns are left out, except within
headrace's own objects, which count by their pickled state.
"""

from __future__ import annotations

import ast
import dis
import enum
import functools
import hashlib
import pickle
import types
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

from headrace._framework.moved import former_name
from headrace._ops.control import conversion, source
from headrace._ops.control.function import Function


def identity_of(value: Any) -> bytes | None:
    try:
        return _LastingDigests().of(value)
    except (TypeError, ValueError, RecursionError, ImportError, pickle.PicklingError):
        return None


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _cell_value(cell: types.CellType) -> tuple[Any, ...]:
    try:
        return (cell.cell_contents,)
    except ValueError:
        return ()


class _Digests:
    def __init__(self) -> None:
        self._path: dict[int, int] = {}  # The depth of each value that is being taken apart.
        self._known: dict[int, tuple[Any, bytes]] = {}  # Holds the value, so that its id stays its own.

    def of(self, value: Any) -> bytes:
        if id(value) in self._known:
            return self._known[id(value)][1]
        if id(value) in self._path:
            return self.of(f"cycle of {len(self._path) - self._path[id(value)]}")
        digest = hashlib.sha256(type(value).__name__.encode() + b"\0")
        if isinstance(value, (bytes, bytearray)):
            digest.update(value)
        elif value is None or value is ... or type(value) in (bool, int, float, complex, str):
            digest.update(ascii(value).encode())
        else:
            self._path[id(value)] = len(self._path)
            for part in self._parts(value):
                digest.update(self.of(part))
            del self._path[id(value)]
            self._known[id(value)] = value, digest.digest()
        return digest.digest()

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) in (set, frozenset):
            return sorted(map(self.of, value))
        if type(value) is dict:
            return value.items()
        if isinstance(value, (np.ndarray, np.generic)):
            return str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()
        if isinstance(value, types.ModuleType):
            return (former_name(value.__name__),)
        if isinstance(value, functools._lru_cache_wrapper):
            return (value.__wrapped__,)
        if isinstance(value, types.FunctionType):
            return self._function_parts(conversion.original(value))
        if isinstance(value, types.MethodType):
            return value.__func__, value.__self__
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, (staticmethod, classmethod, property)):
            return (value.fget if isinstance(value, property) else value.__func__,)
        if isinstance(value, enum.Enum):
            return former_name(type(value).__module__), type(value).__qualname__, value.name
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, Function):
            return value.python_function, value.input_signature
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return former_name(getattr(value, "__module__", None)), reduced
        return type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)

    def _function_parts(self, function: Any) -> tuple[Any, ...]:
        name = former_name(function.__module__), function.__qualname__
        code = function.__code__
        omitted = self._omitted_variables(code)
        cells = zip(code.co_freevars, function.__closure__ or ())
        closure = self._group([_cell_value(cell) for each, cell in cells if each not in omitted])
        if conversion.is_library(function):
            # One that a library made for the occasion, as a decorator does, is also what it holds.
            return *name, closure
        found = source.find(function)
        names = sorted({each for nested in _codes(code) for each in nested.co_names} & function.__globals__.keys())
        return (
            *name,
            code if found is None else ast.unparse(found.node),
            function.__defaults__,
            self._group(function.__kwdefaults__),
            closure,
            self._group({each: function.__globals__[each] for each in names if each not in omitted}),
        )

    def _omitted_variables(self, code: types.CodeType) -> set[str]:
        return set()

    def _group(self, values: Any) -> Any:
        """A list or dict of our own making, whose items count."""
        return values

    def _class_parts(self, cls: type) -> tuple[Any, ...]:
        name = former_name(cls.__module__), cls.__qualname__
        if conversion.is_library_module(cls.__module__):
            return name
        members = {
            key: member
            for key, member in vars(cls).items()
            if isinstance(member, types.FunctionType)
            or not (key.startswith(("__", "_abc_")) or isinstance(member, types.MemberDescriptorType))
        }
        return *name, cls.__bases__, members


class _LastingDigests(_Digests):
    _IMMUTABLE = (
        *(frozenset, range, np.generic, np.dtype, enum.Enum, type, PurePath, staticmethod, classmethod, property),
        *(types.ModuleType, types.FunctionType, types.MethodType, types.CodeType, functools._lru_cache_wrapper),
        Function,
    )

    def _parts(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return value
        if isinstance(value, functools.partial):
            return value.func, value.args, self._group(value.keywords)
        if isinstance(value, (types.BuiltinFunctionType, np.ufunc)):
            return (value.__name__,)
        if isinstance(value, self._IMMUTABLE):
            return super()._parts(value)
        # Our own objects pickle only what defines them.
        is_ours = type(value).__module__.startswith("headrace._")
        return (_Digests().of(value) if is_ours else type(value),)

    def _omitted_variables(self, code: types.CodeType) -> set[str]:
        instructions = (each for nested in _codes(code) for each in dis.get_instructions(nested))
        return {each.argval for each in instructions if each.opname in ("STORE_GLOBAL", "STORE_DEREF")}

    def _group(self, values: Any) -> Any:
        return tuple(values.items() if isinstance(values, dict) else values or ())

    def _class_parts(self, cls: type) -> tuple[Any, ...]:
        methods = {key: member for key, member in vars(cls).items() if isinstance(member, types.FunctionType)}
        name = former_name(cls.__module__), cls.__qualname__
        return name if conversion.is_library_module(cls.__module__) else (*name, cls.__bases__, self._group(methods))
