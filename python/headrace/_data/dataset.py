"""The Dataset class."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from headrace import _core
from headrace._data import (
    batching,
    combining,
    functions,
    generators,
    graphs,
    grouping,
    iterator,
    options as _options,
    packing,
    reductions,
    sharding,
    sources,
    stored,
)
from headrace._data.base import AUTOTUNE, INFINITE_CARDINALITY, DatasetBase, deterministic_attr, make, require_dataset
from headrace._framework import context, dtypes, random_seed
from headrace._framework.ops import apply, as_written, value_of
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor

if TYPE_CHECKING:
    from headrace._integrations import methods


def _checked(selection: Dataset, is_take: bool) -> Dataset:
    """Warns if a take and a skip now split one dataset that reshuffles."""
    variant = as_written(selection._variant_tensor)
    if context.executing_eagerly() and (leak := _core.note_selection(value_of(variant), is_take)):
        context.warn(leak)
    return selection


class Dataset(DatasetBase):
    """An immutable sequence of elements, each a tensor or a nest of them.

    Every method takes `name=`, which names its stage in messages and reports. A subclass passes
    another dataset's `_variant_tensor` to `__init__`, and defines `element_spec`.
    """

    from_tensors = staticmethod(sources.from_tensors)
    from_tensor_slices = staticmethod(sources.from_tensor_slices)
    from_generator = staticmethod(generators.from_generator)
    range = staticmethod(sources.range_)
    counter = staticmethod(sources.counter)
    random = staticmethod(sources.random)
    list_files = staticmethod(sources.list_files)

    zip = staticmethod(combining.zip_)
    choose_from_datasets = staticmethod(combining.choose_from_datasets)
    sample_from_datasets = staticmethod(combining.sample_from_datasets)
    mix = staticmethod(combining.mix)
    concatenate = combining.concatenate
    enumerate = combining.enumerate_
    rejection_resample = combining.rejection_resample

    for_rank = sharding.for_rank

    batch = batching.batch
    padded_batch = batching.padded_batch
    ragged_batch = batching.ragged_batch
    sparse_batch = batching.sparse_batch
    unbatch = batching.unbatch
    rebatch = batching.rebatch
    batch_by_size = batching.batch_by_size
    pack = packing.pack
    _batch_size = batching.GivenBatchSize()

    window = grouping.window
    group_by_window = grouping.group_by_window
    bucket_by_sequence_length = grouping.bucket_by_sequence_length

    scan = reductions.scan
    reduce = reductions.reduce
    get_single_element = reductions.get_single_element

    with_options = _options.with_options
    options = _options.options
    fingerprint = graphs.fingerprint
    explain = graphs.explain

    cache = stored.cache
    snapshot = stored.snapshot
    save = stored.save
    load = staticmethod(stored.load)

    if TYPE_CHECKING:
        # headrace._integrations.methods attaches these.
        from_arrow = staticmethod(methods.from_arrow)
        from_indexable = staticmethod(methods.from_indexable)
        map_in_processes = methods.map_in_processes
        distribute = methods.distribute
        as_jax_iterator = methods.as_jax_iterator
        as_torch_iterator = methods.as_torch_iterator
        as_torch_dataset = methods.as_torch_dataset
        as_keras_dataset = methods.as_keras_dataset

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """Returns `transformation_func(self)`, so that functions of datasets can be chained like methods."""
        return require_dataset(transformation_func(self), "The result of transformation_func")

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
    ) -> Dataset:
        """Applies a function to each element. It is traced once, and then runs without Python.

        With `synchronous=True` it always runs on its consumer's thread.
        """
        if synchronous and num_parallel_calls is not None:
            raise ValueError("A synchronous map cannot have num_parallel_calls")
        traced = functions.trace(map_func, self.element_spec)
        arguments = traced.output_spec, self, traced.captures
        attrs: dict[str, Any] = {"f": traced.function, "preserve_cardinality": True, "name": name}
        if num_parallel_calls is None:
            return make("MapDataset", *arguments, force_synchronous=bool(synchronous), **attrs)
        attrs.update(deterministic=deterministic_attr(deterministic), use_unbounded_threadpool=use_unbounded_threadpool)
        return make("ParallelMapDatasetV2", *arguments, num_parallel_calls, **attrs)

    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """Keeps the elements for which `predicate` returns True."""
        traced = functions.trace_predicate(predicate, self.element_spec)
        return make("FilterDataset", self.element_spec, self, traced.captures, predicate=traced.function, name=name)

    def flat_map(self, map_func: Callable[..., Any], name: str | None = None) -> Dataset:
        """Maps each element to a dataset, and yields the elements of one after another."""
        traced = functions.trace_inner(map_func, self.element_spec)
        spec = traced.output_spec.element_spec
        return make("FlatMapDataset", spec, self, traced.captures, f=traced.function, name=name)

    def interleave(
        self,
        map_func: Callable[..., Any],
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Maps each element to a dataset, and takes `block_length` elements in turn from `cycle_length` of them.

        The default cycle length is 16 on every machine.
        """
        return self._interleave(map_func, cycle_length, block_length, num_parallel_calls, deterministic, name=name)

    def _interleave(
        self,
        map_func: Callable[..., Any],
        cycle_length: Any,
        block_length: Any,
        num_parallel_calls: Any,
        deterministic: bool | None,
        **attrs: Any,
    ) -> Dataset:
        traced = functions.trace_inner(map_func, self.element_spec)
        lengths = AUTOTUNE if cycle_length is None else cycle_length, 1 if block_length is None else block_length
        arguments = traced.output_spec.element_spec, self, traced.captures, *lengths
        if num_parallel_calls is None:
            return make("InterleaveDataset", *arguments, f=traced.function, **attrs)
        return make(
            "ParallelInterleaveDatasetV4",
            *arguments,
            AUTOTUNE,
            AUTOTUNE,
            num_parallel_calls,
            f=traced.function,
            deterministic=deterministic_attr(deterministic),
            **attrs,
        )

    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = True, name: str | None = None
    ) -> Dataset:
        """Yields a random one of the next `buffer_size` elements each time."""
        reshuffle = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        seeds, attrs = random_seed.order_seeds(seed, is_fixed=not reshuffle)
        arguments = self, buffer_size, *seeds, apply("DummySeedGenerator")
        return make(
            "ShuffleDatasetV3", self.element_spec, *arguments, reshuffle_each_iteration=reshuffle, name=name, **attrs
        )

    def global_shuffle(
        self,
        seed: Any = None,
        reshuffle_each_iteration: bool = True,
        name: str | None = None,
        *,
        index_directory: str | os.PathLike[str] | None = None,
    ) -> Dataset:
        """Yields all elements in a random order, with no buffer. The stages before it must support random access.

        Uncompressed TFRecord files are indexed when first read. `index_directory` keeps the indexes for later runs.

        Example:
            order = tf.data.Dataset.range(5).global_shuffle(seed=1)
            assert sorted(order.as_numpy_iterator()) == [0, 1, 2, 3, 4]
        """
        return make(
            "GlobalShuffleDataset",
            self.element_spec,
            self,
            *random_seed.get_seeds(seed),
            apply("DummySeedGenerator"),
            reshuffle_each_iteration=reshuffle_each_iteration,
            index_directory=os.fsencode(index_directory or ""),
            name=name,
        )

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """Yields the elements `count` times; without end if that is None or -1."""
        return make("RepeatDataset", self.element_spec, self, -1 if count is None else count, name=name)

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements; all if that is -1."""
        return _checked(make("TakeDataset", self.element_spec, self, count, name=name), is_take=True)

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements; none if that is -1."""
        return _checked(make("SkipDataset", self.element_spec, self, count, name=name), is_take=False)

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Every `num_shards`-th element, starting with element `index`."""
        return make("ShardDataset", self.element_spec, self, num_shards, index, name=name)

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """Prepares up to `buffer_size` elements, or as many as AUTOTUNE chooses, in the background."""
        size = AUTOTUNE if buffer_size is None else buffer_size
        return make("PrefetchDataset", self.element_spec, self, size, name=name)

    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> Dataset:
        """The elements before the first for which `predicate` returns False."""
        traced = functions.trace_predicate(predicate, self.element_spec)
        return make("TakeWhileDataset", self.element_spec, self, traced.captures, predicate=traced.function, name=name)

    def unique(self, name: str | None = None) -> Dataset:
        """Drops the elements that came before. They must be single int32, int64 or string tensors."""
        spec = self.element_spec
        if not (isinstance(spec, TensorSpec) and spec.dtype in (dtypes.int32, dtypes.int64, dtypes.string)):
            raise TypeError(f"unique needs elements that are single int32, int64 or string tensors, not {spec}")
        return make("UniqueDataset", spec, self, name=name)

    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> Dataset:
        """Drops the elements that fail. With `log_warning`, each error is written to stderr."""
        return make("IgnoreErrorsDataset", self.element_spec, self, log_warning=bool(log_warning), name=name)

    def cardinality(self) -> Tensor:
        """The number of elements, INFINITE_CARDINALITY or UNKNOWN_CARDINALITY. Reads no data."""
        size: Tensor = apply("DatasetCardinality", as_written(self._variant_tensor))
        return size

    def __len__(self) -> int:
        if not context.executing_eagerly():
            raise TypeError("A dataset has no len() while a function is being traced; use its cardinality()")
        size = int(self.cardinality())
        if size < 0:
            raise TypeError(f"The dataset {'is infinite' if size == INFINITE_CARDINALITY else 'has an unknown length'}")
        return size

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> iterator.Iterator | iterator.TracedIterator:
        return iterator.Iterator(self) if context.executing_eagerly() else iterator.TracedIterator(self)

    def make_one_shot_iterator(self) -> iterator.Iterator | iterator.TracedIterator:
        """TensorFlow 1's spelling of iter(dataset)."""
        return self.__iter__()

    def as_numpy_iterator(self) -> iterator.NumpyIterator:
        """An iterator over the elements as NumPy arrays."""
        return iterator.NumpyIterator(self)

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"


class VariantDataset(Dataset):
    """The class of the datasets that methods return."""

    def __init__(self, variant_tensor: Tensor, element_spec: Any) -> None:
        super().__init__(variant_tensor)
        self._element_spec = element_spec

    @property
    def element_spec(self) -> Any:
        return self._element_spec
