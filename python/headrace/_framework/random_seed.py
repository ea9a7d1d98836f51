"""The global seed, and the keys that tell random ops apart."""

from __future__ import annotations

import itertools
import operator
from typing import Any

# TensorFlow's first seed for an op that has only its own; graphs that it wrote draw alike here.
_DEFAULT_GLOBAL_SEED = 87654321
_MODULUS = 2**63 - 1
# Keys count down from here, so that none is likely to equal a seed that a user passes.
_FIRST_KEY = 2**62

_global_seed: int | None = None
_op_keys = itertools.count(_FIRST_KEY, -1)
_eager_positions = itertools.count()


def set_seed(seed: int | None) -> None:
    """Fixes the draws of every random op and shuffle made from now on; None undoes that."""
    global _global_seed, _op_keys, _eager_positions
    _global_seed = None if seed is None else operator.index(seed)
    _op_keys = itertools.count(_FIRST_KEY, -1)
    _eager_positions = itertools.count()


def get_seeds(seed: Any) -> tuple[int, Any]:
    """The `seed` and `seed2` of a new op with this `seed=` argument; (0, 0) means unseeded.

    A tensor is passed through, for the datasets that take their seeds as inputs.
    """
    if seed is None and _global_seed is None:
        return 0, 0
    # An offset keeps the first seed from being 0, so that a seeded op never looks unseeded.
    first = _DEFAULT_GLOBAL_SEED if _global_seed is None else _global_seed % _MODULUS + 1
    if seed is None:
        return first, next(_op_keys)
    if hasattr(seed, "_handle"):
        return first, seed
    return first, operator.index(seed) % _MODULUS


def seed_attrs(seed: Any) -> dict[str, int]:
    """`get_seeds` as the attributes of a random op."""
    first, second = get_seeds(seed)
    return {"seed": first, "seed2": operator.index(second)}


def next_eager_position() -> int:
    """What stands in for an element's position when a random op runs outside a dataset."""
    return next(_eager_positions)
