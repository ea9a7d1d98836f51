"""A source of random numbers as an object."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework import context, dtypes
from headrace._framework.convert import constant
from headrace._framework.ops import apply
from headrace._ops.random import stateless

_INT64 = np.iinfo(np.int64)


def _as_key(seed: Any) -> int:
    """Spreads an integer of any size, or a vector of them, over an int64."""
    words = [int(word) % 2**128 for word in np.ravel(np.asarray(seed, object))]
    return int(np.random.SeedSequence(words).generate_state(1, np.uint64).view(np.int64)[0])


class Generator:
    """Draws anew at each call, in a sequence that its seed fixes.

    In a dataset's function, each call draws by its element's position, as `random.uniform` with a seed does. So
    the results do not depend on threads, and running the dataset does not advance the generator.
    """

    def __init__(self, copy_from: Generator | None = None, state: Any = None, alg: Any = None) -> None:
        if (copy_from is None) == (state is None):
            raise ValueError("Give either copy_from or state; or use Generator.from_seed")
        stateless.check_algorithm(alg)
        self._key: int = _as_key(state) if copy_from is None else copy_from._key
        self._calls: int = 0 if copy_from is None else copy_from._calls

    @classmethod
    def from_seed(cls, seed: Any, alg: Any = None) -> Generator:
        """A generator whose draws `seed` fixes."""
        return cls(state=seed, alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> Generator:
        """A generator that draws differently in each run."""
        return cls(state=np.random.SeedSequence().entropy, alg=alg)

    def reset_from_seed(self, seed: Any) -> None:
        """Starts over, as `from_seed` would. Functions that were traced before keep their draws."""
        self._key, self._calls = _as_key(seed), 0

    def _next_seed(self) -> Any:
        self._calls += 1
        if context.executing_eagerly():
            return constant([self._key, self._calls], dtypes.int64)
        return apply("RandomUniformInt", [2], _INT64.min, _INT64.max, seed=self._key, seed2=self._calls)

    def uniform(
        self, shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Any:
        """See `stateless_uniform`."""
        return stateless.stateless_uniform(shape, self._next_seed(), minval, maxval, dtype)

    def uniform_full_int(self, shape: Any, dtype: Any = dtypes.uint64, name: str | None = None) -> Any:
        """Draws evenly from all the integers of `dtype`."""
        return self.uniform(shape, None, None, dtype)

    def normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Any:
        """See `stateless_normal`."""
        return stateless.stateless_normal(shape, self._next_seed(), mean, stddev, dtype)

    def truncated_normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: str | None = None
    ) -> Any:
        """See `stateless_truncated_normal`."""
        return stateless.stateless_truncated_normal(shape, self._next_seed(), mean, stddev, dtype)

    def binomial(self, shape: Any, counts: Any, probs: Any, dtype: Any = dtypes.int32, name: str | None = None) -> Any:
        """See `stateless_binomial`."""
        return stateless.stateless_binomial(shape, self._next_seed(), counts, probs, dtype)

    def make_seeds(self, count: Any = 1) -> Any:
        """Seeds for the stateless ops, as the columns of a [2, count] matrix."""
        return self.uniform_full_int([2, count], dtypes.int64)

    def split(self, count: int = 1) -> list[Generator]:
        """New generators, independent of this one and of each other."""
        self._calls += 1
        return [Generator(state=[self._key, self._calls, index]) for index in range(count)]


_global_generator: Generator | None = None


def get_global_generator() -> Generator:
    """The process's generator, which is unseeded until it is reset or replaced."""
    global _global_generator
    _global_generator = _global_generator or Generator.from_non_deterministic_state()
    return _global_generator


def set_global_generator(generator: Generator) -> None:
    """Replaces the process's generator."""
    global _global_generator
    _global_generator = generator
