"""Value ranges, colour spaces and adjustments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace._framework import composite, dtypes
from headrace._framework.context import executing_eagerly
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import shape
from headrace._ops.image import checks
from headrace._ops.math import casts
from headrace._ops.math.pointwise import equal, maximum, rsqrt, sqrt, square
from headrace._ops.math.reductions import reduce_mean, reduce_prod

# A row for each of red, green and blue.
_GRAY = [[0.2989], [0.5870], [0.1140]]
_YUV = [[0.299, -0.14714119, 0.61497538], [0.587, -0.28886916, -0.51496512], [0.114, 0.43601035, -0.10001026]]
_YIQ = [[0.299, 0.59590059, 0.2115], [0.587, -0.27455667, -0.52273617], [0.114, -0.32134392, 0.31119955]]
# A row for each of Y and the two chroma channels.
_FROM_YUV = [[1, 1, 1], [0, -0.394642334, 2.03206185], [1.13988303, -0.58062185, 0]]
_FROM_YIQ = [[1, 1, 1], [0.95598634, -0.27201283, -1.10674021], [0.6208248, -0.64720424, 1.70423049]]


@composite.elementwise(1)
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: str | None = None) -> Tensor:
    """Casts and rescales: floats span [0, 1], and integers [0, their maximum]. `saturate` clips to that."""
    image, dtype = convert_to_tensor(image), dtypes.as_dtype(dtype)
    source = image.dtype
    if not (dtype.is_floating or dtype.is_integer):
        raise AttributeError(f"dtype must be a floating or an integer type, not {dtype.name}")
    if dtype == source:
        return image
    cast = casts.saturate_cast if saturate else casts.cast
    if source.is_integer and dtype.is_integer:
        have, want = int(source.max) + 1, int(dtype.max) + 1
        return cast(image // (have // want), dtype) if have > want else cast(image, dtype) * (want // have)
    if source.is_integer:
        return casts.cast(image, dtype) * (1.0 / source.max)
    # The extra half gives the largest integer its share of the range.
    return cast(image * (dtype.max + 0.5), dtype) if dtype.is_integer else casts.cast(image, dtype)


def _in_floats(function: Callable[[Tensor], Tensor], image: Any, saturate: bool = True) -> Tensor:
    """Applies a function of floats in [0, 1] to an image of any dtype."""
    image = convert_to_tensor(image)
    if image.dtype in (dtypes.float16, dtypes.float32):
        return function(image)
    return convert_image_dtype(function(convert_image_dtype(image, dtypes.float32)), image.dtype, saturate)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """Adds `delta`, in the units of a float image. Integers saturate."""
    return _in_floats(lambda floats: floats + casts.cast(delta, floats.dtype), image)


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Scales each value's distance from the mean of its channel in its image."""
    return _in_floats(lambda floats: apply("AdjustContrastv2", floats, contrast_factor), images)


def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image ** gamma`, in the units of a float image."""
    checks.require(checks.static(gamma) >= 0, "gamma must be at least 0", gamma)
    return _in_floats(lambda floats: gain * floats**gamma, image)


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """Moves the hues of an RGB image by `delta`, from -1 to 1 whole turns."""
    if executing_eagerly() and not -1 <= delta <= 1:
        raise ValueError(f"delta must be in [-1, 1], not {delta}")
    return _in_floats(lambda floats: apply("AdjustHue", floats, delta), image, saturate=False)


def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    """Scales the saturation of an RGB image, to at most 1."""
    return _in_floats(lambda floats: apply("AdjustSaturation", floats, saturation_factor), image, saturate=False)


def adjust_jpeg_quality(image: Any, jpeg_quality: Any, dct_method: str = "", name: str | None = None) -> Tensor:
    """Encodes one image as a JPEG of that quality, from 0 to 100, and decodes it again."""
    image = convert_to_tensor(image)
    pixels = convert_image_dtype(image, dtypes.uint8, saturate=True)
    contents = apply("EncodeJpegVariableQuality", pixels, jpeg_quality)
    decoded = apply("DecodeJpeg", contents, channels=image.shape[-1], dct_method=dct_method)
    return convert_image_dtype(decoded, image.dtype, saturate=True)


def per_image_standardization(image: Any) -> Tensor:
    """Gives each image a mean of 0 and, unless it is nearly uniform, a deviation of 1. The result is float32."""
    image = casts.cast(checks.as_images(image, max_rank=None), dtypes.float32)
    axes = [-3, -2, -1]
    centred = image - reduce_mean(image, axes, keepdims=True)
    deviation = sqrt(reduce_mean(square(centred), axes, keepdims=True))
    least = rsqrt(casts.cast(reduce_prod(shape(image)[-3:]), dtypes.float32))
    return centred / maximum(deviation, least)


def _mix(images: Any, matrix: Any) -> Tensor:
    images = convert_to_tensor(images)
    return apply("_MixChannels", images, convert_to_tensor(np.array(matrix), images.dtype))


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    """The luminance, as one channel of the same dtype."""
    images = convert_to_tensor(images)
    return convert_image_dtype(_mix(convert_image_dtype(images, dtypes.float32), _GRAY), images.dtype)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """Repeats the one channel three times."""
    images = convert_to_tensor(images)
    images.shape.with_rank_at_least(2)
    if images.shape[-1] is None:
        channels = shape(images)[-1]
        checks.require(equal(channels, 1), "A gray image must have 1 channel", channels)
    elif images.shape[-1] != 1:
        raise ValueError(f"A gray image must have 1 channel, but this has shape {images.shape}")
    colours = concat([images] * 3, -1)
    colours.set_shape(images.shape[:-1].concatenate([3]))
    return colours


def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    """Hue, saturation and value, each in [0, 1], from floats in that range."""
    return apply("RGBToHSV", images)


def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    return apply("HSVToRGB", images)


def rgb_to_yuv(images: Any) -> Tensor:
    """Luminance and PAL's two chroma channels, from floats in [0, 1]."""
    return _mix(images, _YUV)


def yuv_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mix(images, _FROM_YUV)


def rgb_to_yiq(images: Any) -> Tensor:
    """Luminance and NTSC's two chroma channels, from floats in [0, 1]."""
    return _mix(images, _YIQ)


def yiq_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    return _mix(images, _FROM_YIQ)
