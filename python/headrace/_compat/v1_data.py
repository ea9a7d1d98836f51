"""TensorFlow 1's ways to read a dataset, describe its elements and read a record file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import headrace as tf
from headrace._framework import nest


def make_one_shot_iterator(dataset: Any) -> Any:
    """`iter(dataset)`: each `get_next()` gives the next element."""
    return iter(dataset)


def get_output_types(dataset_or_iterator: Any) -> Any:
    """The nest of an element's dtypes."""
    return nest.general.map_structure(lambda spec: getattr(spec, "dtype", spec), dataset_or_iterator.element_spec)


def get_output_shapes(dataset_or_iterator: Any) -> Any:
    """The nest of an element's static shapes."""
    return nest.general.map_structure(lambda spec: getattr(spec, "shape", spec), dataset_or_iterator.element_spec)


def get_output_classes(dataset_or_iterator: Any) -> Any:
    """The nest of an element's classes, such as Tensor."""
    return nest.general.map_structure(lambda spec: spec.value_type, dataset_or_iterator.element_spec)


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    """The records of one file."""
    compression = tf.io.TFRecordOptions.get_compression_type_string(options)
    records: Iterator[bytes] = tf.data.TFRecordDataset(path, compression).as_numpy_iterator()
    return records


class ModeKeys:
    """The modes that an input function is called in."""

    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"
