"""While a thread traces a dataset's function, Keras's backend is for that thread the one written for TensorFlow.

Keras does that itself for its preprocessing layers. This extends it to `keras.ops`, `keras.random` and so all layers.
"""

from __future__ import annotations

import importlib
import sys
import types
from collections.abc import Callable
from typing import Any

import keras
from keras.src import backend
from keras.src.backend import config
from keras.src.backend.common import dtypes
from keras.src.backend.common.stateless_scope import StatelessScope
from keras.src.backend.common.symbolic_scope import SymbolicScope
from keras.src.utils.backend_utils import DynamicBackend

from headrace._compat.for_keras.patching import around, outside_trace, while_tracing
from headrace._framework import context
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import is_tensor
from headrace._framework.tracing import FunctionTrace
from headrace._ops.sparse.sparse_tensor import SparseTensor, SparseTensorSpec

OWN: str = config.backend()
IS_SUBSTITUTE: bool = getattr(config, "_HEADRACE_CHOSE", False)  # Whether the program expects TensorFlow's.
_TRACING = "keras.src.backend.tensorflow"
# These make and place the model's state, which stays with the backend that trains it.
_STAYING = frozenset({"compute_output_spec", "device_scope", "distribution_lib", "tensorboard"})


def _tracing_backend() -> Any:
    return sys.modules.get(_TRACING) or outside_trace(importlib.import_module, _TRACING)


def _switching(name: str) -> property:
    def get(module: types.ModuleType) -> Any:
        own = vars(module)[name]
        return own if context.executing_eagerly() else getattr(_tracing_backend(), name, own)

    return property(get, lambda module, value: vars(module).update({name: value}))


def _computes(name: str, value: Any) -> bool:
    """Whether this member of the package `backend` is a function, or a module of them, of the backend's own."""
    home = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", None) or ""
    return home.startswith(f"keras.src.backend.{OWN}.") and not isinstance(value, type) and name not in _STAYING


def _counterpart(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls the tracing backend's form of a function of the own backend's `ops`."""
    for family, module in vars(vars(backend)["ops"]).items():
        for name, value in vars(module).items() if isinstance(module, types.ModuleType) else ():
            if value is function and hasattr(theirs := getattr(_tracing_backend().ops, family, None), name):
                return getattr(theirs, name)(*args, **kwargs)
    return function(*args, **kwargs)


def _switch_operations(base: type) -> None:
    """The operations of a functional model, such as `x + 1`, may have taken their backend's function at import."""
    for cls in base.__subclasses__():
        if vars(cls).get("call_fn") is not None:
            while_tracing(cls, "call_fn")(_counterpart)
        _switch_operations(cls)


class _PythonDtypes(dict[Any, str]):
    def get(self, key: Any, default: Any = None) -> Any:
        is_int = key is int or (isinstance(key, str) and key == "int")
        return "int64" if is_int and not context.executing_eagerly() else super().get(key, default)


def _switch_while_tracing() -> None:
    members = {name: _switching(name) for name, value in vars(backend).items() if _computes(name, value)}
    backend.__class__ = type("SwitchingBackend", (types.ModuleType,), members)

    _switch_operations(keras.Operation)
    while_tracing(config, "backend")(lambda original: "tensorflow")
    # Keras settles these two when it loads. The other backends narrow 64-bit values to 32 bits.
    while_tracing(config, "x64_mode")(lambda original: "explicit_x64")
    dtypes.PYTHON_DTYPES_MAP = _PythonDtypes(dtypes.PYTHON_DTYPES_MAP)

    # A layer sets its own backend and resets it, also for layers within it, and not always in pairs.
    def get_name(self: Any) -> str:
        return str(vars(self).get("_backend", OWN)) if context.executing_eagerly() else "tensorflow"

    def set_name(self: Any, name: str) -> None:
        if context.executing_eagerly():
            vars(self)["_backend"] = name

    DynamicBackend._backend = property(get_name, set_name)


def _traced_output_spec(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The KerasTensors for what a function returns, from a trace that is thrown away."""
    trace = FunctionTrace("compute_output_spec")

    def parameter(value: Any) -> Any:
        if not isinstance(value, keras.KerasTensor):
            return value
        return trace.add_parameters((SparseTensorSpec if value.sparse else TensorSpec)(value.shape, value.dtype))

    def describe(value: Any) -> Any:
        if not is_tensor(value):
            return value
        return keras.KerasTensor(tuple(value.shape), value.dtype.name, sparse=isinstance(value, SparseTensor))

    args, kwargs = keras.tree.map_structure(parameter, (args, kwargs))
    with StatelessScope(), SymbolicScope(), trace.recording():
        results = function(*args, **kwargs)
    return keras.tree.map_structure(describe, results)


@around(backend, "compute_output_spec")
def _compute_output_spec(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A layer for a pipeline may call TensorFlow's ops, which the other backends cannot follow."""
    with context.recording(None):
        if OWN == "tensorflow" or any(map(is_tensor, keras.tree.flatten((args, kwargs)))):
            return _traced_output_spec(*args, **kwargs)
        try:
            return original(*args, **kwargs)
        except Exception as error:
            try:
                return _traced_output_spec(*args, **kwargs)
            except Exception:
                raise error from None


if OWN != "tensorflow":
    _switch_while_tracing()
