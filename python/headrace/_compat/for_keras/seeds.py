"""Within a dataset's function, a SeedGenerator gives seeds that are keyed by the element's position."""

from __future__ import annotations

import contextlib
import contextvars
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from keras.src.backend.common.symbolic_scope import in_symbolic_scope
from keras.src.random import seed_generator

from headrace._compat.for_keras.patching import around, outside_trace, while_tracing
from headrace._framework import random_seed, rounds
from headrace._framework.ops import apply

_KIND = zlib.crc32(b"keras")  # Makes the draws independent of other ops' with the same seed.
_SEED_RANGE = np.array([0, 2**62])
_layer_class = contextvars.ContextVar("layer_class", default="SeedGenerator")


class _DefaultSeed(int):
    """What Keras has drawn for want of a seed. Another process has another, so it may not become part of a graph."""


def _generator(seed: int) -> rounds.Generator:
    """A seed that Keras drew is no match for one that the user gave."""
    return rounds.Generator((isinstance(seed, _DefaultSeed), int(seed)))


@contextlib.contextmanager
def drawing_for(layer: Any) -> Iterator[None]:
    """The scope of a layer's call."""
    token = _layer_class.set(type(layer).__qualname__)
    try:
        yield
    finally:
        _layer_class.reset(token)


@around(seed_generator, "make_default_seed")
def _make_default_seed(original: Callable[[], int]) -> int:
    return _DefaultSeed(original())


@around(keras.random.SeedGenerator, "__init__")
def _initialize(original: Callable[..., None], self: Any, seed: Any = None, *args: Any, **kwargs: Any) -> None:
    given = seed_generator.make_default_seed() if seed is None else seed
    outside_trace(original, self, given, *args, **kwargs)
    self._draws = _generator(given if isinstance(given, _DefaultSeed) else self._initial_seed)
    if seed is None:
        self._initial_seed = None


@while_tracing(keras.random.SeedGenerator, "next")
def _next(original: Callable[..., Any], self: Any, ordered: bool = True) -> Any:
    if in_symbolic_scope():  # Only shapes are wanted, so this call must not count.
        return apply("RandomUniformInt", [2], *_SEED_RANGE)
    if not hasattr(self, "_draws"):  # It was made before the stand-in.
        self._draws = _generator(_DefaultSeed(id(self)) if self._initial_seed is None else self._initial_seed)
    (is_default, seed), user = self._draws.seed, _layer_class.get()
    if is_default:  # Two are equal if set_random_seed was called before each.
        attrs = random_seed.named_seed_attrs((user, seed))
        attrs = rounds.next_attrs(self._draws, user, attrs) if attrs["seed"] else attrs
        return apply("RandomUniformInt", [2], *_SEED_RANGE, **attrs)
    attrs = rounds.next_attrs(self._draws, user, random_seed.generator_seed_attrs(seed))
    # A checkpoint brings these attributes along. By the constant it still refuses a layer with another seed.
    return apply("RandomUniformInt", [2], *_SEED_RANGE, _kind=_KIND, **attrs) ^ (seed % 2**62)
