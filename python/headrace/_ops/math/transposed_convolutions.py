"""Transposed convolutions, which spread each pixel over the window that a convolution would have made it from.

`filters` has shape [*window, channels out, channels in]. `strides` and `padding` are those of the convolution that
takes `output_shape` to the input's shape.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._ops.array import constructors
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.layout import pad, reverse
from headrace._ops.array.shapes import ensure_shape
from headrace._ops.control.checks import assert_equal
from headrace._ops.math.axes import known_rank, permuted, size_of
from headrace._ops.math.casts import cast
from headrace._ops.math.convolutions import Layout, convolution, placement
from headrace._ops.math.matrices import matrix_transpose


def _spread(x: Any, axis: int, length: Any, first: Any, step: int) -> Any:
    """`length` zeros along the axis, with the slices of `x` at every `step`th place from `first`."""
    places, count = constructors.range(length) - first, size_of(x, axis)
    is_filled = (places >= 0) & (places % step == 0) & (places // step < count)
    with_zeros = pad(x, [[0, int(each == axis)] for each in range(known_rank(x))])
    return gather(with_zeros, where(is_filled, places // step, count), axis=axis)


def _transposed(layout: Layout, x: Any, filters: Any, shape: Any, strides: Any, padding: Any, dilations: Any) -> Any:
    rank = layout.dimensions + 2
    x, filters = (ensure_shape(each, [None] * rank) for each in convert_together([x, filters]))
    x = permuted(x, layout.order)
    shape = ensure_shape(cast(convert_to_tensor(shape), dtypes.int32), [rank])
    batch, *sizes, channels = (shape[axis] for axis in layout.order)
    message = "output_shape does not fit the input, the filters, the strides and the padding"
    assert_equal(
        [batch, channels, size_of(x, -1)], [size_of(x, 0), size_of(filters, -2), size_of(filters, -1)], message
    )
    rates = layout.spatial(dilations)
    for axis, (size, step, rate) in enumerate(zip(sizes, layout.spatial(strides), rates), 1):
        span = (size_of(filters, axis - 1) - 1) * rate + 1
        count, before, _ = placement(size, span, step, layout.margins(padding)[axis - 1])
        assert_equal(count, size_of(x, axis), message)
        x = _spread(x, axis, size + span - 1, span - 1 - before, step)
    mirrored = matrix_transpose(reverse(filters, list(range(layout.dimensions))))
    return permuted(convolution(x, mirrored, dilations=rates), np.argsort(layout.order).tolist())


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """The transpose of `convolution`. `filters` has shape [*window, channels out, channels in]."""
    layout = Layout(known_rank(convert_to_tensor(filters)) - 2, data_format)
    return _transposed(layout, input, filters, output_shape, strides, padding, dilations)


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """The transpose of `conv1d`."""
    return _transposed(Layout(1, data_format), input, filters, output_shape, strides, padding, dilations)


def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """The transpose of `conv2d`."""
    return _transposed(Layout(2, data_format), input, filters, output_shape, strides, padding, dilations)


def conv3d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """The transpose of `conv3d`."""
    return _transposed(Layout(3, data_format), input, filters, output_shape, strides, padding, dilations)
