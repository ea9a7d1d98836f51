"""Colour adjustments by a random amount. One draw serves a whole batch."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.tensor import Tensor, is_tensor
from headrace._ops.image import checks, colour
from headrace._ops.random.stateful import uniform_of_kind
from headrace._ops.random.stateless import stateless_uniform


def _check(condition: Any, message: str) -> None:
    """Bounds that are tensors go unchecked."""
    if not is_tensor(condition) and not condition:
        raise ValueError(message)


def _deltas(max_delta: Any, limit: float = float("inf")) -> tuple[Any, Any]:
    delta = checks.static(max_delta)
    _check(is_tensor(delta) or 0 <= delta <= limit, f"max_delta must be in [0, {limit}], not {max_delta}")
    return -max_delta, max_delta


def _factors(lower: Any, upper: Any) -> tuple[Any, Any]:
    low, high = checks.static(lower), checks.static(upper)
    _check(low >= 0, f"lower must be at least 0, not {lower}")
    _check(high > low, f"upper must be more than lower, but they are {upper} and {lower}")
    return lower, upper


def _qualities(lowest: Any, highest: Any) -> tuple[Any, Any, dtypes.DType]:
    low, high = checks.static(lowest), checks.static(highest)
    _check((low >= 0) & (low < high) & (high <= 100), f"Expected 0 <= min < max <= 100, got {lowest} and {highest}")
    return lowest, highest, dtypes.int32


def random_brightness(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by a delta in [-max_delta, max_delta)."""
    return colour.adjust_brightness(image, uniform_of_kind("brightness", [], *_deltas(max_delta), seed=seed))


def random_contrast(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by a factor in [lower, upper)."""
    return colour.adjust_contrast(image, uniform_of_kind("contrast", [], *_factors(lower, upper), seed=seed))


def random_hue(image: Any, max_delta: Any, seed: int | None = None) -> Tensor:
    """`adjust_hue` by a delta in [-max_delta, max_delta), of at most half a turn."""
    return colour.adjust_hue(image, uniform_of_kind("hue", [], *_deltas(max_delta, 0.5), seed=seed))


def random_saturation(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by a factor in [lower, upper)."""
    return colour.adjust_saturation(image, uniform_of_kind("saturation", [], *_factors(lower, upper), seed=seed))


def random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: int | None = None) -> Tensor:
    """`adjust_jpeg_quality` to a quality in [min, max)."""
    quality = uniform_of_kind("jpeg_quality", [], *_qualities(min_jpeg_quality, max_jpeg_quality), seed=seed)
    return colour.adjust_jpeg_quality(image, quality)


def stateless_random_brightness(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """`random_brightness` as a function of `seed`, a pair of integers."""
    return colour.adjust_brightness(image, stateless_uniform([], seed, *_deltas(max_delta)))


def stateless_random_contrast(image: Any, lower: Any, upper: Any, seed: Any) -> Tensor:
    """`random_contrast` as a function of `seed`, a pair of integers."""
    return colour.adjust_contrast(image, stateless_uniform([], seed, *_factors(lower, upper)))


def stateless_random_hue(image: Any, max_delta: Any, seed: Any) -> Tensor:
    """`random_hue` as a function of `seed`, a pair of integers."""
    return colour.adjust_hue(image, stateless_uniform([], seed, *_deltas(max_delta, 0.5)))


def stateless_random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    """`random_saturation` as a function of `seed`, a pair of integers, which is required."""
    return colour.adjust_saturation(image, stateless_uniform([], seed, *_factors(lower, upper)))


def stateless_random_jpeg_quality(image: Any, min_jpeg_quality: Any, max_jpeg_quality: Any, seed: Any) -> Tensor:
    """`random_jpeg_quality` as a function of `seed`, a pair of integers."""
    quality = stateless_uniform([], seed, *_qualities(min_jpeg_quality, max_jpeg_quality))
    return colour.adjust_jpeg_quality(image, quality)
