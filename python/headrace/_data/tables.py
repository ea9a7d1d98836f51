"""Lookup tables whose contents come from a dataset."""

from __future__ import annotations

from typing import Any

from headrace._data.base import require_dataset
from headrace._data.dataset import Dataset
from headrace._data.transformations import assert_cardinality
from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec
from headrace._ops.lookup.initializers import KeyValueTensorInitializer
from headrace._ops.lookup.tables import StaticHashTable, StaticVocabularyTable

_ROWS_PER_READ = 2**20


class DatasetInitializer(KeyValueTensorInitializer):
    """A table's contents, from a finite dataset of (key, value) pairs of scalars. It is read at once."""

    def __init__(self, dataset: Dataset) -> None:
        spec = require_dataset(dataset, "A table's source").element_spec
        scalars = isinstance(spec, tuple) and all(isinstance(leaf, TensorSpec) and leaf.shape == [] for leaf in spec)
        if not scalars or len(spec) != 2:
            raise ValueError(f"A table needs a dataset of (key, value) pairs of scalars, not of {spec}")
        self.dataset = dataset
        empty = tuple(convert_to_tensor([], leaf.dtype) for leaf in spec)
        keys, values = dataset.batch(_ROWS_PER_READ).reduce(
            empty, lambda known, more: tuple(apply("ConcatV2", pair, 0) for pair in zip(known, more))
        )
        super().__init__(keys, values)


def table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = None,
    hasher_spec: Any = None,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> StaticHashTable | StaticVocabularyTable:
    """A table of the first `vocab_size` (key, value) pairs of a dataset.

    An unknown key is hashed to one of `num_oov_buckets` further values or, with none, gives `default_value`.
    """
    if hasher_spec is not None and tuple(hasher_spec) != ("fasthash", None):
        raise ValueError(f"Only the default hasher_spec is supported, not {hasher_spec}")
    if num_oov_buckets < 0:
        raise ValueError(f"num_oov_buckets must not be negative, but is {num_oov_buckets}")
    if vocab_size is not None:
        if vocab_size < 1:
            raise ValueError(f"vocab_size must be positive or None, not {vocab_size}")
        dataset = require_dataset(dataset, "A table's source").take(vocab_size)
        dataset = dataset.apply(assert_cardinality(vocab_size))
    initializer = DatasetInitializer(dataset)
    if num_oov_buckets > 0:
        return StaticVocabularyTable(initializer, num_oov_buckets, key_dtype, name)
    if default_value is None:
        default_value = "" if initializer.value_dtype == dtypes.string else -1
    return StaticHashTable(initializer, default_value, name)


def index_table_from_dataset(
    dataset: Any = None,
    num_oov_buckets: int = 0,
    vocab_size: int | None = None,
    default_value: Any = -1,
    hasher_spec: Any = None,
    key_dtype: Any = dtypes.string,
    name: str | None = None,
) -> StaticHashTable | StaticVocabularyTable:
    """Like `table_from_dataset`, for a dataset of keys. The value of each is its int64 position."""
    pairs = Dataset.zip(require_dataset(dataset, "A table's source"), Dataset.counter())
    return table_from_dataset(pairs, num_oov_buckets, vocab_size, default_value, hasher_spec, key_dtype, name)
