"""Datasets that read files."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from headrace._data.base import AUTOTUNE, make
from headrace._data.dataset import Dataset, VariantDataset
from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor
from headrace._io import paths

_RECORD = TensorSpec([], dtypes.string)
_RECORD_SUFFIXES = (".tfrecord", ".tfrecords", ".tfrec", ".tfr", ".record")


def written_names(filenames: Any) -> list[Any] | None:
    """A list of the paths, if they are Python's strings and paths rather than tensors or a dataset."""
    names = list(filenames) if isinstance(filenames, (list, tuple)) else [filenames]
    return names if all(isinstance(name, (str, bytes, os.PathLike)) for name in names) else None


def _is_folder(name: str) -> bool:
    """Making one of tf.data's readers sends no request to a store, so there a folder needs its slash."""
    return os.path.isdir(name.removeprefix("file://")) or ("://" in name and paths.join(name, "") == name)


def expanded(filenames: Any, suffixes: Sequence[str] = ()) -> Any:
    """`filenames`, with data files in the place of its folders."""
    names = list(map(os.fsdecode, written_names(filenames) or ()))
    if not (folders := set(filter(_is_folder, names))):
        return filenames
    return [file for name in names for file in (paths.data_files([name], suffixes) if name in folders else [name])]


def file_names(filenames: Any) -> Tensor:
    """A scalar or a vector of strings, from one path or several."""
    names = convert_to_tensor(filenames, dtype_hint=dtypes.string)
    if names.dtype != dtypes.string:
        raise TypeError(f"File names must be strings, not {names.dtype.name}")
    return names if names.shape.rank in (0, 1) else apply("Reshape", names, [-1])


def stream_arguments(compression_type: Any, buffer_size: Any) -> tuple[Any, Any]:
    """These two inputs of a reader's op, for arguments that may be None."""
    return "" if compression_type is None else compression_type, 0 if buffer_size is None else buffer_size


def read_files(read: Callable[[Any], Dataset], filenames: Any, num_parallel_reads: Any) -> Dataset:
    """Applies `read`, which takes a scalar or a vector of names, to paths or to a dataset of them."""
    if isinstance(filenames, Dataset):
        if not _RECORD.is_compatible_with(filenames.element_spec):
            raise TypeError(f"A dataset of file names must have scalar strings, not {filenames.element_spec}")
        if num_parallel_reads is None:
            return filenames.flat_map(read)
    else:
        names = file_names(filenames)
        if num_parallel_reads is None:
            return read(names)
        filenames = make("TensorSliceDataset", _RECORD, [apply("Reshape", names, [-1])], is_files=True)
    cycle_length = None if num_parallel_reads == AUTOTUNE else num_parallel_reads
    return filenames.interleave(read, cycle_length, num_parallel_calls=num_parallel_reads)


class TFRecordDataset(VariantDataset):
    """The records of TFRecord files, as strings.

    A name may be that of a folder, unless it is in a tensor or a dataset. `compression_type` is
    "", "ZLIB", "GZIP", "XZ", "BZIP2" or "ZSTD". `buffer_size` is the least number of bytes to read at once.
    With `num_parallel_reads`, the records of that many files are interleaved.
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
            return make("TFRecordDataset", _RECORD, names, *stream_arguments(compression_type, buffer_size), name=name)

        files = expanded(filenames, _RECORD_SUFFIXES)
        super().__init__(read_files(read, files, num_parallel_reads)._variant_tensor, _RECORD)


class TextLineDataset(VariantDataset):
    """The lines of text files, without their line breaks. The arguments are those of TFRecordDataset.

    A byte order mark at the start of a file is dropped, and so is its last line if that is blank.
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
            return make("TextLineDataset", _RECORD, names, *stream_arguments(compression_type, buffer_size), name=name)

        super().__init__(read_files(read, expanded(filenames), num_parallel_reads)._variant_tensor, _RECORD)


class FixedLengthRecordDataset(VariantDataset):
    """The records of `record_bytes` each between a header and a footer. See TFRecordDataset for the rest."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        sizes = [0 if size is None else size for size in (header_bytes, record_bytes, footer_bytes)]
        compression, buffer_size = stream_arguments(compression_type, buffer_size)

        def read(names: Any) -> Dataset:
            return make("FixedLengthRecordDatasetV2", _RECORD, names, *sizes, buffer_size, compression, name=name)

        super().__init__(read_files(read, expanded(filenames), num_parallel_reads)._variant_tensor, _RECORD)
