"""A dataset's function makes constants of the weights that it reads, and notes them as in `_framework/reads.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras.src import backend
from keras.src.backend.common.stateless_scope import get_stateless_scope, in_stateless_scope

from headrace._compat.for_keras.patching import around, outside_trace, while_tracing
from headrace._framework import context, reads
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.control.variables import are_equal, refuse_change_in_trace
from headrace._ops.lookup.tables import StaticHashTable

# What `adapt` and `set_vocabulary` replace, other than arrays and tables.
_LEARNED_LISTS = frozenset({"bin_boundaries"})
_own_value = backend.Variable.value
# On JAX, a model takes the values away from its variables during an epoch of `fit`, `evaluate` or `predict`. Those
# that it trains are out of date at once. The others are compared when it returns them.
_fitting: list[Any] = []
_put_off: dict[reads.Read, Any] = {}


def as_tensor(value: Any) -> Tensor:
    """An eager tensor with a copy of an array of Keras's own backend, which may be on a device."""
    with context.recording(None):
        return convert_to_tensor(keras.ops.convert_to_numpy(value))


def _contents(value: Any) -> list[Any]:
    with context.recording(None):
        if isinstance(value, StaticHashTable):
            return [each.numpy() for each in value.export()]
        return [np.array(value if isinstance(value, (list, type(None))) else keras.ops.convert_to_numpy(value))]


class _Watch:
    """Tells whether `get()` still gives the values that it gave at first.

    It compares them after a change that shows. A write through NumPy, a tensor's `data` or one of PyTorch's fused
    optimizers does not show, so it also compares when it is asked to be thorough.
    """

    def __init__(self, get: Callable[[], Any]) -> None:
        self._get = get
        self._seen = self._stamped()
        self._contents = _contents(self._seen[0])

    def _stamped(self) -> tuple[Any, Any]:
        """PyTorch writes in place, and counts the writes. A tf.Variable replaces what it holds."""
        value = self._get()
        return value, getattr(value, "_version", None) or getattr(value, "_held", None)

    def __call__(self, thorough: bool) -> bool:
        value, stamp = now = self._stamped()
        may_hide_writes = isinstance(value, (np.ndarray, list)) or hasattr(value, "_version")
        if value is not self._seen[0] or stamp != self._seen[1] or (thorough and may_hide_writes):
            contents = _contents(value)
            if len(contents) != len(self._contents) or not all(map(are_equal, contents, self._contents)):
                return False
            self._seen = now
        return True


def _note_weight(variable: Any) -> None:
    is_same = _Watch(lambda: variable._value)

    def is_current(thorough: bool) -> bool:
        if variable._value is not None:
            return is_same(thorough)
        _put_off[read] = variable
        return not (variable.trainable and any(variable is v for model in _fitting for v in model.trainable_variables))

    read = reads.note(id(variable), f"The weight {variable.path!r}", is_current)


@around(keras.Model, "fit")
def _fit(original: Callable[..., Any], self: Any, /, *args: Any, **kwargs: Any) -> Any:
    _fitting.append(self)
    try:
        return original(self, *args, **kwargs)
    finally:
        _fitting.remove(self)


def _return_values(original: Callable[..., Any], self: Any) -> None:
    original(self)
    returned = [read for read, variable in list(_put_off.items()) if variable._value is not None]
    for read in returned:
        del _put_off[read]
    reads.check(returned)


for _name in "state_sync", "jax_state_sync":
    around(keras.Model, _name)(_return_values)


def _value(variable: Any) -> Any:
    if context.executing_eagerly():
        return _own_value.fget(variable)
    if in_stateless_scope() and isinstance(given := get_stateless_scope().get_current_value(variable), Tensor):
        return given
    if variable._value is not None:
        _note_weight(variable)
    return as_tensor(outside_trace(_own_value.fget, variable))


def note_learned_state(layer: Any) -> None:
    """Preprocessing layers keep what they have learned in plain attributes, such as `mean` and `lookup_table`."""
    for each in layer._flatten_layers():
        if any(cls.__module__.startswith("keras.src.layers.preprocessing.") for cls in type(each).__mro__):
            for name, value in vars(each).items():
                if name in _LEARNED_LISTS or (not name.startswith("_") and _is_array_or_table(value)):
                    _note_attribute(each, name)


def _is_array_or_table(value: Any) -> bool:
    return isinstance(value, (np.ndarray, Tensor, StaticHashTable)) or outside_trace(keras.ops.is_tensor, value)


def _note_attribute(layer: Any, name: str) -> None:
    reads.note((id(layer), name), f"The {name} of the layer {layer.name!r}", _Watch(lambda: getattr(layer, name)))


backend.Variable.value = property(_value)
while_tracing(backend.Variable, "__init__")(outside_trace)


@while_tracing(backend.Variable, "assign")
def _assign(original: Callable[..., Any], self: Any, value: Any) -> Any:
    if not in_stateless_scope():
        refuse_change_in_trace(f"The weight {self.path!r}")
    return original(self, value)
