"""A random generator counts by its seed, so neither by how far it has got nor by what the system seeded it with."""

from __future__ import annotations

import random
import sys
from typing import Any

import numpy as np

# NumPy takes 128 bits from the system if it is given no seed, and PyTorch 64.
_LEAST_NUMPY_ENTROPY, _LEAST_TORCH_ENTROPY = 2**96, 2**48
_WORDS, _MASK = 624, 2**32 - 1
_MAX_REMEMBERED = 256

# A Mersenne Twister shows its seed only until it draws. Each entry holds its generator, so that the id stays its own.
_remembered: dict[int, tuple[Any, Any]] = {}


def _spread(word: int) -> int:
    return word ^ (word >> 30)


def _seed_of_fresh(generator: random.Random) -> int | None:
    """Undoes the two rounds of init_by_array for one word, which gives a seed of up to 32 bits."""
    words = generator.getstate()[1]
    third, fourth = (((words[at] + at) ^ (_spread(words[at - 1]) * 1566083941)) & _MASK for at in (3, 4))
    initial = 19650218
    for at in range(1, 5):
        initial = (1812433253 * _spread(initial) + at) & _MASK
    seed = (fourth - (initial ^ (_spread(third) * 1664525))) & _MASK
    return seed if random.Random(seed).getstate()[1] == words else None


def _first_seen(generator: Any, seed: Any, is_fresh: bool) -> Any:
    if not is_fresh and id(generator) in _remembered:
        return _remembered[id(generator)][1]
    _remembered[id(generator)] = generator, seed
    if len(_remembered) > _MAX_REMEMBERED:
        _remembered.pop(next(iter(_remembered)), None)
    return seed


def seed_of(generator: Any) -> Any:
    """Of one of Python's, NumPy's or PyTorch's. None if it had none, or if it is its library's global one."""
    if isinstance(generator, random.Random):
        if isinstance(generator, random.SystemRandom) or generator is random._inst:
            return None
        seed = _seed_of_fresh(generator)
        return _first_seen(generator, seed, seed is not None)
    if hasattr(generator, "initial_seed"):
        is_global = generator is sys.modules["torch"].default_generator
        return None if is_global or generator.initial_seed() >= _LEAST_TORCH_ENTROPY else generator.initial_seed()
    engine = getattr(generator, "_bit_generator", generator)
    if engine is np.random.mtrand._rand._bit_generator:
        return None
    if not isinstance(sequence := engine._seed_seq, np.random.SeedSequence):
        state = engine.state["state"]
        return _first_seen(engine, state, state.get("pos") == _WORDS)
    if isinstance(sequence.entropy, int) and sequence.entropy >= _LEAST_NUMPY_ENTROPY:
        return None
    return type(engine).__name__, sequence.entropy, sequence.spawn_key
