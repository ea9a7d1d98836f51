"""Resizing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor, with_whole_sizes
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array.shapes import shape
from headrace._ops.image import checks, geometry
from headrace._ops.math import pointwise
from headrace._ops.math.casts import cast

# Resizes a batch to an int32 vector of height and width.
Resizer = Callable[[Tensor, Tensor], Tensor]


class ResizeMethod:
    """The values of `resize`'s `method`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


_PLAIN_OPS = {"bilinear": "ResizeBilinear", "bicubic": "ResizeBicubic", "nearest": "ResizeNearestNeighbor"}
_KERNELS = {"bilinear": "triangle", "bicubic": "keyscubic"} | {
    name: name for name in ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")
}


def _float(value: Any) -> Tensor:
    return cast(value, dtypes.float32)


def _resizer(method: str, antialias: bool) -> Resizer:
    if method == "area":
        return lambda images, size: apply("ResizeArea", images, size)
    if method == "nearest" or (method in _PLAIN_OPS and not antialias):
        return lambda images, size: apply(_PLAIN_OPS[method], images, size, half_pixel_centers=True)
    if method not in _KERNELS:
        names = ", ".join(sorted({"area", *_PLAIN_OPS, *_KERNELS}))
        raise ValueError(f"Unknown resize method {method!r}; the methods are {names}")

    def sample(images: Tensor, size: Tensor) -> Tensor:
        scale = _float(size) / _float(shape(images)[1:3])
        kernel = _KERNELS[method]
        return apply("ScaleAndTranslate", images, size, scale, [0.0, 0.0], kernel_type=kernel, antialias=antialias)

    return sample


def resize_with(resizer: Resizer, images: Any, size: Any, preserve_aspect_ratio: bool, keep_same: bool) -> Tensor:
    """`resize` for any resizer. With `keep_same`, images known to have the size keep their dtype too."""
    images = convert_to_tensor(images)
    if images.shape.rank is None:
        raise ValueError(
            "Cannot resize an image of unknown rank. If it comes from decode_image, pass "
            "expand_animations=False; otherwise call its set_shape([None, None, None])."
        )
    if images.shape.rank not in (3, 4):
        raise ValueError(f"An image must have 3 or 4 dimensions, but this has shape {images.shape}")
    try:
        size = convert_to_tensor(with_whole_sizes(size, dtypes.int32), dtypes.int32)
    except (TypeError, ValueError):
        raise ValueError(f"size must be a vector of int32, not {size!r}") from None
    if not size.shape.is_compatible_with([2]):
        raise ValueError(f"size must be a height and a width, but has shape {size.shape}")

    if preserve_aspect_ratio:
        current = _float([checks.size_of(images, -3), checks.size_of(images, -2)])
        factors = _float(size) / current
        size = cast(pointwise.round(pointwise.minimum(factors[0], factors[1]) * current), dtypes.int32)
    wanted = get_static_value(size)
    if keep_same and wanted is not None and images.shape.as_list()[-3:-1] == wanted.tolist():
        return images
    return checks.on_batch(lambda batch: resizer(batch, size), images)


def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resizes an image or a batch to `size`, or to fit in it. Only the nearest method keeps the dtype."""
    return resize_with(_resizer(method, antialias), images, size, preserve_aspect_ratio, keep_same=False)


def fit_and_pad(resizer: Callable[[Tensor, Any], Tensor], image: Any, target_height: Any, target_width: Any) -> Tensor:
    """`resize_with_pad` for any function that resizes."""
    image = checks.ranked(image)
    target = [checks.static(target_height), checks.static(target_width)]
    checks.require(target[0] > 0, "target_height must be positive", target[0])
    checks.require(target[1] > 0, "target_width must be positive", target[1])
    current, wanted = _float([checks.size_of(image, -3), checks.size_of(image, -2)]), _float(target)
    ratios = current / wanted
    fitted = current / pointwise.maximum(ratios[0], ratios[1])
    offsets = pointwise.maximum(cast(pointwise.floor((wanted - fitted) / 2), dtypes.int32), 0)
    resized = resizer(image, cast(pointwise.floor(fitted), dtypes.int32))
    return geometry.pad_to_bounding_box(resized, offsets[0], offsets[1], *target)


def resize_with_pad(
    image: Any, target_height: Any, target_width: Any, method: str = ResizeMethod.BILINEAR, antialias: bool = False
) -> Tensor:
    """Resizes to fit the target without distortion, and centres the result on zeros."""
    return fit_and_pad(lambda x, size: resize(x, size, method, antialias=antialias), image, target_height, target_width)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """Samples each box [y1, x1, y2, x2], in fractions of image `box_indices[i]`, at `crop_size` points."""
    return apply(
        "CropAndResize", image, boxes, box_indices, crop_size, method=method, extrapolation_value=extrapolation_value
    )
