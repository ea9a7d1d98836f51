"""Convolutions and pooling in one, two or three dimensions.

`padding` is "SAME", "VALID" or a pair of amounts for each axis. Window sizes, strides and dilations are
one number, one for each spatial axis, or one for each axis. Channels may come first or last.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._ops.array import constructors
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.joining import concat, split
from headrace._ops.array.layout import pad
from headrace._ops.array.shapes import ensure_shape, expand_dims, reshape, squeeze
from headrace._ops.math.axes import known_rank, permuted, size_of, sizes_of
from headrace._ops.math.pointwise import maximum

_FORMATS = {1: ("NWC", "NCW", "NHWC", "NCHW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


def placement(size: Any, span: Any, step: int, margins: str | Sequence[int]) -> tuple[Any, Any, Any]:
    """How many windows fit along an axis, and the padding before and after. `margins` is "SAME" or those two."""
    if isinstance(margins, str):
        extra = maximum((size - 1) // step * step + span - size, 0)
        margins = extra // 2, extra - extra // 2
    before, after = margins
    return (size + before + after - span) // step + 1, before, after


class Layout:
    """Translates between a caller's axes and the NHWC ones of the kernels, or NDHWC for volumes."""

    def __init__(self, dimensions: int, data_format: str | None) -> None:
        if dimensions not in _FORMATS:
            raise ValueError(f"Only 1, 2 or 3 spatial dimensions are supported, not {dimensions}")
        if data_format is not None and data_format not in _FORMATS[dimensions]:
            raise ValueError(f"data_format must be one of {_FORMATS[dimensions]}, not {data_format!r}")
        self.dimensions = dimensions
        spatial = list(range(1, dimensions + 1))
        channels_first = data_format is not None and data_format.startswith("NC")
        self.order = [0, *(axis + 1 for axis in spatial), 1] if channels_first else [0, *spatial, dimensions + 1]

    def _to_nhwc(self, entries: Sequence[Any], neutral: Any) -> list[Any]:
        batch, *rest = (entries[axis] for axis in self.order)
        return [batch, *[neutral] * (2 - self.dimensions), *rest]

    def sizes(self, given: Any) -> list[int]:
        sizes = np.ravel(1 if given is None else given).tolist()
        if len(sizes) == self.dimensions + 2:
            return self._to_nhwc(sizes, 1)
        if len(sizes) not in (1, self.dimensions):
            raise ValueError(f"Expected 1, {self.dimensions} or {self.dimensions + 2} sizes, got {given}")
        return [1] * max(3 - self.dimensions, 1) + sizes * (self.dimensions // len(sizes)) + [1]

    def spatial(self, given: Any) -> list[int]:
        batch, *sizes, channels = self.sizes(given)
        if (batch, channels) != (1, 1) or min(sizes) < 1:
            raise ValueError(f"Expected positive sizes, and 1 for the batch and the channels, got {given}")
        return sizes[-self.dimensions :]

    def margins(self, given: Any) -> list[Any]:
        """For each spatial axis, the `margins` of `placement`."""
        attrs = self.padding(given)
        if attrs["padding"] in ("SAME", "VALID"):
            return ["SAME" if attrs["padding"] == "SAME" else (0, 0)] * self.dimensions
        pairs = np.reshape(attrs.get("explicit_paddings", [-1, -1]), [-1, 2])
        if pairs.min() < 0 or pairs[[0, -1]].any():
            raise ValueError(f"padding must be 'SAME', 'VALID' or amounts for the spatial axes alone, not {given!r}")
        return list(pairs[-1 - self.dimensions : -1].tolist())

    def padding(self, given: Any) -> dict[str, Any]:
        if isinstance(given, str):
            return {"padding": given.upper()}
        if np.shape(given) != (self.dimensions + 2, 2):
            raise ValueError(f"Explicit padding needs a pair for each of {self.dimensions + 2} axes, got {given}")
        return {"padding": "EXPLICIT", "explicit_paddings": np.ravel(self._to_nhwc(given, [0, 0])).tolist()}

    def apply(self, op: str, x: Any, *others: Any, strides: Any, padding: Any, **attrs: Any) -> Any:
        """Runs an NHWC op on `x`, which may have several batch axes."""
        rank = self.dimensions + 2
        batch = sizes_of(x)[: 1 - rank] if (x.shape.rank or 0) > rank else None
        images = permuted(x if batch is None else reshape(x, [-1, *sizes_of(x)[1 - rank :]]), self.order)
        images = expand_dims(images, 1) if self.dimensions == 1 else images
        if self.dimensions < 3:
            result = apply(op, images, *others, strides=self.sizes(strides), **self.padding(padding), **attrs)
        else:
            run: Callable[..., Any] = _convolve_volumes if others else _pool_volumes
            sizes = [_VOLUMES.spatial(each) for each in (self.sizes(strides), *attrs.values())]
            result = run(op, ensure_shape(images, [None] * 5), *others, *sizes, self.margins(padding))
        result = squeeze(result, 1) if self.dimensions == 1 else result
        result = permuted(result, np.argsort(self.order).tolist())
        return result if batch is None else reshape(result, batch + sizes_of(result)[1:])


_VOLUMES = Layout(3, None)


def _as_padding(margins: Sequence[Any]) -> Any:
    if isinstance(margins[0], str):
        return "SAME"
    return [[0, 0], *margins, [0, 0]] if np.any(margins) else "VALID"


def _convolve_volumes(op: str, x: Any, filters: Any, strides: Any, rates: Any, margins: Any) -> Any:
    """One convolution of images, whose channels are those of all the slices within a window's depth."""
    batch, depth, height, width, channels = sizes_of(x)
    taps, *window, inputs, outputs = sizes_of(ensure_shape(filters, [None] * 5))
    count, before, after = placement(depth, (taps - 1) * rates[0] + 1, strides[0], margins[0])
    places = constructors.range(count)[:, None] * strides[0] + constructors.range(taps) * rates[0]
    slices = gather(pad(x, [[0, 0], [before, after], [0, 0], [0, 0], [0, 0]]), places, axis=1)
    images = reshape(permuted(slices, [0, 1, 3, 4, 2, 5]), [batch, count, height, width, taps * channels])
    filters = reshape(permuted(filters, [1, 2, 0, 3, 4]), [*window, taps * inputs, outputs])
    layout, padding = Layout(2, None), _as_padding(margins[1:])
    return layout.apply(op, images, filters, strides=strides[1:], padding=padding, dilations=layout.sizes(rates[1:]))


def _pool_volumes(op: str, x: Any, strides: Any, window: Any, margins: Any) -> Any:
    """Pools each slice, and then across the slices."""
    slices = _pool(op, 2, x, window[1:], strides[1:], _as_padding(margins[1:]), None)
    batch, depth, height, width, channels = sizes_of(slices)
    lines = reshape(slices, [batch, depth, height * width * channels])
    pooled = _pool(op, 1, lines, window[0], strides[0], _as_padding(margins[:1]), None)
    return reshape(pooled, [batch, size_of(pooled, 1), height, width, channels])


def _convolve(op: str, layout: Layout, x: Any, filters: Any, strides: Any, padding: Any, dilations: Any) -> Any:
    x, filters = convert_together([x, filters])
    axis = layout.order[-1] - len(layout.order)
    channels, wanted = (x.shape[axis], filters.shape[-2]) if x.shape.rank and filters.shape.rank else (None, None)
    if op == "Conv2D" and channels and wanted and channels > wanted and channels % wanted == 0:
        groups = zip(split(x, channels // wanted, axis), split(filters, channels // wanted, -1))
        return concat([_convolve(op, layout, *group, strides, padding, dilations) for group in groups], axis)
    filters = expand_dims(filters, 0) if layout.dimensions == 1 else filters
    return layout.apply(op, x, filters, strides=strides, padding=padding, dilations=layout.sizes(dilations))


def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any,
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Correlates with filters of shape [width, channels in, channels out]."""
    return _convolve("Conv2D", Layout(1, data_format), input, filters, stride, padding, dilations)


def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Correlates with filters of shape [height, width, channels in, channels out]."""
    return _convolve("Conv2D", Layout(2, data_format), input, filters, strides, padding, dilations)


def conv3d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NDHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Correlates with filters of shape [depth, height, width, channels in, channels out]."""
    return _convolve("Conv2D", Layout(3, data_format), input, filters, strides, padding, dilations)


def convolution(
    input: Any,
    filters: Any,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """`conv1d`, `conv2d` or `conv3d`, by the rank of `filters`."""
    layout = Layout(known_rank(convert_to_tensor(filters)) - 2, data_format)
    return _convolve("Conv2D", layout, input, filters, strides, padding, dilations)


def atrous_conv2d(value: Any, filters: Any, rate: int, padding: Any, name: str | None = None) -> Any:
    """`conv2d` with dilation `rate`."""
    return conv2d(value, filters, 1, padding, dilations=rate)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """Filters each channel by itself. `filter` has shape [height, width, channels, results per channel]."""
    return _convolve("DepthwiseConv2dNative", Layout(2, data_format), input, filter, strides, padding, dilations)


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """`depthwise_conv2d`, followed by a 1x1 convolution that mixes the channels."""
    filtered = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    return conv2d(filtered, pointwise_filter, 1, "VALID", data_format or "NHWC")


def _pool(op: str, dimensions: int | None, x: Any, ksize: Any, strides: Any, padding: Any, data_format: Any) -> Any:
    x = convert_to_tensor(x)
    layout = Layout(dimensions or (len(data_format) if data_format else known_rank(x)) - 2, data_format)
    return layout.apply(op, x, strides=strides, padding=padding, ksize=layout.sizes(ksize))


def max_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Any:
    """The maximum of each window."""
    return _pool("MaxPool", None, input, ksize, strides, padding, data_format)


def max_pool1d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NWC", name: str | None = None
) -> Any:
    """`max_pool` for sequences."""
    return _pool("MaxPool", 1, input, ksize, strides, padding, data_format)


def max_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Any:
    """`max_pool` for images."""
    return _pool("MaxPool", 2, input, ksize, strides, padding, data_format)


def max_pool3d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NDHWC", name: str | None = None
) -> Any:
    """`max_pool` for volumes."""
    return _pool("MaxPool", 3, input, ksize, strides, padding, data_format)


def avg_pool(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str | None = None, name: str | None = None
) -> Any:
    """The mean of each window, without its padding."""
    return _pool("AvgPool", None, input, ksize, strides, padding, data_format)


def avg_pool1d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NWC", name: str | None = None
) -> Any:
    """`avg_pool` for sequences."""
    return _pool("AvgPool", 1, input, ksize, strides, padding, data_format)


def avg_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Any:
    """`avg_pool` for images."""
    return _pool("AvgPool", 2, input, ksize, strides, padding, data_format)


def avg_pool3d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NDHWC", name: str | None = None
) -> Any:
    """`avg_pool` for volumes."""
    return _pool("AvgPool", 3, input, ksize, strides, padding, data_format)


def pool(
    input: Any,
    window_shape: Sequence[int],
    pooling_type: str,
    strides: Any = None,
    padding: Any = "VALID",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Any:
    """`max_pool` or `avg_pool`, for a `pooling_type` of "MAX" or "AVG". It cannot dilate."""
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f"pooling_type must be 'MAX' or 'AVG', not {pooling_type!r}")
    if dilations is not None and np.any(np.not_equal(dilations, 1)):
        raise ValueError(f"Pooling supports only dilations of 1, not {dilations}")
    op = "MaxPool" if pooling_type == "MAX" else "AvgPool"
    return _pool(op, len(window_shape), input, window_shape, strides, padding, data_format)


def dilation2d(
    input: Any, filters: Any, strides: Any, padding: str, data_format: str, dilations: Any, name: str | None = None
) -> Any:
    """Grayscale dilation: the maximum over each window of the pixels plus `filters`, [height, width, channels]."""
    if data_format != "NHWC" or padding not in ("SAME", "VALID"):
        raise ValueError(f"Expected 'NHWC', and 'SAME' or 'VALID', but got {data_format!r} and {padding!r}")
    x, filters = convert_together([input, filters])
    if None in (window := filters.shape.with_rank(3).as_list()[:2]):
        raise ValueError(f"The filter's height and width must be known, but its shape is {filters.shape}")
    x = ensure_shape(x, [None, None, None, filters.shape[2]])
    layout = Layout(2, data_format)
    margins, taps, counts = [], [], []
    for axis, size, step, rate in zip((1, 2), window, layout.sizes(strides)[1:], layout.sizes(dilations)[1:]):
        pixels, span = size_of(x, axis), (size - 1) * rate + 1
        last_start = (pixels - (1 if padding == "SAME" else span)) // step * step
        counts.append(last_start // step + 1 if isinstance(pixels, int) else None)
        extra = maximum(last_start + span - pixels, 0)
        margins.append([extra // 2, extra - extra // 2])
        taps.append([slice(tap * rate, tap * rate + last_start + 1, step) for tap in range(size)])
    padded = pad(x, [[0, 0], *margins, [0, 0]], constant_values=-np.inf if x.dtype.is_floating else x.dtype.min)
    inside = pad(constructors.ones_like(x, dtypes.bool), [[0, 0], *margins, [0, 0]])
    result = None
    for i, rows in enumerate(taps[0]):
        for j, columns in enumerate(taps[1]):
            shifted = padded[:, rows, columns]
            shifted = where(inside[:, rows, columns], shifted + filters[i, j], shifted)
            result = shifted if result is None else maximum(result, shifted)
    return ensure_shape(result, [x.shape[0], *counts, x.shape[3]])


def erosion2d(
    value: Any, filters: Any, strides: Any, padding: str, data_format: str, dilations: Any, name: str | None = None
) -> Any:
    """Grayscale erosion, the dual of `dilation2d`."""
    value, filters = convert_together([value, filters])
    return -dilation2d(-value, filters[::-1, ::-1], strides, padding, data_format, dilations)
