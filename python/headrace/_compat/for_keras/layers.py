"""Calling a layer on tensors, mostly within a dataset's function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
from keras.src.backend.common import masking
from keras.src.backend.common.keras_tensor import any_symbolic_tensors

from headrace._compat.for_keras import backends, seeds, weights
from headrace._compat.for_keras.patching import around, outside_trace, while_tracing
from headrace._framework.tensor import is_tensor
from headrace._ops.control.conversion import call_converted

_Method = Callable[..., Any]

# A layer may be made or built in a function, and outlive it.
for _name in "__init__", "_maybe_build", "add_weight", "_post_build":
    while_tracing(keras.Layer, _name)(outside_trace)


@while_tracing(keras.Layer, "__call__")
def _call(original: _Method, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if any_symbolic_tensors(args, kwargs):
        return outside_trace(original, self, *args, **kwargs)
    with seeds.drawing_for(self):
        results = original(self, *args, **kwargs)
    weights.note_learned_state(self)
    return results


def _as_tensor(result: Any) -> Any:
    if is_tensor(result) or not keras.ops.is_tensor(result):
        return result
    tensor = weights.as_tensor(result)
    masking.set_keras_mask(tensor, masking.get_keras_mask(result))
    return tensor


def _call_for_tensors(original: _Method, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A program that was written for TensorFlow looks at a layer's results with `numpy()` and the like."""
    results = original(self, *args, **kwargs)
    return keras.tree.map_structure(_as_tensor, results) if any(map(is_tensor, keras.tree.flatten(args))) else results


if backends.IS_SUBSTITUTE:
    around(keras.Layer, "__call__")(_call_for_tensors)


@while_tracing(keras.Operation, "_dispatch_call")
def _dispatch_call(original: _Method, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Lets a subclass's `call` have `if` and `for` on tensors, like any other function of a dataset."""
    if getattr(self, "quantization_mode", None) is not None:
        return original(self, *args, **kwargs)
    return call_converted(self.call, *args, **kwargs)


@while_tracing(next(cls for cls in keras.layers.Rescaling.__mro__ if "convert_weight" in vars(cls)), "convert_weight")
def _convert_weight(original: _Method, self: Any, weight: Any) -> Any:
    return weight.value if isinstance(weight, keras.Variable) else weights.as_tensor(weight)
