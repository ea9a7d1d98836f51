"""Gradients of an image, and measures of how alike two images are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.array import constructors
from headrace._ops.array.gathering import gather
from headrace._ops.array.joining import stack
from headrace._ops.array.layout import pad
from headrace._ops.array.shapes import shape
from headrace._ops.image import checks
from headrace._ops.image.colour import convert_image_dtype
from headrace._ops.math import pointwise
from headrace._ops.math.casts import cast
from headrace._ops.math.reductions import reduce_mean, reduce_sum

_IMAGE_AXES = [-3, -2, -1]


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """For a batch, each pixel's difference to the one below and to the one on its right; 0 at the edge."""
    image = convert_to_tensor(image)
    image.shape.assert_has_rank(4)
    down, right = _differences(image)
    return pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), pad(right, [[0, 0], [0, 0], [0, 1], [0, 0]])


def total_variation(images: Any, name: str | None = None) -> Tensor:
    """The sum of the absolute differences between neighbours, for each image."""
    down, right = _differences(checks.as_images(images))
    return reduce_sum(pointwise.abs(down), _IMAGE_AXES) + reduce_sum(pointwise.abs(right), _IMAGE_AXES)


def sobel_edges(image: Any) -> Tensor:
    """The vertical and horizontal Sobel responses of a batch, along a new last axis."""
    padded = pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    down, right = padded[:, 2:] - padded[:, :-2], padded[:, :, 2:] - padded[:, :, :-2]
    vertical = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    return stack([vertical, right[:, :-2] + 2 * right[:, 1:-1] + right[:, 2:]], -1)


def _as_floats(a: Any, b: Any, max_val: Any) -> list[Tensor]:
    a, b = checks.as_images(a, max_rank=None), checks.as_images(b, max_rank=None)
    a.shape[-3:].assert_is_compatible_with(b.shape[-3:])
    return [convert_image_dtype(x, dtypes.float32) for x in (a, b, cast(max_val, a.dtype))]


def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio in decibels, of images whose values span `max_val`."""
    a, b, peak = _as_floats(a, b, max_val)
    noise = reduce_mean(pointwise.square(a - b), _IMAGE_AXES)
    return (20 * pointwise.log(peak) - 10 * pointwise.log(noise)) / math.log(10)


def _blur(images: Tensor, size: int, sigma: float) -> Tensor:
    """Gaussian means of the windows that lie wholly within each image."""
    weights = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    taps = [(slice(i, i + 1 - size or None), float(weight)) for i, weight in enumerate(weights / weights.sum())]
    images = pointwise.add_n([images[..., span, :, :] * weight for span, weight in taps])
    return pointwise.add_n([images[..., span, :] * weight for span, weight in taps])


def _similarity(
    a: Tensor, b: Tensor, peak: Tensor, size: int, sigma: float, k1: float, k2: float
) -> tuple[Tensor, Tensor]:
    """SSIM's two factors for each window and channel: luminance, and contrast with structure."""
    for axis in (-3, -2):
        side = shape(a)[axis]
        checks.require(side >= size, "An image's side is less than filter_size", side, size)
    mean_a, mean_b, product, power = (_blur(x, size, sigma) for x in (a, b, a * b, a * a + b * b))
    cross, square = 2 * mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    c1, c2 = pointwise.square(k1 * peak), pointwise.square(k2 * peak)
    return (cross + c1) / (square + c1), (2 * product - cross + c2) / (power - square + c2)


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """The structural similarity of each pair of images, or with `return_index_map` of each window."""
    a, b, peak = _as_floats(img1, img2, max_val)
    luminance, structure = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
    return reduce_mean(luminance * structure, -1 if return_index_map else _IMAGE_AXES)


def _halved(images: Tensor) -> Tensor:
    """Means of 2 by 2 pixels. An odd side repeats its last pixels."""
    for axis in (-3, -2):
        size = shape(images)[axis]
        even = constructors.range(0, size, 2)
        images = (
            gather(images, even, axis=axis) + gather(images, pointwise.minimum(even + 1, size - 1), axis=axis)
        ) / 2
    return images


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """Structural similarity over scales that halve, one for each of `power_factors`."""
    a, b, peak = _as_floats(img1, img2, max_val)
    product: Any = 1.0
    for scale, power in enumerate(power_factors, 1):
        luminance, structure = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
        # Luminance counts only at the coarsest scale.
        factor = luminance * structure if scale == len(power_factors) else structure
        product *= pointwise.maximum(reduce_mean(factor, [-3, -2]), 0) ** power
        a, b = _halved(a), _halved(b)
    return reduce_mean(product, -1)
