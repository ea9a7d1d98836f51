"""TensorFlow 1's ways to read a dataset and a record file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from headrace._data.readers import TFRecordDataset
from headrace._io.record_writer import TFRecordOptions


def make_one_shot_iterator(dataset: Any) -> Any:
    """`iter(dataset)`: each `get_next()` gives the next element."""
    return iter(dataset)


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    """The records of one file."""
    compression = TFRecordOptions.get_compression_type_string(options)
    records: Iterator[bytes] = TFRecordDataset(path, compression).as_numpy_iterator()
    return records


class ModeKeys:
    """The modes that an input function is called in."""

    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"
