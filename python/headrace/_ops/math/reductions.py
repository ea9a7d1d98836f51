"""Reductions and running totals.

`axis` is one axis or several, and None means all. With `keepdims`, each reduced axis stays, at size 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import dispatchable
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._ops.array import constructors
from headrace._ops.array.shapes import rank, reshape
from headrace._ops.math import pointwise
from headrace._ops.math.casts import cast, real


def _reduce(op: str, x: Any, axis: Any, keepdims: bool | None) -> Any:
    x = convert_to_tensor(x, dtype_hint=dtypes.bool if op in ("All", "Any") else None)
    if axis is None:
        if x.shape.rank is not None:
            axis = list(range(x.shape.rank))
        elif keepdims:
            axis = constructors.range(rank(x))
        else:
            x, axis = reshape(x, [-1]), 0
    return apply(op, x, axis, keep_dims=bool(keepdims))


def _squared_magnitude(x: Any) -> Any:
    return real(x * pointwise.conj(x))


@dispatchable
def reduce_sum(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The sum."""
    return _reduce("Sum", input_tensor, axis, keepdims)


@dispatchable
def reduce_prod(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The product."""
    return _reduce("Prod", input_tensor, axis, keepdims)


@dispatchable
def reduce_mean(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The mean. That of integers is rounded toward zero."""
    return _reduce("Mean", input_tensor, axis, keepdims)


@dispatchable
def reduce_min(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The smallest element, or NaN if there is one."""
    return _reduce("Min", input_tensor, axis, keepdims)


@dispatchable
def reduce_max(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The largest element, or NaN if there is one."""
    return _reduce("Max", input_tensor, axis, keepdims)


@dispatchable
def reduce_all(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """Whether every element is true."""
    return _reduce("All", input_tensor, axis, keepdims)


@dispatchable
def reduce_any(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """Whether some element is true."""
    return _reduce("Any", input_tensor, axis, keepdims)


@dispatchable
def reduce_variance(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The mean squared distance from the mean."""
    x = convert_to_tensor(input_tensor)
    if x.dtype.is_integer:
        raise TypeError(f"A variance needs real or complex numbers, not {x.dtype.name}; cast them first")
    return reduce_mean(_squared_magnitude(x - reduce_mean(x, axis, keepdims=True)), axis, keepdims)


@dispatchable
def reduce_std(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The square root of `reduce_variance`."""
    return pointwise.sqrt(reduce_variance(input_tensor, axis, keepdims))


def reduce_euclidean_norm(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """The square root of the sum of squared magnitudes."""
    x = convert_to_tensor(input_tensor)
    total = reduce_sum(_squared_magnitude(x), axis, keepdims)
    return cast(pointwise.sqrt(cast(total, dtypes.float64)), x.dtype)


def reduce_logsumexp(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Any:
    """log(reduce_sum(exp(x))), without overflow."""
    x = convert_to_tensor(input_tensor)
    largest = reduce_max(x, axis, keepdims=True)
    shift = apply("SelectV2", pointwise.is_finite(largest), largest, constructors.zeros_like(largest))
    return pointwise.log(reduce_sum(pointwise.exp(x - shift), axis, keepdims)) + reduce_max(shift, axis, keepdims)


def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool | None = None, dtype: Any = dtypes.int64, name: str | None = None
) -> Any:
    """How many elements are not 0, false or the empty string."""
    x = convert_to_tensor(input)
    nonzero = pointwise.not_equal(x, constructors.zeros([], x.dtype))
    return cast(reduce_sum(cast(nonzero, dtypes.int64), axis, bool(keepdims)), dtype)


def zero_fraction(value: Any, name: str | None = None) -> Any:
    """The share of elements that are 0, as a float32."""
    x = convert_to_tensor(value)
    return reduce_mean(cast(pointwise.equal(x, constructors.zeros([], x.dtype)), dtypes.float32))


def is_non_decreasing(x: Any, name: str | None = None) -> Any:
    """Whether no element, in row-major order, is less than the one before."""
    flat = reshape(x, [-1])
    return reduce_all(flat[:-1] <= flat[1:])


def is_strictly_increasing(x: Any, name: str | None = None) -> Any:
    """Whether every element, in row-major order, is greater than the one before."""
    flat = reshape(x, [-1])
    return reduce_all(flat[:-1] < flat[1:])


def lbeta(x: Any, name: str | None = None) -> Any:
    """The logarithm of the multivariate beta function of the last axis."""
    return reduce_sum(pointwise.lgamma(x), -1) - pointwise.lgamma(reduce_sum(x, -1))


@dispatchable
def cumsum(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Any:
    """Running sums: from the end if `reverse`, and without the element itself if `exclusive`."""
    return apply("Cumsum", x, axis, exclusive=exclusive, reverse=reverse)


def cumprod(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None) -> Any:
    """Running products, with the options of `cumsum`."""
    return apply("Cumprod", x, axis, exclusive=exclusive, reverse=reverse)


def cumulative_logsumexp(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Any:
    """log(cumsum(exp(x))), without overflow."""
    return apply("CumulativeLogsumexp", x, axis, exclusive=exclusive, reverse=reverse)


def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12, name: str | None = None, dim: Any = None) -> Any:
    """Divides by the Euclidean norm, or by sqrt(epsilon) if that is more. `dim` is the old name of `axis`."""
    if axis is not None and dim is not None:
        raise ValueError("Give either axis or dim, not both")
    x = convert_to_tensor(x)
    total = reduce_sum(_squared_magnitude(x), dim if axis is None else axis, keepdims=True)
    return x * cast(pointwise.rsqrt(pointwise.maximum(total, epsilon)), x.dtype)


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """Scales `t` down where its Euclidean norm over `axes` exceeds `clip_norm`."""
    t = convert_to_tensor(t)
    norm = pointwise.sqrt(reduce_sum(t * t, axes, keepdims=True))
    return t * clip_norm / pointwise.maximum(norm, clip_norm)


def global_norm(t_list: Sequence[Any], name: str | None = None) -> Any:
    """The Euclidean norm of all the tensors' elements together. None is skipped."""
    return pointwise.sqrt(pointwise.add_n([reduce_sum(pointwise.square(t)) for t in t_list if t is not None]))


def clip_by_global_norm(
    t_list: Sequence[Any], clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Any]:
    """The tensors, scaled down alike to a `global_norm` of at most `clip_norm`, and the norm they had."""
    norm = global_norm(t_list) if use_norm is None else convert_to_tensor(use_norm)
    # The difference is NaN if the norm is not finite.
    scale = clip_norm / pointwise.maximum(norm, clip_norm) + (norm - norm)
    return [None if t is None else pointwise.multiply(t, cast(scale, convert_to_tensor(t).dtype)) for t in t_list], norm
