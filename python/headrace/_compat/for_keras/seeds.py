"""Within a dataset's function, a SeedGenerator gives seeds that are keyed by the element's position."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras.src.backend.common.symbolic_scope import in_symbolic_scope
from keras.src.random import seed_generator

from headrace._compat.for_keras.patching import around, outside_trace, while_tracing
from headrace._framework import random_seed
from headrace._framework.ops import apply

_KIND = zlib.crc32(b"keras")  # Makes the draws independent of other ops' with the same seed.
_SEED_RANGE = np.array([0, 2**62])


class _DefaultSeed(int):
    """What Keras has drawn for want of a seed. Another process has another, so it may not become part of a graph."""


@around(seed_generator, "make_default_seed")
def _make_default_seed(original: Callable[[], int]) -> int:
    return _DefaultSeed(original())


@around(keras.random.SeedGenerator, "__init__")
def _initialize(original: Callable[..., None], self: Any, seed: Any = None, *args: Any, **kwargs: Any) -> None:
    outside_trace(original, self, seed, *args, **kwargs)
    self._is_seed_default = isinstance(seed, _DefaultSeed)


@while_tracing(keras.random.SeedGenerator, "next")
def _next(original: Callable[..., Any], self: Any, ordered: bool = True) -> Any:
    if in_symbolic_scope():  # Only shapes are wanted, so this call must not count.
        return apply("RandomUniformInt", [2], *_SEED_RANGE)
    if self._initial_seed is None or getattr(self, "_is_seed_default", False):
        return apply("RandomUniformInt", [2], *_SEED_RANGE, **random_seed.seed_attrs(None))
    # The count runs on from one function to the next, so that two maps with one layer give two views of a picture.
    count = getattr(self, "_traced_draws", 0)
    self._traced_draws = count + 1
    attrs = random_seed.counted_seed_attrs(self._initial_seed, count)
    # A checkpoint brings counted seeds along. By the constant it still refuses a layer with another seed.
    return apply("RandomUniformInt", [2], *_SEED_RANGE, _kind=_KIND, **attrs) ^ (self._initial_seed % 2**62)
