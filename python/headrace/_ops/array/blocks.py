"""Moving blocks of the spatial dimensions into the batch or the depth, and back."""

from __future__ import annotations

import itertools
import math
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array.joining import stack
from headrace._ops.array.layout import pad, transpose
from headrace._ops.array.shapes import ensure_shape, reshape, sizes_of


def _channels_last(input: Any, block_size: int, data_format: str) -> Tensor:
    if data_format not in ("NHWC", "NCHW"):
        raise ValueError(f"data_format must be 'NHWC' or 'NCHW', not {data_format!r}")
    if block_size < 2:
        raise ValueError(f"block_size must be at least 2, not {block_size}")
    images = ensure_shape(input, [None] * 4)
    return images if data_format == "NHWC" else transpose(images, [0, 2, 3, 1])


def space_to_depth(input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    """Turns each square of `block_size` pixels of a batch of images into one pixel with all their channels."""
    images = _channels_last(input, block_size, data_format)
    batch, height, width, depth = sizes_of(images)
    rows, columns = height // block_size, width // block_size
    blocks = transpose(reshape(images, [batch, rows, block_size, columns, block_size, depth]), [0, 1, 3, 2, 4, 5])
    images = reshape(blocks, [batch, rows, columns, depth * block_size**2])
    return images if data_format == "NHWC" else transpose(images, [0, 3, 1, 2])


def depth_to_space(input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None) -> Tensor:
    """The inverse of `space_to_depth`."""
    images = _channels_last(input, block_size, data_format)
    batch, rows, columns, depth = sizes_of(images)
    depth //= block_size**2
    blocks = transpose(reshape(images, [batch, rows, columns, block_size, block_size, depth]), [0, 1, 3, 2, 4, 5])
    images = reshape(blocks, [batch, rows * block_size, columns * block_size, depth])
    return images if data_format == "NHWC" else transpose(images, [0, 3, 1, 2])


def _blocks_and_margins(input: Tensor, block_shape: Any, margins: Any) -> tuple[list[int], Tensor]:
    """The block's sizes, and a pair of margins for every dimension of the input."""
    known = get_static_value(convert_to_tensor(block_shape))
    if known is None or input.shape.rank is None:
        raise ValueError("block_shape and the rank of the input must be known while tracing")
    blocks = [int(known)] * 2 if known.ndim == 0 else known.tolist()
    if min(blocks, default=1) < 1 or len(blocks) >= input.shape.rank:
        raise ValueError(f"Blocks of shape {blocks} do not fit a tensor of shape {input.shape}")
    margins = apply("Cast", ensure_shape(margins, [len(blocks), 2]), DstT=dtypes.int32)
    return blocks, pad(margins, [[1, input.shape.rank - 1 - len(blocks)], [0, 0]])


def space_to_batch(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """Pads the dimensions after the first, and makes a batch entry of each position within a block."""
    input = convert_to_tensor(input)
    blocks, paddings = _blocks_and_margins(input, block_shape, paddings)
    padded, count = pad(input, paddings), len(blocks)
    batch, *sizes = sizes_of(padded)
    grid, rest = [size // block for size, block in zip(sizes, blocks)], sizes[count:]
    cut = reshape(padded, [batch, *itertools.chain(*zip(grid, blocks)), *rest])
    last = 2 * count + 1
    order = [*range(2, last, 2), 0, *range(1, last, 2), *range(last, last + len(rest))]
    return reshape(transpose(cut, order), [batch * math.prod(blocks), *grid, *rest])


def space_to_batch_nd(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """The same as `space_to_batch`."""
    return space_to_batch(input, block_shape, paddings)


def batch_to_space(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """The inverse of `space_to_batch`."""
    input = convert_to_tensor(input)
    blocks, crops = _blocks_and_margins(input, block_shape, crops)
    batch, *sizes = sizes_of(input)
    batch, count = batch // math.prod(blocks), len(blocks)
    pairs = itertools.chain(*((count + 1 + axis, axis) for axis in range(count)))
    order = [count, *pairs, *range(2 * count + 1, count + 1 + len(sizes))]
    whole = [batch, *(size * block for size, block in zip(sizes, blocks)), *sizes[count:]]
    joined = reshape(transpose(reshape(input, [*blocks, batch, *sizes]), order), whole)
    margins = crops[:, 0] + crops[:, 1]
    return apply("Slice", joined, crops[:, 0], [size - margins[axis] for axis, size in enumerate(whole)])


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The paddings that make whole blocks, on top of `base_paddings`, and the crops that undo the addition."""
    sizes, blocks = convert_to_tensor(input_shape, dtypes.int32), convert_to_tensor(block_shape, dtypes.int32)
    none = apply("ZerosLike", blocks)
    base = stack([none, none], 1) if base_paddings is None else convert_to_tensor(base_paddings, dtypes.int32)
    crops = stack([none, -(sizes + base[:, 0] + base[:, 1]) % blocks], 1)
    return base + crops, crops
