"""Flips and random crops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.random_seed import seed_attrs
from headrace._framework.tensor import Tensor
from headrace._ops.image.checks import as_images


class SampledBox(NamedTuple):
    """`begin` and `size` are for `tf.slice`; `bboxes` is the same box in fractions of the image."""

    begin: Tensor
    size: Tensor
    bboxes: Tensor


def _seed(seed: Any) -> Tensor:
    seed = convert_to_tensor(seed)
    if not seed.shape.is_compatible_with([2]):
        raise ValueError(f"seed must have shape [2], not {seed.shape}")
    # Keys from other libraries are often unsigned.
    return apply("Cast", seed, DstT=dtypes.int64) if seed.dtype in (dtypes.uint32, dtypes.uint64) else seed


def flip_left_right(image: Any) -> Tensor:
    """Mirrors an image, or each of a batch, along its width."""
    return apply("_FlipImage", as_images(image), left_right=True)


def flip_up_down(image: Any) -> Tensor:
    """Mirrors an image, or each of a batch, along its height."""
    return apply("_FlipImage", as_images(image), left_right=False)


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """Mirrors each image along its width, with a chance of one in two."""
    return apply("_RandomFlipImage", as_images(image), left_right=True, **seed_attrs(seed))


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """Mirrors each image along its height, with a chance of one in two."""
    return apply("_RandomFlipImage", as_images(image), left_right=False, **seed_attrs(seed))


def stateless_random_flip_left_right(image: Any, seed: Any) -> Tensor:
    """`random_flip_left_right` as a function of `seed`, a pair of integers."""
    return apply("_StatelessRandomFlipImage", as_images(image), _seed(seed), left_right=True)


def stateless_random_flip_up_down(image: Any, seed: Any) -> Tensor:
    """`random_flip_up_down` as a function of `seed`, a pair of integers."""
    return apply("_StatelessRandomFlipImage", as_images(image), _seed(seed), left_right=False)


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """A slice of shape `size` at a uniformly drawn offset."""
    return apply("_RandomCrop", value, size, **seed_attrs(seed))


def stateless_random_crop(value: Any, size: Any, seed: Any, name: str | None = None) -> Tensor:
    """`random_crop` as a function of `seed`, a pair of integers."""
    return apply("_StatelessRandomCrop", value, size, _seed(seed))


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampledBox:
    """Draws a crop that covers enough of one of the boxes; after `max_attempts`, the whole image."""
    outputs = apply(
        "SampleDistortedBoundingBoxV2",
        image_size,
        bounding_boxes,
        min_object_covered,
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        **seed_attrs(seed or None),
    )
    return SampledBox(*outputs)


def stateless_sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: Any,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampledBox:
    """`sample_distorted_bounding_box` as a function of `seed`, a pair of integers."""
    outputs = apply(
        "StatelessSampleDistortedBoundingBox",
        image_size,
        bounding_boxes,
        min_object_covered,
        _seed(seed),
        aspect_ratio_range=aspect_ratio_range,
        area_range=area_range,
        max_attempts=max_attempts,
        use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
    )
    return SampledBox(*outputs)
