"""Activations, statistics and the like, which pipelines borrow from neural networks."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import dispatchable, elementwise
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import is_tensor
from headrace._ops.array.constructors import zeros_like
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import ensure_shape, shape
from headrace._ops.math.axes import along_last_axis, known_rank
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import add, divide_no_nan, erf, rsqrt, sigmoid, square, squared_difference, tanh
from headrace._ops.math.reductions import clip_by_norm, reduce_mean, reduce_sum
from headrace._ops.random.stateful import uniform
from headrace._ops.random.stateless import stateless_uniform

# The constants of Klambauer et al., "Self-Normalizing Neural Networks".
_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772


def relu(features: Any, name: str | None = None) -> Any:
    """max(x, 0)."""
    return apply("Relu", features)


def relu6(features: Any, name: str | None = None) -> Any:
    """min(max(x, 0), 6)."""
    return apply("Relu6", features)


def elu(features: Any, name: str | None = None) -> Any:
    """x, or exp(x) - 1 where x is negative."""
    return apply("Elu", features)


@elementwise(1)
def selu(features: Any, name: str | None = None) -> Any:
    """`elu`, with each side scaled so that it keeps a mean of 0 and a variance of 1."""
    x = elu(features)
    return where(x < 0, x * (_SELU_SCALE * _SELU_ALPHA), x * _SELU_SCALE)


@elementwise(1)
def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Any:
    """x, or alpha * x where x is negative. Integers become float32."""
    x = convert_to_tensor(features)
    x = cast(x, dtypes.float32) if x.dtype.is_integer else x
    return where(x > 0, x, x * cast(alpha, x.dtype))


@elementwise(1)
def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Any:
    """x times the chance that a standard normal value is below it."""
    x = convert_to_tensor(features)
    if approximate:
        return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + erf(x / math.sqrt(2)))


@elementwise(1)
def silu(features: Any, beta: Any = 1.0) -> Any:
    """x * sigmoid(beta * x)."""
    x = convert_to_tensor(features)
    return x * sigmoid(cast(beta, x.dtype) * x)


def crelu(features: Any, axis: Any = -1, name: str | None = None) -> Any:
    """relu(x) and relu(-x), joined along `axis`."""
    x = convert_to_tensor(features)
    return relu(concat([x, -x], axis))


@dispatchable
def softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Any:
    """exp(x) over its sum along `axis`, which is the last by default."""
    return along_last_axis(lambda x: apply("Softmax", x), logits, -1 if axis is None else axis)


def log_softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Any:
    """log(softmax(x)), without underflow."""
    return along_last_axis(lambda x: apply("LogSoftmax", x), logits, -1 if axis is None else axis)


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Any:
    """Adds a vector along the channels: the last axis, or axis 1 if `data_format` starts with "NC"."""
    value, bias = convert_together([value, bias])
    axis = 1 if (data_format or "").startswith("NC") else known_rank(value) - 1
    bias = ensure_shape(bias, [value.shape[axis]])
    later = [None] * (known_rank(value) - 1 - axis)
    return ensure_shape(value, [*[None] * axis, bias.shape[0], *later]) + bias[(..., *later)]


def moments(x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None) -> tuple[Any, Any]:
    """The mean and the variance over `axes`. As in TensorFlow, `shift` has no meaning."""
    x = convert_to_tensor(x)
    wide = cast(x, dtypes.float32) if x.dtype is dtypes.float16 else x
    mean = reduce_mean(wide, axes, keepdims=True)
    variance = reduce_mean(squared_difference(wide, mean), axes, keepdims)
    return cast(reduce_sum(mean, axes, keepdims), x.dtype), cast(variance, x.dtype)


def weighted_moments(
    x: Any, axes: Any, frequency_weights: Any, keepdims: bool = False, name: str | None = None
) -> tuple[Any, Any]:
    """`moments` of elements that count as often as their weights say."""
    x = convert_to_tensor(x)
    weights = cast(frequency_weights, x.dtype) + zeros_like(x)
    shares = divide_no_nan(weights, reduce_sum(weights, axes, keepdims=True))
    mean = reduce_sum(shares * x, axes, keepdims=True)
    return reduce_sum(mean, axes, keepdims), reduce_sum(shares * squared_difference(x, mean), axes, keepdims)


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Any:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset. `offset` and `scale` may be None."""
    x = convert_to_tensor(x)
    factor = rsqrt(add(variance, variance_epsilon))
    factor = factor if scale is None else factor * scale
    shift = -(factor * mean) if offset is None else offset - factor * mean
    return x * cast(factor, x.dtype) + cast(shift, x.dtype)


def l2_loss(t: Any, name: str | None = None) -> Any:
    """Half the sum of the squares."""
    return reduce_sum(square(t)) / 2


@elementwise(1)
def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None) -> Any:
    """Zeroes each element with probability `rate`, and scales up the rest. The draws have `noise_shape`."""
    return _dropout(x, rate, noise_shape, functools.partial(uniform, seed=seed))


def stateless_dropout(
    x: Any, rate: Any, seed: Any, rng_alg: Any = None, noise_shape: Any = None, name: str | None = None
) -> Any:
    """`dropout` as a function of `seed`, a pair of integers."""
    return _dropout(x, rate, noise_shape, functools.partial(stateless_uniform, seed=seed, alg=rng_alg))


def _dropout(x: Any, rate: Any, noise_shape: Any, draw: Callable[..., Any]) -> Any:
    x = convert_to_tensor(x)
    if not x.dtype.is_floating or (isinstance(rate, (int, float)) and not 0 <= rate < 1):
        raise ValueError(f"dropout needs floats and a rate in [0, 1), but got {x.dtype.name} and {rate}")
    if isinstance(noise_shape, (list, tuple)):
        sizes = enumerate(noise_shape, -len(noise_shape))
        noise_shape = [shape(x)[axis] if size is None else size for axis, size in sizes]
    draws = draw(shape(x) if noise_shape is None else noise_shape, dtype=x.dtype)
    return where(draws >= rate, x / (1 - rate), zeros_like(x))


def embedding_lookup(params: Any, ids: Any, max_norm: Any = None, name: str | None = None) -> Any:
    """The rows of one table at `ids`, each scaled down to a norm of at most `max_norm`."""
    if isinstance(params, list) and any(map(is_tensor, params)):
        if len(params) != 1:
            raise ValueError(f"Only one table is supported, not {len(params)} shards of it")
        params = params[0]
    rows = gather(params, ids)
    if max_norm is None:
        return rows
    return clip_by_norm(rows, max_norm, list(range(1 - known_rank(convert_to_tensor(params)), 0)))
