"""Gathering elements into windows and groups. `Dataset` has these functions as methods."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from headrace._data import batching, functions
from headrace._data.base import DatasetSpec, make
from headrace._framework import dtypes, nest
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import NoneTensorSpec, TensorSpec
from headrace._framework.tensor import Tensor

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

KEY_SPEC = TensorSpec([], dtypes.int64)


def window(
    self: Dataset, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: Any = False, name: str | None = None
) -> Dataset:
    """Yields windows of `size` elements, `stride` apart. One begins every `shift` elements; by default `size`.

    A window has the structure of an element, with a dataset for each leaf.
    """
    spec = nest.general.map_structure(
        lambda leaf: leaf if isinstance(leaf, NoneTensorSpec) else DatasetSpec(leaf), self.element_spec
    )
    return make("WindowDataset", spec, self, size, size if shift is None else shift, stride, drop_remainder, name=name)


def group_by_window(
    self: Dataset,
    key_func: Callable[..., Any],
    reduce_func: Callable[[Tensor, Dataset], Dataset],
    window_size: Any = None,
    window_size_func: Callable[[Tensor], Any] | None = None,
    name: str | None = None,
) -> Dataset:
    """Gathers the elements of each int64 key, and yields those of `reduce_func(key, window)`.

    A window is complete at `window_size` or `window_size_func(key)` elements. At the end of the
    input, the incomplete ones follow in the order of their keys.
    """
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Pass either window_size or window_size_func")
    return _grouped(self, key_func, reduce_func, window_size_func or (lambda _: window_size), name=name)


def _grouped(
    self: Dataset,
    key_func: Callable[..., Any],
    reduce_func: Callable[[Tensor, Dataset], Dataset],
    window_size_func: Callable[[Tensor], Any],
    **attrs: Any,
) -> Dataset:
    key = functions.trace_int64(key_func, self.element_spec, "key_func")
    reduce = functions.trace_inner(reduce_func, (KEY_SPEC, DatasetSpec(self.element_spec)))
    size = functions.trace_int64(window_size_func, KEY_SPEC, "window_size_func")
    return make(
        "GroupByWindowDataset",
        reduce.output_spec.element_spec,
        self,
        key.captures,
        reduce.captures,
        size.captures,
        key_func=key.function,
        reduce_func=reduce.function,
        window_size_func=size.function,
        **attrs,
    )


def bucket_by_sequence_length(
    self: Dataset,
    element_length_func: Callable[..., Any],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: Any = False,
    name: str | None = None,
) -> Dataset:
    """Makes padded batches of elements of similar length.

    Bucket i takes the lengths from boundary i - 1 up to, but without, boundary i. With
    `pad_to_bucket_boundary`, open sizes are padded to the longest length of the bucket, and no
    element may fall in the last one. With `no_padding` the elements are batched as they are.
    """
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError(
            f"{len(bucket_boundaries)} boundaries make {len(bucket_boundaries) + 1} buckets, "
            f"but there are {len(bucket_batch_sizes)} batch sizes"
        )
    if any(low > high for low, high in itertools.pairwise(bucket_boundaries)):
        raise ValueError(f"The boundaries must be in increasing order: {bucket_boundaries}")
    boundaries = convert_to_tensor(bucket_boundaries, dtypes.int64)
    batch_sizes = convert_to_tensor(bucket_batch_sizes, dtypes.int64)

    def bucket_of(*arguments: Any) -> Tensor:
        length = convert_to_tensor(functions.call(element_length_func, arguments))
        reached = apply("Cast", length, DstT=dtypes.int64) >= boundaries
        return apply("Sum", apply("Cast", reached, DstT=dtypes.int64), 0)

    def batch_size_of(bucket: Tensor) -> Tensor:
        return apply("GatherV2", batch_sizes, bucket, 0)

    def shapes_up_to_boundary(bucket: Tensor) -> Any:
        message = "With pad_to_bucket_boundary, every length must be below the last of the boundaries"
        apply("Assert", bucket < len(bucket_boundaries), [message, boundaries])
        longest = apply("GatherV2", boundaries, bucket, 0) - 1
        vectors = batching.padded_shape_vectors(self.element_spec, padded_shapes)
        shapes = [[longest if size is None else size for size in batching.static_shape(each)] for each in vectors]
        return nest.general.pack_sequence_as(self.element_spec, shapes)

    def to_batch(bucket: Tensor, elements: Dataset) -> Dataset:
        if no_padding:
            return elements.batch(batch_size_of(bucket), drop_remainder)
        shapes = shapes_up_to_boundary(bucket) if pad_to_bucket_boundary else padded_shapes
        return elements.padded_batch(batch_size_of(bucket), shapes, padding_values, drop_remainder)

    # A bucket's elements need not be neighbours, so ranks may each fill buckets of their own.
    return _grouped(self, bucket_of, to_batch, batch_size_of, name=name, _separable=1)
