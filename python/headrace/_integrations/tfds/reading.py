"""From a split's files to a dataset of examples, in the order that tensorflow-datasets gives."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from headrace._data import transformations
from headrace._data.base import AUTOTUNE
from headrace._data.dataset import Dataset
from headrace._data.options import Options
from headrace._data.readers import TFRecordDataset
from headrace._framework import nest
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor, is_tensor
from headrace._integrations.tfds import decoding, parsing
from headrace._integrations.tfds.info import DatasetInfo
from headrace._integrations.tfds.splits import FileInstruction
from headrace._ops.strings.text import as_string

_BY_DATASET: Any = "missing"
_CYCLE_LENGTH = 16


@dataclasses.dataclass(eq=False)
class ReadConfig:
    """How files are read. `try_autocache=False` turns off the pass `auto_cache`, for the whole pipeline."""

    options: Options | None = None
    try_autocache: bool = True
    repeat_filenames: bool = False
    add_tfds_id: bool = False
    shuffle_seed: int | None = None
    shuffle_reshuffle_each_iteration: bool | None = None
    interleave_cycle_length: int | None = _BY_DATASET
    interleave_block_length: int | None = 16
    input_context: Any = None
    experimental_interleave_sort_fn: Callable[[Sequence[FileInstruction]], Sequence[FileInstruction]] | None = None
    skip_prefetch: bool = False
    num_parallel_calls_for_decode: int | None = None
    num_parallel_calls_for_interleave_files: int | None = AUTOTUNE
    enable_ordering_guard: bool = True
    assert_cardinality: bool = True
    override_buffer_size: int | None = None
    file_format: str | None = None

    def __post_init__(self) -> None:
        self.options = self.options or Options()

    def replace(self, **changes: Any) -> ReadConfig:
        return dataclasses.replace(self, **changes)


def _cycle_length(info: DatasetInfo, shuffle_files: bool, config: ReadConfig) -> int | None:
    length = config.interleave_cycle_length
    if length == _BY_DATASET:
        length = 1 if info.disable_shuffling else _CYCLE_LENGTH
    if info.disable_shuffling and (shuffle_files or length != 1):
        message = f"{info.name} is ordered, and shuffle_files or an interleave_cycle_length over 1 loses its order"
        if config.enable_ordering_guard:
            raise ValueError(f"{message}. To allow that, give ReadConfig(enable_ordering_guard=False)")
        logging.getLogger("headrace").warning(message)
    return length


def _file_dataset(files: Sequence[FileInstruction], shuffle_files: bool, config: ReadConfig) -> Dataset:
    names = [file.filename for file in files]
    bounds = np.array([(file.skip, file.take) for file in files], np.int64).T
    dataset = Dataset.from_tensor_slices((names, list(map(os.path.basename, names)), *bounds))
    if context := config.input_context:
        if len(files) < context.num_input_pipelines:
            raise ValueError(
                f"{len(files)} files cannot be divided among {context.num_input_pipelines} input pipelines. "
                "Use tfds.even_splits"
            )
        dataset = dataset.shard(context.num_input_pipelines, context.input_pipeline_id)
    if shuffle_files:
        dataset = dataset.shuffle(len(files), config.shuffle_seed, config.shuffle_reshuffle_each_iteration is not False)
    return dataset.repeat() if config.repeat_filenames else dataset


def _records(info: DatasetInfo, split: Any, shuffle_files: bool, config: ReadConfig) -> Dataset:
    """Records, or pairs of a record and its id."""
    if (file_format := config.file_format or info.file_format) != "tfrecord":
        raise NotImplementedError(
            f"{info.data_dir} is in the format {file_format}, and only tfrecord can be read. Prepare it in that, "
            "or give tensorflow_datasets.data_source(...) to tf.data.Dataset.from_indexable"
        )
    files: Sequence[FileInstruction] = [file for file in info.splits[split].file_instructions if file.take]
    if not files:
        raise ValueError(f"The split {split!r} has no examples")
    if config.experimental_interleave_sort_fn is not None:
        files = config.experimental_interleave_sort_fn(files)
    is_sliced = any(file.take < file.examples_in_shard for file in files)

    def read(path: Any, name: Any, skip: Any, take: Any) -> Dataset:
        records: Dataset = TFRecordDataset(path, buffer_size=config.override_buffer_size)
        if is_sliced:
            records = records.skip(skip).take(take)
        if not config.add_tfds_id:
            return records
        ids = Dataset.range(skip, skip + take).map(lambda index: name + "__" + as_string(index))
        return Dataset.zip(records, ids)

    lengths = _cycle_length(info, shuffle_files, config), config.interleave_block_length
    dataset = _file_dataset(files, shuffle_files, config)
    dataset = dataset.interleave(read, *lengths, config.num_parallel_calls_for_interleave_files)
    if config.assert_cardinality and not config.input_context and not config.repeat_filenames:
        dataset = dataset.apply(transformations.assert_cardinality(sum(file.take for file in files)))
    if not config.try_autocache:
        uncached = Options()
        uncached.experimental_optimization.auto_cache = False
        dataset = dataset.with_options(uncached)
    return dataset.with_options(config.options or Options())


def read_split(
    info: DatasetInfo,
    split: Any,
    batch_size: int | None,
    shuffle_files: bool,
    decoders: Any,
    config: ReadConfig,
    as_supervised: bool,
) -> Any:
    features = info.features
    if isinstance(decoders, decoding.PartialDecoding):
        features, decoders = decoders.extract_features(features), decoders.decoders
    if as_supervised and not info.supervised_keys:
        raise ValueError(f"{info.name} names no input and label, so as_supervised cannot be used")

    def decode_example(record: Any, tfds_id: Any = None) -> Any:
        example = decoding.decode(features, parsing.parse(features, record), decoders)
        if as_supervised:
            return nest.general.map_structure(example.__getitem__, info.supervised_keys)
        return example if tfds_id is None else {**example, "tfds_id": tfds_id}

    dataset = _records(info, split, shuffle_files, config)
    dataset = dataset.map(decode_example, config.num_parallel_calls_for_decode or AUTOTUNE)
    if batch_size == -1:
        return dataset.padded_batch(info.splits[split].num_examples).get_single_element()
    if batch_size:
        dataset = dataset.padded_batch(batch_size)
    return dataset if config.skip_prefetch else dataset.prefetch(AUTOTUNE)


class _NumpyDataset:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self.element_spec = dataset, dataset.element_spec

    def __len__(self) -> int:
        return len(self._dataset)

    def __iter__(self) -> Iterator[Any]:
        if all(isinstance(leaf, TensorSpec) for leaf in nest.general.flatten(self.element_spec)):
            return self._dataset.as_numpy_iterator()
        return map(as_numpy, self._dataset)


def as_numpy(dataset: Any) -> Any:
    """Turns the tensors of a nest into arrays, and its datasets into iterables of those. Ragged tensors stay."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Dataset):
            return _NumpyDataset(leaf)
        if leaf is None or is_tensor(leaf):
            return leaf.numpy() if isinstance(leaf, Tensor) else leaf
        raise TypeError(f"as_numpy takes tensors and datasets, not a {type(leaf).__name__}")

    return nest.general.map_structure(convert, dataset)
