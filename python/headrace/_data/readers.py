"""Datasets that read files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._data.base import AUTOTUNE, make
from headrace._data.dataset import Dataset, VariantDataset
from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec

_RECORD = TensorSpec([], dtypes.string)


def _read_files(read: Callable[[Any], Dataset], filenames: Any, num_parallel_reads: Any) -> Dataset:
    """Applies `read`, which takes a scalar or a vector of names, to paths or to a dataset of them."""
    if isinstance(filenames, Dataset):
        if not _RECORD.is_compatible_with(filenames.element_spec):
            raise TypeError(f"A dataset of file names must have scalar strings, not {filenames.element_spec}")
        if num_parallel_reads is None:
            return filenames.flat_map(read)
    else:
        if isinstance(filenames, (list, tuple)):
            filenames = [convert_to_tensor(name) if hasattr(name, "__fspath__") else name for name in filenames]
        names = convert_to_tensor(filenames, dtype_hint=dtypes.string)
        if names.dtype != dtypes.string:
            raise TypeError(f"File names must be strings, not {names.dtype.name}")
        if num_parallel_reads is None:
            return read(names if names.shape.rank in (0, 1) else apply("Reshape", names, [-1]))
        filenames = make("TensorSliceDataset", _RECORD, [apply("Reshape", names, [-1])], is_files=True)
    cycle_length = None if num_parallel_reads == AUTOTUNE else num_parallel_reads
    return filenames.interleave(read, cycle_length, num_parallel_calls=num_parallel_reads)  # type: ignore[no-any-return]


class TFRecordDataset(VariantDataset):
    """The records of TFRecord files, as strings.

    `compression_type` is "", "ZLIB" or "GZIP". `buffer_size` is the least number of bytes to read
    at once. With `num_parallel_reads`, the records of that many files are interleaved.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        def read(names: Any) -> Dataset:
            compression = "" if compression_type is None else compression_type
            size = AUTOTUNE if buffer_size is None else buffer_size
            return make("TFRecordDataset", _RECORD, names, compression, size, name=name)

        super().__init__(_read_files(read, filenames, num_parallel_reads)._variant_tensor, _RECORD)
