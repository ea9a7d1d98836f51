"""Functions for `Dataset.apply`, and others that take a dataset. Most are older spellings of its methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace._data import combining, functions, reductions, sources
from headrace._data.base import AUTOTUNE, deterministic_attr, make, require_dataset, wrap
from headrace._data.dataset import Dataset, VariantDataset
from headrace._data.iterator import Iterator
from headrace._data.optional import Optional
from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.structure import native_specs
from headrace._framework.tensor import Tensor

Transformation = Callable[[Dataset], Dataset]


def assert_cardinality(expected_cardinality: Any) -> Transformation:
    """Declares the number of elements. Iteration fails with FailedPreconditionError if that is wrong."""
    return lambda dataset: make("AssertCardinalityDataset", dataset.element_spec, dataset, expected_cardinality)


def pad_to_cardinality(cardinality: Any, mask_key: str = "valid") -> Transformation:
    """Appends dicts of zeros up to `cardinality` elements. Entry `mask_key` is False in those alone."""
    return lambda dataset: combining.pad_to_cardinality(dataset, cardinality, mask_key)


def group_by_reducer(key_func: Callable[..., Any], reducer: reductions.Reducer) -> Transformation:
    """Reduces the elements of each int64 key to one, and yields those in the order of their keys."""
    return lambda dataset: reductions.group_by_reducer(dataset, key_func, reducer)


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Any,
    num_parallel_batches: Any = None,
    drop_remainder: Any = False,
    num_parallel_calls: Any = None,
) -> Transformation:
    """A parallel `map` followed by `batch`. By default the parallelism is tuned."""
    if num_parallel_batches is not None:
        if num_parallel_calls is not None:
            raise ValueError("Pass at most one of num_parallel_batches and num_parallel_calls")
        num_parallel_calls = batch_size * num_parallel_batches
    parallelism = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
    return lambda dataset: dataset.map(map_func, parallelism).batch(batch_size, drop_remainder)


def parallel_interleave(
    map_func: Callable[..., Any],
    cycle_length: Any,
    block_length: Any = 1,
    sloppy: bool | None = False,
    buffer_output_elements: Any = None,
    prefetch_input_elements: Any = None,
) -> Transformation:
    """`Dataset.interleave`, reading all datasets of the cycle at once. `sloppy` allows any order."""
    buffers = [AUTOTUNE if size is None else size for size in (buffer_output_elements, prefetch_input_elements)]
    deterministic = deterministic_attr(None if sloppy is None else not sloppy)

    def transform(dataset: Dataset) -> Dataset:
        traced = functions.trace_inner(map_func, dataset.element_spec)
        arguments = traced.output_spec.element_spec, dataset, traced.captures, cycle_length, block_length, *buffers
        return make("LegacyParallelInterleaveDatasetV2", *arguments, f=traced.function, deterministic=deterministic)

    return transform


def shuffle_and_repeat(buffer_size: Any, count: Any = None, seed: Any = None) -> Transformation:
    """`shuffle` followed by `repeat`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def prefetch_to_device(device: str, buffer_size: Any = None) -> Transformation:
    """`Dataset.prefetch`. `device` has no meaning here: elements are always in the host's memory."""
    return lambda dataset: dataset.prefetch(buffer_size)


def copy_to_device(target_device: str, source_device: str = "/cpu:0") -> Transformation:
    """Changes nothing. Devices have no meaning here: elements are always in the host's memory."""
    return lambda dataset: dataset


def bucket_by_sequence_length(
    element_length_func: Callable[..., Any],
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: Any = False,
) -> Transformation:
    """See `Dataset.bucket_by_sequence_length`."""
    buckets = element_length_func, bucket_boundaries, bucket_batch_sizes
    padding = padded_shapes, padding_values, pad_to_bucket_boundary, no_padding
    return lambda dataset: dataset.bucket_by_sequence_length(*buckets, *padding, drop_remainder)


def dense_to_ragged_batch(
    batch_size: Any, drop_remainder: Any = False, row_splits_dtype: Any = dtypes.int64
) -> Transformation:
    """See `Dataset.ragged_batch`."""
    return lambda dataset: dataset.ragged_batch(batch_size, drop_remainder, row_splits_dtype)


def dense_to_sparse_batch(batch_size: Any, row_shape: Any) -> Transformation:
    """See `Dataset.sparse_batch`."""
    return lambda dataset: dataset.sparse_batch(batch_size, row_shape)


def enumerate_dataset(start: Any = 0) -> Transformation:
    """See `Dataset.enumerate`."""
    return lambda dataset: dataset.enumerate(start)


def group_by_window(
    key_func: Callable[..., Any],
    reduce_func: Callable[..., Any],
    window_size: Any = None,
    window_size_func: Callable[..., Any] | None = None,
) -> Transformation:
    """See `Dataset.group_by_window`."""
    return lambda dataset: dataset.group_by_window(key_func, reduce_func, window_size, window_size_func)


def ignore_errors(log_warning: bool = False) -> Transformation:
    """See `Dataset.ignore_errors`."""
    return lambda dataset: dataset.ignore_errors(log_warning)


def rejection_resample(
    class_func: Callable[..., Any], target_dist: Any, initial_dist: Any = None, seed: Any = None
) -> Transformation:
    """See `Dataset.rejection_resample`."""
    return lambda dataset: dataset.rejection_resample(class_func, target_dist, initial_dist, seed)


def scan(initial_state: Any, scan_func: Callable[..., Any]) -> Transformation:
    """See `Dataset.scan`."""
    return lambda dataset: dataset.scan(initial_state, scan_func)


def take_while(predicate: Callable[..., Any]) -> Transformation:
    """See `Dataset.take_while`."""
    return lambda dataset: dataset.take_while(predicate)


def unbatch() -> Transformation:
    """See `Dataset.unbatch`."""
    return lambda dataset: dataset.unbatch()


def unique() -> Transformation:
    """See `Dataset.unique`."""
    return lambda dataset: dataset.unique()


def choose_from_datasets(
    datasets: Sequence[Dataset], choice_dataset: Dataset, stop_on_empty_dataset: bool = False
) -> Dataset:
    """See `Dataset.choose_from_datasets`, whose default for `stop_on_empty_dataset` differs."""
    return combining.choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)


class RandomDataset(VariantDataset):
    """See `Dataset.random`."""

    def __init__(self, seed: Any = None, rerandomize_each_iteration: bool | None = None, name: str | None = None):
        draws = sources.random(seed, rerandomize_each_iteration, name)
        super().__init__(draws._variant_tensor, draws.element_spec)


def cardinality(dataset: Dataset) -> Tensor:
    """See `Dataset.cardinality`."""
    return require_dataset(dataset, "The argument").cardinality()


def get_single_element(dataset: Dataset) -> Any:
    """See `Dataset.get_single_element`."""
    return require_dataset(dataset, "The argument").get_single_element()


def get_next_as_optional(iterator: Iterator) -> Optional:
    """See `Iterator.get_next_as_optional`."""
    return iterator.get_next_as_optional()


def get_structure(dataset_or_iterator: Any) -> Any:
    """The `element_spec` of a dataset or an iterator."""
    if not hasattr(dataset_or_iterator, "element_spec"):
        raise TypeError(f"Expected a dataset or an iterator, not a {type(dataset_or_iterator).__name__}")
    return dataset_or_iterator.element_spec


def to_variant(dataset: Dataset) -> Tensor:
    """The scalar tensor that holds a dataset."""
    return require_dataset(dataset, "The argument")._variant_tensor


def from_variant(variant: Tensor, structure: Any) -> Dataset:
    """The dataset in a tensor from `to_variant`, whose elements have the specs `structure`."""
    held = convert_to_tensor(variant, dtypes.variant)._handle.spec.element
    if held is not None and [spec.dtype for spec in held] != [spec.dtype for spec in native_specs(structure)]:
        names = ", ".join(dtypes.as_dtype(spec.dtype).name for spec in held)
        raise ValueError(f"The dataset's elements have dtypes ({names}), which do not fit {structure}")
    return wrap(variant, structure)
