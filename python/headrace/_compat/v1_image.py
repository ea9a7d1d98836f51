"""TensorFlow 1's image functions. Its resizing aligns the corners of pixels, and not their centres."""

from __future__ import annotations

from typing import Any

from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.image import augment, boxes as image_boxes, resizing


class ResizeMethod:
    """The values of `resize`'s `method`."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


def resize_bilinear(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Resizes a batch by linear interpolation."""
    return apply("ResizeBilinear", images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)


def resize_bicubic(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Resizes a batch by cubic interpolation."""
    return apply("ResizeBicubic", images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)


def resize_nearest_neighbor(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """Resizes a batch by copying pixels."""
    grid = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return apply("ResizeNearestNeighbor", images, size, **grid)


def resize_area(images: Any, size: Any, align_corners: bool = False, name: str | None = None) -> Tensor:
    """Resizes a batch by averaging what each new pixel covers."""
    return apply("ResizeArea", images, size, align_corners=align_corners)


_RESIZERS: dict[Any, Any] = {
    "bilinear": resize_bilinear,
    "nearest": resize_nearest_neighbor,
    "bicubic": resize_bicubic,
    "area": resize_area,
}
# ResizeMethod's numbers are in that order.
_RESIZERS |= dict(enumerate(_RESIZERS.values()))


def resize(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resizes an image or a batch. One that is known to have the size already keeps its dtype."""
    if method not in _RESIZERS:
        raise ValueError(f"Unknown resize method {method!r}; the methods are {list(_RESIZERS)}")
    return resizing.resize_with(
        lambda *inputs: _RESIZERS[method](*inputs, align_corners), images, size, preserve_aspect_ratio, keep_same=True
    )


def resize_image_with_pad(
    image: Any, target_height: Any, target_width: Any, method: Any = ResizeMethod.BILINEAR, align_corners: bool = False
) -> Tensor:
    """Resizes to fit the target without distortion, and centres the result on zeros."""
    return resizing.fit_and_pad(
        lambda x, size: resize(x, size, method, align_corners), image, target_height, target_width
    )


def sample_distorted_bounding_box(
    image_size: Any, bounding_boxes: Any, seed: int | None = None, seed2: int | None = None, *args: Any, **kwargs: Any
) -> augment.SampledBox:
    """`tf.image.sample_distorted_bounding_box` with a second seed."""
    return augment.sample_distorted_bounding_box(
        image_size, bounding_boxes, (seed or 0) ^ ((seed2 or 0) << 31), *args, **kwargs
    )


def draw_bounding_boxes(images: Any, boxes: Any, name: str | None = None, colors: Any = None) -> Tensor:
    """`tf.image.draw_bounding_boxes`, by default with a palette of ten colours."""
    return image_boxes.draw_bounding_boxes(images, boxes, colors)
