"""The global seed, and the keys that tell random ops apart."""

from __future__ import annotations

import itertools
import operator
import random
from collections.abc import Hashable, Mapping
from typing import Any

from headrace._framework import context

# TensorFlow's first seed for an op that has only its own; graphs that it wrote draw alike here.
_DEFAULT_GLOBAL_SEED = 87654321
_MODULUS = 2**63 - 1
_TENSORFLOW_MODULUS = 2**31 - 1
# Keys count down from here, so that none is likely to equal a seed that a user passes. framework/seeds.cc knows it.
_FIRST_KEY = 2**62
# A generator's second seeds count up from here, where none of a user's are. framework/seeds.cc knows these too.
_FIRST_DRAW = -(2**62)
_MOST_ROUNDS = 2**24
# Has no factor in common with the modulus, and is so large that the draws of small seeds stay apart.
_STRIDE = 0x1E3779B97F4A7C15
_INVERSE_STRIDE = pow(_STRIDE, -1, _MODULUS)

_global_seed: int | None = None
_op_keys = itertools.count(_FIRST_KEY, -1)
_op_seeds = random.Random(0)  # TensorFlow's stand-ins for the same seeds.
_eager_positions = itertools.count()
_named_attrs: dict[Hashable, dict[str, int]] = {}


class NoSeed(int):
    """For a library that insists on a number. A shuffle takes it for None."""


def set_seed(seed: int | None) -> None:
    """Fixes the draws of every random op and shuffle made from now on; None undoes that."""
    global _global_seed, _op_keys, _eager_positions
    _global_seed = None if seed is None else operator.index(seed)
    _op_keys = itertools.count(_FIRST_KEY, -1)
    _op_seeds.seed(_global_seed)
    _named_attrs.clear()
    _eager_positions = itertools.count()


def _both_seeds(seed: Any) -> tuple[tuple[int, Any], Any]:
    """The pair of a new op, and the op's own seed as TensorFlow has it."""
    if seed is None and _global_seed is None:
        return (0, 0), None
    # An offset keeps the first seed from being 0, so that a seeded op never looks unseeded.
    first = _DEFAULT_GLOBAL_SEED if _global_seed is None else _global_seed % _MODULUS + 1
    if seed is None:
        trace = context.current_trace()
        derived = _op_seeds.randint(0, _TENSORFLOW_MODULUS) if trace is None else next(trace.op_seeds)
        return (first, next(_op_keys)), derived
    if hasattr(seed, "_handle"):
        return (first, seed), seed
    return (first, operator.index(seed) % _MODULUS), operator.index(seed)


def get_seeds(seed: Any) -> tuple[int, Any]:
    """The `seed` and `seed2` of a new op with this `seed=` argument; (0, 0) means unseeded.

    A tensor is passed through, for the datasets that take their seeds as inputs.
    """
    return _both_seeds(seed)[0]


def order_seeds(seed: Any, is_fixed: bool) -> tuple[tuple[int, Any], dict[str, Any]]:
    """The same for a dataset whose order is TensorFlow's, with the attributes that it then needs."""
    seed = None if isinstance(seed, NoSeed) else seed
    own, second = _both_seeds(seed)
    # Within a function TensorFlow's derived seeds start from 0, so that shuffles in two functions would draw alike.
    if second is None or not (is_fixed or seed is not None or context.executing_eagerly()):
        return own, {}
    first = _DEFAULT_GLOBAL_SEED if _global_seed is None else _global_seed % _TENSORFLOW_MODULUS
    if hasattr(second, "_handle"):
        # The kernel reduces the pair, which thus cannot look unseeded.
        return (first or _TENSORFLOW_MODULUS, second), {} if first == own[0] else {"_own_seeds": [own[0]]}
    second %= _TENSORFLOW_MODULUS
    pair = (first, second) if first or second else (0, _TENSORFLOW_MODULUS)
    return pair, {} if pair == own else {"_own_seeds": list(own)}


def skip_key(seed: Any) -> None:
    """For an op that turns out to need no draws. It counts for the keys of later ops, but not in TensorFlow's seeds."""
    if seed is None and _global_seed is not None:
        next(_op_keys)


def seed_attrs(seed: Any) -> dict[str, int]:
    """`get_seeds` as the attributes of a random op."""
    first, second = get_seeds(seed)
    return {"seed": first, "seed2": operator.index(second)}


def named_seed_attrs(name: Hashable) -> dict[str, int]:
    """`seed_attrs(None)`, but under a global seed the ops with one name draw alike."""
    attrs = seed_attrs(None)
    return attrs if _global_seed is None else _named_attrs.setdefault(name, attrs)


def generator_seed_attrs(seed: int) -> dict[str, int]:
    """The attributes of the first op that draws from a generator. They are state, like derived seeds."""
    return {"seed": seed % _MODULUS + 1, "seed2": _FIRST_DRAW}


def numbered(first: Mapping[str, int], round_: int, index: int) -> tuple[str, int]:
    """The attribute in which a later op that draws from a generator differs from the first, and its value there."""
    number = round_ << 32 | index
    if first["seed2"] == _FIRST_DRAW:
        return "seed2", _FIRST_DRAW + number
    return "seed", (first["seed"] - 1 + number * _STRIDE) % _MODULUS + 1


def round_of(first: Mapping[str, int], seed: int, seed2: int) -> int | None:
    """The round in which `numbered` gives an op these seeds, if there is one."""
    if first["seed2"] == _FIRST_DRAW:
        fits, number = seed == first["seed"], seed2 - _FIRST_DRAW
    else:
        fits, number = seed2 == first["seed2"], (seed - first["seed"]) * _INVERSE_STRIDE % _MODULUS
    return number >> 32 if fits and 0 <= number >> 32 < _MOST_ROUNDS else None


def next_eager_position() -> int:
    """What stands in for an element's position when a random op runs outside a dataset."""
    return next(_eager_positions)
