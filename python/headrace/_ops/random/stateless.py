"""Random ops that are functions of their `seed`, a pair of integers.

The draws are those of TensorFlow's Philox, which is also what its `alg="auto_select"` means on a CPU.
"""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import get_static_value, is_tensor
from headrace._ops.array.constructors import zeros_like
from headrace._ops.array.joining import stack
from headrace._ops.math.casts import cast
from headrace._ops.random import parameters


class Algorithm(enum.Enum):
    """TensorFlow's generators. THREEFRY, which it has only under XLA, is refused."""

    PHILOX = 1
    THREEFRY = 2
    AUTO_SELECT = 3


def check_algorithm(alg: Any) -> None:
    """Raises unless `alg` means Philox."""
    if is_tensor(alg):
        if (value := get_static_value(alg)) is None:
            raise ValueError("alg must be known when the function is traced, but is a tensor that is computed later")
        alg = int(value)
    if isinstance(alg, str):
        name = alg.strip().lower().replace("_", "").replace("-", "")
        alg = {"philox": 1, "threefry": 2, "autoselect": 3}.get(name, alg)
    if alg is not None and Algorithm(alg) is Algorithm.THREEFRY:
        raise ValueError('alg="threefry" is not supported; use "philox" or "auto_select", whose draws differ from it')


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Any:
    """Draws evenly from [minval, maxval); from all integers of the dtype if both ends are None."""
    check_algorithm(alg)
    dtype, shape = dtypes.as_dtype(dtype), parameters.as_shape(shape)
    if dtype.is_integer and minval is None and maxval is None:
        return apply("StatelessRandomUniformFullInt", shape, seed, dtype=dtype)
    low, high = parameters.uniform_range(minval, maxval, dtype)
    if dtype.is_integer:
        return apply("StatelessRandomUniformInt", shape, seed, low, high)
    return parameters.rescale(apply("StatelessRandomUniform", shape, seed, dtype=dtype), low, high - low)


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Any:
    """Draws from a normal distribution."""
    check_algorithm(alg)
    draws = apply("StatelessRandomNormal", parameters.as_shape(shape), seed, dtype=dtype)
    return parameters.rescale(draws, mean, stddev)


def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Any:
    """Draws from a normal distribution, within two standard deviations of its mean."""
    check_algorithm(alg)
    draws = apply("StatelessTruncatedNormal", parameters.as_shape(shape), seed, dtype=dtype)
    return parameters.rescale(draws, mean, stddev)


def stateless_parameterized_truncated_normal(
    shape: Any,
    seed: Any,
    means: Any = 0.0,
    stddevs: Any = 1.0,
    minvals: Any = -2.0,
    maxvals: Any = 2.0,
    name: str | None = None,
) -> Any:
    """Draws from normal distributions, within [minvals, maxvals]. The parameters broadcast to `shape`."""
    given = [means, stddevs, minvals, maxvals]
    # Unlike a Python number, an array has a dtype of its own.
    given = convert_together([convert_to_tensor(x) if isinstance(x, np.ndarray) else x for x in given], dtypes.float32)
    return apply("StatelessParameterizedTruncatedNormal", parameters.as_shape(shape), seed, *given)


def stateless_gamma(
    shape: Any, seed: Any, alpha: Any, beta: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> Any:
    """Draws from gamma distributions with rate `beta`. The parameters broadcast to `shape`."""
    alpha, beta = parameters.gamma_parameters(alpha, beta, dtype)
    return parameters.apply_rate(apply("StatelessRandomGammaV2", parameters.as_shape(shape), seed, alpha), beta)


def stateless_poisson(shape: Any, seed: Any, lam: Any, dtype: Any = dtypes.int32, name: str | None = None) -> Any:
    """Draws from Poisson distributions. `lam` broadcasts to `shape`."""
    return apply("StatelessRandomPoisson", parameters.as_shape(shape), seed, lam, dtype=dtype)


def stateless_binomial(
    shape: Any, seed: Any, counts: Any, probs: Any, output_dtype: Any = dtypes.int32, name: str | None = None
) -> Any:
    """Draws the number of successes in `counts` trials. The parameters broadcast to `shape`."""
    given = convert_together([counts, probs], dtypes.float32)
    return apply("StatelessRandomBinomial", parameters.as_shape(shape), seed, *given, dtype=output_dtype)


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: str | None = None
) -> Any:
    """Draws `num_samples` classes for each row of unnormalized log-probabilities."""
    return apply("StatelessMultinomial", logits, num_samples, seed, output_dtype=dtype)


def stateless_shuffle(value: Any, seed: Any, alg: Any = "auto_select", name: str | None = None) -> Any:
    """Puts the slices along the first axis in a random order."""
    check_algorithm(alg)
    key, counter = apply("StatelessRandomGetKeyCounter", seed)
    return apply("StatelessShuffle", value, key, counter, Algorithm.AUTO_SELECT.value)


def split(seed: Any, num: Any = 2, alg: Any = "auto_select") -> Any:
    """`num` new seeds, as the rows of a matrix."""
    seed = convert_to_tensor(seed)
    return stateless_uniform([num, 2], seed, None, None, seed.dtype, alg=alg)


def fold_in(seed: Any, data: Any, alg: Any = "auto_select") -> Any:
    """A new seed, of the dtype of the integer `data`, that depends on both."""
    data = convert_to_tensor(data)
    return stack([stateless_uniform([], seed, None, None, data.dtype, alg=alg), data])


def index_shuffle(index: Any, seed: Any, max_index: Any) -> Any:
    """Where a random permutation of [0, max_index] puts `index`. The seed is a number, a pair, or a pair for each."""
    index, max_index = convert_together([index, max_index])
    seed = cast(seed, dtypes.int64)
    zeros = zeros_like(cast(index + max_index, dtypes.int64) + (seed[..., 0] if seed.shape.rank else seed))
    places, limits = (cast(x, dtypes.int64) + zeros for x in (index, max_index))
    return cast(apply("_IndexShuffle", places, seed + stack([zeros, zeros], -1), limits), index.dtype)
