"""Keras's loaders.

When they are to shuffle and have no seed, they draw one from NumPy, and mix their files with it before they make a
dataset. Each process would then have a pipeline of its own: the shares of ranks would overlap, and no checkpoint or
cache would fit after a restart.
"""

from __future__ import annotations

import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras.src.utils import audio_dataset_utils

from headrace import _core
from headrace._compat.for_keras.patching import around
from headrace._framework import random_seed
from headrace._ops.signal.audio import resample

# The audio loader's `sampling_rate` is all that Keras wants tensorflow-io for, and that cannot load.
audio_dataset_utils.tfio = types.SimpleNamespace(
    available=True,
    audio=types.SimpleNamespace(resample=lambda input, rate_in, rate_out: resample(input, rate_in, rate_out)),
)


def _is_numpy_seeded() -> bool:
    """`np.random.seed` drops the sequence that the generator started from."""
    return np.random.get_bit_generator().seed_seq is None


def _has_other_ranks() -> bool:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_world_size() > 1)
    return _core.ranks_in_job() > 1 or getattr(keras.distribution.distribution(), "_is_multi_process", False)


def _load(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Mixes the files in one way for all, and leaves the shuffle of each epoch without a seed."""
    bound = inspect.signature(original).bind(*args, **kwargs)
    given = bound.arguments
    # Keras itself refuses to split with no seed.
    is_ours = given.get("format", "tf") == "tf" and not given.get("validation_split")
    # Ranks often seed NumPy each in their own way.
    if is_ours and given.get("seed") is None and (not _is_numpy_seeded() or _has_other_ranks()):
        given["seed"] = random_seed.NoSeed()
    return original(*bound.args, **bound.kwargs)


for _name in "image", "text", "audio":
    around(keras.utils, f"{_name}_dataset_from_directory")(_load)
around(keras.utils, "timeseries_dataset_from_array")(_load)


@around(keras.utils, "split_dataset")
def _split_dataset(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(original).bind(*args, **kwargs).arguments
    if given.get("shuffle") and given.get("seed") is None and _has_other_ranks():
        raise ValueError(
            "split_dataset(shuffle=True) needs a seed in a job of several ranks. Without one, each has another split, "
            "and trains on the others' validation data."
        )
    return original(*args, **kwargs)
