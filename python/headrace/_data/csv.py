"""Datasets of CSV files."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable, Sequence
from typing import Any

from headrace._data import csv_schema, records
from headrace._data.base import AUTOTUNE, make
from headrace._data.dataset import Dataset, VariantDataset
from headrace._data.readers import expanded, file_names, stream_arguments
from headrace._framework import context
from headrace._framework.specs import TensorSpec
from headrace._io import paths
from headrace._ops.parsing.decoding import csv_defaults

_SUFFIXES = (".csv", ".tsv")


class CsvDataset(VariantDataset):
    """The records of CSV files, each a tuple with a scalar for every entry of `record_defaults`.

    An entry is the value for an empty field, or a dtype if the column is required. `select_cols`
    or `exclude_cols` lists column numbers in rising order. `header` skips each file's first line.
    """

    def __init__(
        self,
        filenames: Any,
        record_defaults: Iterable[Any],
        compression_type: Any = None,
        buffer_size: Any = None,
        header: Any = False,
        field_delim: Any = ",",
        use_quote_delim: Any = True,
        na_value: Any = "",
        select_cols: Any = None,
        exclude_cols: Any = None,
    ) -> None:
        defaults = csv_defaults(record_defaults)
        spec = tuple(TensorSpec([], default.dtype) for default in defaults)
        dataset = make(
            "CSVDatasetV2",
            spec,
            file_names(expanded(filenames, _SUFFIXES)),
            *stream_arguments(compression_type, buffer_size),
            header,
            field_delim,
            use_quote_delim,
            na_value,
            [] if select_cols is None else select_cols,
            defaults,
            [] if exclude_cols is None else exclude_cols,
        )
        super().__init__(dataset._variant_tensor, spec)


def _column_numbers(wanted: Iterable[Any], names: Sequence[str]) -> list[int]:
    numbers = []
    for column in wanted:
        if column not in (names if isinstance(column, str) else range(len(names))):
            raise ValueError(f"select_columns has {column!r}, but the {len(names)} columns are {list(names)}")
        numbers.append(names.index(column) if isinstance(column, str) else int(column))
    if len(set(numbers)) != len(numbers):
        raise ValueError(f"select_columns names a column twice: {wanted}")
    return sorted(numbers)


def _matching_files(file_pattern: Any) -> list[str]:
    patterns = [file_pattern] if isinstance(file_pattern, (str, bytes, os.PathLike)) else list(file_pattern)
    files, unmatched = [], []
    for pattern in map(paths.decoded, patterns):
        if paths.glob(pattern):
            files += paths.data_files([pattern], _SUFFIXES)
        else:
            unmatched.append(pattern)
    if not files:
        raise ValueError(f"No files match {file_pattern!r}")
    if unmatched:
        context.warn(f"No files match {', '.join(unmatched)}")
    return files


def make_csv_dataset(
    file_pattern: Any,
    batch_size: Any,
    column_names: Iterable[str] | None = None,
    column_defaults: Iterable[Any] | None = None,
    label_name: str | None = None,
    select_columns: Iterable[Any] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: Any = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    num_parallel_reads: Any = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches of a dict from column name to values, paired with the label's column if one is named.

    Names that are not given come from the header, and types from the first rows. Without
    `num_epochs` the data repeats for ever. `encoding` is that of the column names.
    """
    files = _matching_files(file_pattern)
    sample = csv_schema.Sample(files, field_delim, use_quote_delim, header, compression_type, encoding)
    names = sample.column_names() if column_names is None else list(column_names)
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise ValueError(f"Each column needs a name of its own, but several are called {repeated[0]!r}")
    selected = None if select_columns is None else _column_numbers(select_columns, names)
    columns = selected or range(len(names))
    if column_defaults is None:
        column_defaults = sample.column_defaults(names, columns, na_value, num_rows_for_inference)
    defaults = csv_defaults(column_defaults)
    if len(defaults) != len(columns):
        raise ValueError(f"There are {len(defaults)} column_defaults for {len(columns)} columns")
    names = [names[column] for column in columns]
    if label_name is not None and label_name not in names:
        raise ValueError(f"label_name is {label_name!r}, but the columns are {names}")

    def read(path: Any) -> Dataset:
        rows = CsvDataset(
            path, defaults, compression_type, None, header, field_delim, use_quote_delim, na_value, selected
        )
        return rows.ignore_errors() if ignore_errors else rows

    def by_name(*values: Any) -> Any:
        return records.split_label(collections.OrderedDict(zip(names, values)), label_name)

    dataset = Dataset.from_tensor_slices(files)
    if shuffle:
        dataset = dataset.shuffle(len(files), shuffle_seed)
    dataset = records.interleave_files(dataset, read, num_parallel_reads, sloppy)
    if shuffle:
        dataset = dataset.shuffle(shuffle_buffer_size, shuffle_seed)
    dataset = dataset.repeat(num_epochs).batch(batch_size, drop_remainder=num_epochs is None).map(by_name)
    return dataset.prefetch(AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size)
