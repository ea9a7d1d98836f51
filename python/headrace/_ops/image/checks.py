"""What the image functions share: checks of their arguments, and sizes that are static where they can be."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array.shapes import shape
from headrace._ops.control.checks import Assert


def as_images(value: Any, max_rank: int | None = 4) -> Tensor:
    """A tensor that may be one image or a batch of them, none of whose last three sizes is 0."""
    images = convert_to_tensor(value)
    rank = images.shape.rank
    if rank is not None:
        if rank < 3 or (max_rank is not None and rank > max_rank):
            wanted = "at least 3" if max_rank is None else "3 or 4"
            raise ValueError(f"An image must have {wanted} dimensions, but this has shape {images.shape}")
        if 0 in images.shape.as_list()[-3:]:
            raise ValueError(f"An image must not be empty, but this has shape {images.shape}")
    return images


def ranked(value: Any) -> Tensor:
    """Like `as_images`. A tensor of unknown rank is taken for a single image."""
    images = as_images(value)
    return images if images.shape.rank is not None else apply("EnsureShape", images, shape=[None] * 3)


def on_batch(function: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """Applies a function of a batch to a batch or to a single image. Neither is copied."""
    if images.shape.rank == 4:
        return function(images)
    return apply("Squeeze", function(apply("ExpandDims", images, 0)), squeeze_dims=[0])


def size_of(images: Tensor, axis: int) -> Any:
    """A Python int if the size is known, and otherwise an int32 tensor."""
    size = images.shape[axis]
    return shape(images)[axis] if size is None else size


def static(value: Any) -> Any:
    """A Python number if the scalar's value is known, and otherwise the tensor."""
    known = get_static_value(value)
    return value if known is None else known.item() if hasattr(known, "item") else known


def known(size: Any) -> int | None:
    """The result of `static` or `size_of` as an entry of a static shape."""
    return None if isinstance(size, Tensor) else size


def require(condition: Any, message: str, *found: Any) -> None:
    """Raises ValueError now if the condition is a Python value, and otherwise checks it at run time."""
    if isinstance(condition, Tensor):
        Assert(condition, [message + "; found", *found])
    elif not condition:
        raise ValueError(f"{message}; found {', '.join(map(str, found))}")
