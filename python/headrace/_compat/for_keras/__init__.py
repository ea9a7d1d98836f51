"""What makes Keras 3 work with headrace while that stands in for TensorFlow.

Keras's layers run as they are. These modules change what they rest on: the choice of backend, seeds and weights.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import types

_PARTS = (
    "headrace._trainers.keras_adapter",
    "headrace._compat.for_keras.backends",
    "headrace._compat.for_keras.seeds",
    "headrace._compat.for_keras.weights",
    "headrace._compat.for_keras.layers",
    "headrace._compat.for_keras.operations",
    "headrace._compat.for_keras.loaders",
    "headrace._compat.for_keras.training",
)


def choose_backend(config: types.ModuleType) -> None:
    """Keras's default backend is TensorFlow, on which nothing can train now. $KERAS_BACKEND is left to decide."""
    is_loading = not hasattr(sys.modules["keras.src.backend"], "Variable")
    if is_loading and config.backend() == "tensorflow" and not os.environ.get("KERAS_BACKEND"):
        vars(config)["_BACKEND"] = next(filter(importlib.util.find_spec, ["jax", "torch"]), "tensorflow")
        vars(config)["_HEADRACE_CHOSE"] = config.backend() != "tensorflow"


def adapt(keras: types.ModuleType) -> None:
    """Called for each import of Keras, which `keras.config.set_backend` repeats. Importing a part applies it."""
    for part in _PARTS:
        if part not in sys.modules:
            importlib.import_module(part)
        elif sys.modules[part].keras is not keras:
            importlib.reload(sys.modules[part])
    # Keras may have looked for TensorFlow before, in vain.
    for lazy in vars(sys.modules["keras.src.utils.module_utils"]).values():
        if type(lazy).__name__ == "LazyModule" and lazy.name.startswith("tensorflow") and lazy.module is None:
            lazy._available = None
