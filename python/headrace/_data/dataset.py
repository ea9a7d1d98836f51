"""The Dataset class."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace import errors
from headrace._data import functions, iterator
from headrace._data.base import AUTOTUNE, DatasetBase, DatasetSpec, deterministic_attr, make
from headrace._framework import dtypes, nest, random_seed, structure
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor, get_static_value


def _trace_inner(map_func: Callable[..., Any], input_spec: Any) -> functions.Traced:
    traced = functions.trace(map_func, input_spec)
    if not isinstance(traced.output_spec, DatasetSpec):
        raise TypeError(f"The function must return a Dataset, not {traced.output_spec}")
    return traced


class Dataset(DatasetBase):
    """An immutable sequence of elements, each a tensor or a nest of them.

    Every method takes `name=`, which names its stage in messages and reports.
    """

    @staticmethod
    def from_tensors(tensors: Any, name: str | None = None) -> Dataset:
        """A dataset of one element."""
        element = structure.normalize(tensors)
        spec = structure.spec_of(element)
        return make("TensorDataset", spec, structure.encode(spec, element), name=name)

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> Dataset:
        """The rows of `tensors`, whose leaves must have equally many. Arrays are copied."""
        element = structure.normalize(tensors)
        spec = structure.spec_of(element)
        row_spec = nest.general.map_structure(lambda leaf: leaf._unbatch(), spec)
        components = structure.encode(spec, element, rows=True)
        if not components:
            raise ValueError("There are no tensors to slice")
        if len(counts := {component.shape[0] for component in components} - {None}) > 1:
            raise ValueError(f"The tensors must have equally many rows, not {sorted(counts)}")
        return make("TensorSliceDataset", row_spec, components, name=name)

    @staticmethod
    def range(*args: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Dataset:
        """Numbers, as from Python's range(stop) or range(start, stop[, step])."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes 1 to 3 arguments, not {len(args)}")
        start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        return make("RangeDataset", TensorSpec([]), start, stop, step, output_types=[output_type], name=name)

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: str | None = None
    ) -> Dataset:
        """The files that match one or more glob patterns: shuffled, unless `shuffle` is False."""
        patterns = convert_to_tensor(file_pattern, dtypes.string)
        files = apply("MatchingFiles", patterns)
        if files.shape[0] == 0:
            shown = apply("Reshape", patterns, [-1]).numpy()
            message = f"No files match {', '.join(pattern.decode(errors='backslashreplace') for pattern in shown)}"
            raise errors.InvalidArgumentError(None, None, message)
        count = apply("Size", files, out_type=dtypes.int64)
        if files.shape[0] is None:
            apply("Assert", count > 0, ["No files match", patterns])
        dataset = make("TensorSliceDataset", TensorSpec([]), [files], is_files=True, name=name)
        return dataset if shuffle is not None and not shuffle else dataset.shuffle(count, seed, name=name)

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> Dataset:
        """Joins a nest of datasets, or several arguments, into one dataset of such nests."""
        if bool(args) == (datasets is not None):
            raise TypeError("Pass the datasets to zip either by position or as `datasets`")
        if args:
            datasets = args[0] if len(args) == 1 else args
        if isinstance(datasets, list):
            raise TypeError("Pass the datasets to zip in a tuple, not a list")
        inputs = nest.data.flatten(datasets)
        for each in inputs:
            if not isinstance(each, Dataset):
                raise TypeError(f"Only datasets can be zipped, not a {type(each).__name__}")
        spec = nest.data.pack_sequence_as(datasets, [each.element_spec for each in inputs])
        return make("ZipDataset", spec, inputs, name=name)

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
        traced = _trace_inner(map_func, self.element_spec)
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
        traced = _trace_inner(map_func, self.element_spec)
        lengths = AUTOTUNE if cycle_length is None else cycle_length, 1 if block_length is None else block_length
        arguments = traced.output_spec.element_spec, self, traced.captures, *lengths
        if num_parallel_calls is None:
            return make("InterleaveDataset", *arguments, f=traced.function, name=name)
        return make(
            "ParallelInterleaveDatasetV4",
            *arguments,
            AUTOTUNE,
            AUTOTUNE,
            num_parallel_calls,
            f=traced.function,
            deterministic=deterministic_attr(deterministic),
            name=name,
        )

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> Dataset:
        """Stacks consecutive elements, which must have equal shapes."""
        size = get_static_value(batch_size) if get_static_value(drop_remainder) else None
        rows = int(size) if size is not None and size > 0 else None
        spec = nest.general.map_structure(lambda leaf: leaf._batch(rows), self.element_spec)
        if num_parallel_calls is None:
            return make("BatchDatasetV2", spec, self, batch_size, drop_remainder, name=name)
        arguments = self, batch_size, num_parallel_calls, drop_remainder
        return make(
            "ParallelBatchDataset", spec, *arguments, deterministic=deterministic_attr(deterministic), name=name
        )

    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = True, name: str | None = None
    ) -> Dataset:
        """Yields a random one of the next `buffer_size` elements each time."""
        arguments = self, buffer_size, *random_seed.get_seeds(seed), apply("DummySeedGenerator")
        reshuffle = reshuffle_each_iteration
        return make("ShuffleDatasetV3", self.element_spec, *arguments, reshuffle_each_iteration=reshuffle, name=name)

    def repeat(self, count: Any = None, name: str | None = None) -> Dataset:
        """Yields the elements `count` times; without end if that is None or -1."""
        return make("RepeatDataset", self.element_spec, self, -1 if count is None else count, name=name)

    def take(self, count: Any, name: str | None = None) -> Dataset:
        """The first `count` elements; all if that is -1."""
        return make("TakeDataset", self.element_spec, self, count, name=name)

    def skip(self, count: Any, name: str | None = None) -> Dataset:
        """All but the first `count` elements; none if that is -1."""
        return make("SkipDataset", self.element_spec, self, count, name=name)

    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Dataset:
        """Every `num_shards`-th element, starting with element `index`."""
        return make("ShardDataset", self.element_spec, self, num_shards, index, name=name)

    def prefetch(self, buffer_size: Any, name: str | None = None) -> Dataset:
        """Prepares up to `buffer_size` elements, or as many as AUTOTUNE chooses, in the background."""
        size = AUTOTUNE if buffer_size is None else buffer_size
        return make("PrefetchDataset", self.element_spec, self, size, name=name)

    def cardinality(self) -> Tensor:
        """The number of elements, INFINITE_CARDINALITY or UNKNOWN_CARDINALITY. Reads no data."""
        size: Tensor = apply("DatasetCardinality", self._variant_tensor)
        return size

    def __iter__(self) -> iterator.Iterator:
        return iterator.Iterator(self)

    def as_numpy_iterator(self) -> iterator.NumpyIterator:
        """An iterator over the elements as NumPy arrays."""
        return iterator.numpy_iterator(self)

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
