"""Ready-made pipelines over files of records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace._data.base import AUTOTUNE, wrap
from headrace._data.dataset import Dataset
from headrace._data.readers import TFRecordDataset
from headrace._framework import dtypes
from headrace._framework.specs import TensorSpec
from headrace._io import record_writer
from headrace._ops.parsing.examples import Features, parse_example
from headrace._ops.sparse.sparse_tensor import SparseTensorSpec


def interleave_files(
    files: Dataset, read: Callable[[Any], Dataset], num_readers: Any, sloppy: bool, **attrs: Any
) -> Dataset:
    """Reads `num_readers` files at a time, by default one."""
    if num_readers in (None, 1):
        return files.flat_map(read)
    if num_readers == AUTOTUNE:
        return files.interleave(read, num_parallel_calls=AUTOTUNE, deterministic=not sloppy)
    return files._interleave(read, num_readers, 1, num_readers, not sloppy, **attrs)


def split_label(features: dict[str, Any], key: str | None) -> Any:
    """The features without the label, and the label. Just the features if there is none."""
    return features if key is None else (features, features.pop(key))


def _with_batch_size(parsed: Dataset, size: int | None) -> Dataset:
    """Declares the number of rows of the sparse features, which `parse_example` leaves unknown."""

    def sized(spec: Any) -> Any:
        return SparseTensorSpec([size, *spec.shape[1:]], spec.dtype) if isinstance(spec, SparseTensorSpec) else spec

    return wrap(parsed._variant_tensor, {key: sized(spec) for key, spec in parsed.element_spec.items()})


def parse_example_dataset(
    features: Features, num_parallel_calls: Any = 1, deterministic: bool | None = None
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: parses each batch of serialized Examples, like `tf.io.parse_example`."""
    if not features:
        raise ValueError("`features` must name at least one feature")

    def parse_each(dataset: Dataset) -> Dataset:
        if not TensorSpec([None], dtypes.string).is_compatible_with(dataset.element_spec):
            raise TypeError(f"The dataset must have vectors of strings, not {dataset.element_spec}; batch it first")
        parsed = dataset.map(lambda records: parse_example(records, features), num_parallel_calls, deterministic)
        return _with_batch_size(parsed, dataset.element_spec.shape[0])

    return parse_each


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: Any,
    features: Features,
    reader: Callable[..., Dataset] | None = None,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: Any = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    reader_num_threads: Any = None,
    parser_num_threads: Any = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Batches of the parsed Examples in some files, paired with the label's feature if one is named.

    `reader(path, *reader_args)` makes a file's dataset. Without `num_epochs` the data repeats for ever.
    """
    if label_key is not None and label_key not in features:
        raise ValueError(f"label_key is {label_key!r}, but the features are {list(features)}")

    def read(path: Any) -> Dataset:
        return (reader or TFRecordDataset)(path, *(reader_args or ()))

    files = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    dataset = interleave_files(files, read, reader_num_threads, sloppy_ordering, _had_long_blocks=True)
    if isinstance(dataset.element_spec, tuple):
        dataset = dataset.map(lambda key, value: value)
    if shuffle:
        dataset = dataset.shuffle(shuffle_buffer_size, shuffle_seed)
    dataset = dataset.repeat(num_epochs).batch(batch_size, drop_final_batch or num_epochs is None)
    parallelism = AUTOTUNE if parser_num_threads is None else parser_num_threads
    dataset = parse_example_dataset(features, parallelism, not sloppy_ordering)(dataset)
    if label_key is not None:
        dataset = dataset.map(lambda parsed: split_label(parsed, label_key))
    return dataset.prefetch(AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size)


class TFRecordWriter:
    """Writes a dataset of scalar strings to a TFRecord file. It works only outside traced functions."""

    def __init__(self, filename: Any, compression_type: str | None = None) -> None:
        self._filename = filename
        self._options = record_writer.TFRecordOptions(compression_type)

    def write(self, dataset: Dataset) -> None:
        """Replaces the file's contents with the dataset's elements."""
        if not isinstance(dataset, Dataset) or not TensorSpec([], dtypes.string).is_compatible_with(
            dataset.element_spec
        ):
            raise TypeError(f"Expected a dataset of scalar strings, got {dataset!r}")
        records = dataset.as_numpy_iterator()
        with record_writer.TFRecordWriter(self._filename, self._options) as writer:
            for record in records:
                writer.write(record)
