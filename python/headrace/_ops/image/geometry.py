"""Crops, pads, quarter turns and patches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value, is_tensor
from headrace._ops.array import constructors, layout, shapes
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.indexing import slice_
from headrace._ops.control.branches import switch_case
from headrace._ops.image import checks
from headrace._ops.image.augment import flip_left_right, flip_up_down
from headrace._ops.math.activations import moments
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import clip_by_value, equal, maximum, minimum, sqrt
from headrace._ops.math.reductions import reduce_max, reduce_min
from headrace._ops.random import stateful


def _per_axis(images: Tensor, other: Any, rows: Any, columns: Any) -> list[Any]:
    """An entry for each axis: `other` for the batch and the channels."""
    return [other, rows, columns, other][-len(images.shape) :]


def _with_size(result: Tensor, images: Tensor, height: Any, width: Any) -> Tensor:
    """Declares that `result` is `images` at another size."""
    result.set_shape([*images.shape[:-3], checks.known(height), checks.known(width), images.shape[-1]])
    return result


def _crop(images: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    # A plain Slice, which the optimizer can push into the JPEG decoder.
    cropped = slice_(images, _per_axis(images, 0, top, left), _per_axis(images, -1, height, width))
    return _with_size(cropped, images, height, width)


def _pad(images: Tensor, top: Any, bottom: Any, left: Any, right: Any) -> Tensor:
    return layout.pad(images, _per_axis(images, [0, 0], [top, bottom], [left, right]))


def _larger(a: Any, b: Any) -> Any:
    return maximum(a, b) if is_tensor(a) or is_tensor(b) else max(a, b)


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Cuts out the box whose top left corner is at the offsets."""
    image = checks.ranked(image)
    top, left, height, width = map(checks.static, (offset_height, offset_width, target_height, target_width))
    for name, axis, offset, target in ("height", -3, top, height), ("width", -2, left, width):
        checks.require(offset >= 0, f"offset_{name} must be at least 0", offset)
        checks.require(target > 0, f"target_{name} must be positive", target)
        size = checks.size_of(image, axis)
        checks.require(size >= offset + target, f"The {name} is less than offset + target", size, offset, target)
    return _crop(image, top, left, height, width)


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """Pads with zeros to the target size, with the image's top left corner at the offsets."""
    image = checks.ranked(image)
    top, left, height, width = map(checks.static, (offset_height, offset_width, target_height, target_width))
    paddings = []
    for name, axis, offset, target in ("height", -3, top, height), ("width", -2, left, width):
        checks.require(offset >= 0, f"offset_{name} must be at least 0", offset)
        size = checks.size_of(image, axis)
        after = target - offset - size
        checks.require(after >= 0, f"The {name} is more than target - offset", size, target, offset)
        paddings += [offset, after]
    return _with_size(_pad(image, *paddings), image, height, width)


def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """Brings each side to its target by cropping, or padding with zeros, evenly at both ends."""
    image = checks.ranked(image)
    targets = checks.static(target_height), checks.static(target_width)
    offsets, kept, paddings = [], [], []
    for name, axis, target in zip(("height", "width"), (-3, -2), targets):
        checks.require(target > 0, f"target_{name} must be positive", target)
        size = checks.size_of(image, axis)
        excess, lack = _larger(size - target, 0), _larger(target - size, 0)
        offsets.append(excess // 2)
        kept.append(size - excess)
        paddings += [lack // 2, lack - lack // 2]
    return _with_size(_pad(_crop(image, *offsets, *kept), *paddings), image, *targets)


def central_crop(image: Any, central_fraction: Any) -> Tensor:
    """Keeps that share of the height and of the width, about the centre."""
    image = convert_to_tensor(image)
    fraction = checks.static(central_fraction)
    checks.require((fraction > 0.0) & (fraction <= 1.0), "central_fraction must be in (0, 1]", fraction)
    if not is_tensor(fraction) and fraction == 1:
        return image
    if image.shape.rank is None:
        raise ValueError("Cannot crop an image of unknown rank; call its set_shape([None, None, None])")
    offsets, kept = [], []
    for axis in (-3, -2):
        size = checks.size_of(checks.as_images(image), axis)
        if is_tensor(size) or is_tensor(fraction):
            # As in TensorFlow, a Python fraction is rounded to float32 here.
            length = cast(size, dtypes.float64)
            margin = cast((length - length * cast(central_fraction, dtypes.float64)) / 2, dtypes.int32)
        else:
            # A tensor's value keeps its precision, which decides how the margin rounds.
            margin = int((size - size * get_static_value(central_fraction)) / 2)
        offsets.append(margin)
        kept.append(size - 2 * margin)
    return _crop(image, *offsets, *kept)


def transpose(image: Any, name: str | None = None) -> Tensor:
    """Swaps the height and the width."""
    image = checks.ranked(image)
    return layout.transpose(image, [1, 0, 2] if image.shape.rank == 3 else [0, 2, 1, 3])


def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """Turns counter-clockwise by `k` quarter turns."""
    image = checks.ranked(image)
    k = convert_to_tensor(k, dtypes.int32)
    k.shape.assert_has_rank(0)
    turns = [
        lambda: image,
        lambda: transpose(flip_left_right(image)),
        lambda: flip_up_down(flip_left_right(image)),
        lambda: flip_left_right(transpose(image)),
    ]
    count = checks.static(k) % 4
    turned = switch_case(count, turns) if is_tensor(count) else turns[count]()
    # As in TensorFlow, the static shape is what holds for every `k`.
    side = image.shape[-3] if image.shape[-3] == image.shape[-2] else None
    return apply("PlaceholderWithDefault", turned, shape=[*image.shape[:-3], side, side, image.shape[-1]])


def extract_patches(
    images: Any,
    sizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The windows that a convolution would see, each flattened along the last axis."""
    return apply("ExtractImagePatches", images, ksizes=sizes, strides=strides, rates=rates, padding=padding)


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
) -> Tensor:
    """Cuts a window of `size` from each image at its offset (y, x), with `noise` beyond the image.

    `normalized` offsets are fractions of the image, and `centered` ones count from its centre. The
    noise is "zero", or "uniform" or "gaussian" with each channel's range or moments.
    """
    images = convert_to_tensor(input, dtypes.float32)
    images.shape.assert_has_rank(4)
    size = convert_to_tensor(size, dtypes.int32)
    extent = shapes.shape(images)[1:3]
    corners = convert_to_tensor(offsets, dtypes.float32)
    half_window, whole = cast(size, dtypes.float32) / 2, cast(extent, dtypes.float32)
    if normalized:
        corners *= whole
    if centered:
        corners = corners / 2 + whole / 2 - half_window if normalized else corners + whole / 2
    corners = cast(corners, dtypes.int32)

    rows, columns = (corners[:, axis, None] + constructors.range(size[axis]) for axis in (0, 1))
    near_rows, near_columns = clip_by_value(rows, 0, extent[0] - 1), clip_by_value(columns, 0, extent[1] - 1)
    windows = gather(gather(images, near_rows, batch_dims=1), near_columns, axis=2, batch_dims=1)
    inside = equal(rows, near_rows)[:, :, None, None] & equal(columns, near_columns)[:, None, :, None]
    return where(inside, windows, _noise(noise, images, shapes.shape(windows)))


def _noise(kind: str, images: Tensor, shape: Tensor) -> Any:
    if kind == "zero":
        return 0.0
    low, high = reduce_min(images, [1, 2], keepdims=True), reduce_max(images, [1, 2], keepdims=True)
    if kind == "uniform":
        return low + (high - low) * stateful.uniform(shape)
    if kind == "gaussian":
        mean, variance = moments(images, [1, 2], keepdims=True)
        return minimum(maximum(mean + sqrt(variance) * stateful.normal(shape), low), high)
    raise ValueError(f"noise must be 'uniform', 'gaussian' or 'zero', not {kind!r}")
