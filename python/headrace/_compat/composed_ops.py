"""Raw ops of TensorFlow that have no kernel here, since other ops make them up."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import get_static_value
from headrace._ops.array.gathering import gather, where
from headrace._ops.array.shapes import ensure_shape, reshape, shape, size
from headrace._ops.control.row_loops import map_fn
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import searchsorted
from headrace._ops.math.pointwise import is_nan
from headrace._ops.math.segments import unsorted_segment_min

UniqueV2 = collections.namedtuple("UniqueV2", ["y", "idx"])
UniqueWithCountsV2 = collections.namedtuple("UniqueWithCountsV2", ["y", "idx", "count"])


def bucketize(*, input: Any, boundaries: Sequence[float], name: str | None = None) -> Any:
    """How many of the float32 `boundaries` each value has reached. NaN is in the last bucket."""
    if any(a > b for a, b in itertools.pairwise(boundaries)):
        raise ValueError(f"Expected sorted boundaries, not {boundaries}")
    values = convert_to_tensor(input)
    values = values if values.dtype is dtypes.float64 else cast(values, dtypes.float32)
    buckets = searchsorted(np.array(boundaries, np.float32), reshape(values, [-1]), side="right")
    return where(is_nan(values), len(boundaries), ensure_shape(reshape(buckets, shape(values)), values.shape))


def unique_with_counts(*, x: Any, axis: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """`tf.unique_with_counts` for the slices along the one axis in `axis`, or with none for a vector."""
    x, axes = convert_to_tensor(x), get_static_value(convert_to_tensor(axis))
    if axes is None or axes.shape not in ((0,), (1,)):
        raise ValueError(f"axis must be a constant vector of at most one axis, not {axis}")
    if not axes.size or x.shape.rank == 1:
        return UniqueWithCountsV2(*apply("UniqueWithCounts", x, out_idx=out_idx))
    along = int(axes[0])
    places = apply("Range", 0, shape(x)[along], 1)
    # Slices are equal if their elements have the same numbers among the distinct ones.
    numbers = reshape(apply("Unique", reshape(x, [-1]))[1], shape(x))
    keys = map_fn(lambda i: apply("SerializeTensor", gather(numbers, i, axis=along)), places, dtype=dtypes.string)
    _, idx, count = apply("UniqueWithCounts", keys, out_idx=out_idx)
    return UniqueWithCountsV2(gather(x, unsorted_segment_min(places, idx, size(count)), axis=along), idx, count)


def unique(*, x: Any, axis: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """The same without the counts."""
    return UniqueV2(*unique_with_counts(x=x, axis=axis, out_idx=out_idx)[:2])


BY_NAME: dict[str, Callable[..., Any]] = {
    "Bucketize": bucketize,
    "UniqueV2": unique,
    "UniqueWithCountsV2": unique_with_counts,
}
