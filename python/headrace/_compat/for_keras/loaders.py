"""Keras's loaders, when they are to shuffle and have no seed.

They draw one from NumPy, and mix their files with it before they make a dataset. Each process would then have a
pipeline of its own: the shares of ranks would overlap, and no checkpoint or cache would fit after a restart.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from headrace._compat.for_keras.patching import around
from headrace._framework import random_seed


def _is_numpy_seeded() -> bool:
    """`np.random.seed` drops the sequence that the generator started from."""
    return np.random.get_bit_generator().seed_seq is None


def _load(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Mixes the files in one way for all, and leaves the shuffle of each epoch without a seed."""
    bound = inspect.signature(original).bind(*args, **kwargs)
    given = bound.arguments
    # Keras itself refuses to split with no seed.
    is_ours = given.get("format", "tf") == "tf" and not given.get("validation_split")
    if is_ours and given.get("seed") is None and not _is_numpy_seeded():
        given["seed"] = random_seed.NoSeed()
    return original(*bound.args, **bound.kwargs)


for _name in "image", "text", "audio":
    around(keras.utils, f"{_name}_dataset_from_directory")(_load)
around(keras.utils, "timeseries_dataset_from_array")(_load)
