"""Random ops whose draws differ from element to element and from epoch to epoch.

With a `seed` or after `set_seed` they repeat from run to run. Ops of one kind that have the same `seed` draw alike.
"""

from __future__ import annotations

import zlib
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.random_seed import seed_attrs
from headrace._ops.random import parameters


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Draws evenly from [minval, maxval). For floats, `maxval` is 1 by default and both ends broadcast."""
    return uniform_of_kind(None, shape, minval, maxval, dtype, seed)


def uniform_of_kind(
    kind: str | None, shape: Any, minval: Any, maxval: Any, dtype: Any = dtypes.float32, seed: int | None = None
) -> Any:
    """`uniform` for a function that is built on it. Draws of different kinds are independent, whatever their seeds.

    Seeded draws depend on the name of their kind, so it may never change.
    """
    dtype, shape = dtypes.as_dtype(dtype), parameters.as_shape(shape)
    low, high = parameters.uniform_range(minval, maxval, dtype)
    attrs = {**seed_attrs(seed), "_kind": None if kind is None else zlib.crc32(kind.encode())}
    if dtype.is_integer:
        return apply("RandomUniformInt", shape, low, high, **attrs)
    return parameters.rescale(apply("RandomUniform", shape, dtype=dtype, **attrs), low, high - low)


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Draws from a normal distribution."""
    draws = apply("RandomStandardNormal", parameters.as_shape(shape), dtype=dtype, **seed_attrs(seed))
    return parameters.rescale(draws, mean, stddev)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Draws from a normal distribution, within two standard deviations of its mean."""
    draws = apply("TruncatedNormal", parameters.as_shape(shape), dtype=dtype, **seed_attrs(seed))
    return parameters.rescale(draws, mean, stddev)


def gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """Draws from gamma distributions with rate `beta`. The parameters' shape follows `shape` in the result's."""
    alpha, beta = parameters.gamma_parameters(alpha, beta, dtype)
    return parameters.apply_rate(apply("RandomGamma", parameters.as_shape(shape), alpha, **seed_attrs(seed)), beta)


def poisson(shape: Any, lam: Any, dtype: Any = dtypes.float32, seed: int | None = None, name: str | None = None) -> Any:
    """Draws from Poisson distributions. The shape of `lam` follows `shape` in the result's."""
    return apply("RandomPoissonV2", parameters.as_shape(shape), lam, dtype=dtype, **seed_attrs(seed))


def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: int | None = None, name: str | None = None
) -> Any:
    """Draws `num_samples` classes, int64 by default, for each row of unnormalized log-probabilities."""
    return apply("Multinomial", logits, num_samples, output_dtype=dtype, **seed_attrs(seed))


def shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Any:
    """Puts the slices along the first axis in a random order."""
    return apply("RandomShuffle", convert_to_tensor(value), **seed_attrs(seed))
