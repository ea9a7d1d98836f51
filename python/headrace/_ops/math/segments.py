"""Ops that combine the rows or elements that have the same id.

The `segment_` ops need sorted ids, and give 0 for an empty segment (1 for a product). The
`unsorted_segment_` ops take any order, and drop the rows whose id is negative.
"""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.composite import dispatchable
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import get_static_value
from headrace._ops.array.constructors import ones_like
from headrace._ops.array.gathering import scatter_nd
from headrace._ops.array.joining import stack
from headrace._ops.array.shapes import reshape
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import clip_by_value, floor, maximum, minimum, realdiv, sqrt
from headrace._ops.math.reductions import reduce_max


def segment_sum(data: Any, segment_ids: Any, name: str | None = None) -> Any:
    """The sum of each segment."""
    return apply("SegmentSum", data, segment_ids)


@dispatchable
def unsorted_segment_sum(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
    """The sum of each segment."""
    return apply("UnsortedSegmentSum", data, segment_ids, num_segments)


def segment_prod(data: Any, segment_ids: Any, name: str | None = None) -> Any:
    """The product of each segment."""
    return apply("SegmentProd", data, segment_ids)


@dispatchable
def unsorted_segment_prod(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
    """The product of each segment."""
    return apply("UnsortedSegmentProd", data, segment_ids, num_segments)


def segment_min(data: Any, segment_ids: Any, name: str | None = None) -> Any:
    """The minimum of each segment."""
    return apply("SegmentMin", data, segment_ids)


@dispatchable
def unsorted_segment_min(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
    """The minimum of each segment. An empty one gives the dtype's largest number."""
    return apply("UnsortedSegmentMin", data, segment_ids, num_segments)


def segment_max(data: Any, segment_ids: Any, name: str | None = None) -> Any:
    """The maximum of each segment."""
    return apply("SegmentMax", data, segment_ids)


@dispatchable
def unsorted_segment_max(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
    """The maximum of each segment. An empty one gives the dtype's lowest number."""
    return apply("UnsortedSegmentMax", data, segment_ids, num_segments)


def _divisor(counts: Any, data: Any) -> Any:
    return cast(maximum(counts, 1), data.dtype)


def segment_mean(data: Any, segment_ids: Any, name: str | None = None) -> Any:
    """The mean of each segment."""
    data = convert_to_tensor(data)
    counts = segment_sum(ones_like(data, dtypes.int32), segment_ids)
    return realdiv(segment_sum(data, segment_ids), _divisor(counts, data))


@dispatchable
def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
    """The mean of each segment."""
    data = convert_to_tensor(data)
    counts = unsorted_segment_sum(ones_like(data, dtypes.int32), segment_ids, num_segments)
    return unsorted_segment_sum(data, segment_ids, num_segments) / _divisor(counts, data)


@dispatchable
def unsorted_segment_sqrt_n(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Any:
    """The sum of each segment over the square root of its size."""
    data = convert_to_tensor(data)
    counts = unsorted_segment_sum(ones_like(data, dtypes.int32), segment_ids, num_segments)
    return unsorted_segment_sum(data, segment_ids, num_segments) / sqrt(_divisor(counts, data))


@dispatchable
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Any:
    """How often each integer occurs, or the sum of its weights; with axis=-1, for each row of a matrix."""
    if weights is not None and binary_output:
        raise ValueError("Give either weights or binary_output, not both")
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be None, 0 or -1, not {axis}")
    if isinstance(minlength, int) and isinstance(maxlength, int) and maxlength < minlength:
        raise ValueError(f"maxlength must be at least minlength, {minlength}, but is {maxlength}")
    arr = convert_to_tensor(arr)
    if not arr.dtype.is_integer:
        arr = cast(arr, dtypes.int32)
    size = maximum(reduce_max(arr), -1) + 1
    if minlength is not None:
        size = maximum(size, cast(minlength, arr.dtype))
    if maxlength is not None:
        size = minimum(size, cast(maxlength, arr.dtype))
    weights = convert_to_tensor([], dtype) if weights is None else convert_to_tensor(weights)
    if axis != -1:
        arr, weights = reshape(arr, [-1]), reshape(weights, [-1])
    return apply("DenseBincount", arr, size, weights, binary_output=binary_output)


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Any:
    """How often each label (row) meets each prediction (column)."""
    pairs = stack([reshape(cast(x, dtypes.int64), [-1]) for x in (labels, predictions)], axis=1)
    size = reduce_max(pairs) + 1 if num_classes is None else cast(num_classes, dtypes.int64)
    counts = ones_like(pairs[:, 0], dtype) if weights is None else cast(weights, dtype)
    return scatter_nd(pairs, counts, [size, size])


def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Any:
    """Counts the values in equal bins. Those outside the range count toward the bin at that end."""
    return apply("HistogramFixedWidth", values, value_range, nbins, dtype=dtype)


def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Any:
    """The int32 bin of `histogram_fixed_width` for each value. As in TensorFlow, `dtype` has no meaning."""
    values, value_range = convert_together([values, value_range])
    count = get_static_value(convert_to_tensor(nbins))
    if count is not None and count <= 0:
        raise ValueError(f"nbins must be positive, not {count}")
    if (ends := get_static_value(value_range)) is not None and not ends[0] < ends[1]:
        raise ValueError(f"value_range must rise, but is {ends}")
    scaled = (values - value_range[0]) / (value_range[1] - value_range[0])
    bins = cast(nbins, scaled.dtype)
    return cast(clip_by_value(floor(bins * scaled), 0, bins - 1), dtypes.int32)
