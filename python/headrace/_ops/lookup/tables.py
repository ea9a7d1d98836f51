"""Immutable lookup tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework import context, dtypes, errors
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply, value_of
from headrace._framework.tensor import Tensor
from headrace._ops.array.gathering import where
from headrace._ops.lookup.initializers import Initializer
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import equal
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.sparse.sparse_tensor import SparseTensor
from headrace._ops.strings.text import as_string, to_hash_bucket_fast


def _build(initializer: Initializer) -> Tensor:
    """Makes the table now if it can, so that a function which holds it does not make it for each element."""
    if not isinstance(initializer, Initializer):
        raise TypeError(f"Expected a KeyValueTensorInitializer or a TextFileInitializer, got {initializer!r}")
    inputs = initializer._inputs()
    try:
        values = [Tensor(value_of(tensor)) for tensor in inputs]
    except TypeError:
        return apply("_HashTable", *initializer._columns(*inputs))
    with context.recording(None):
        return apply("_HashTable", *initializer._columns(*values))


def _map_keys(function: Callable[[Tensor], Tensor], keys: Any, dtype: dtypes.DType) -> Any:
    """Applies an elementwise function to dense, ragged or sparse keys."""
    if isinstance(keys, (RaggedTensor, SparseTensor)):
        return keys.with_values(_map_keys(function, keys.values, dtype))
    keys = convert_to_tensor(keys, dtype_hint=dtype)
    if keys.dtype != dtype:
        raise TypeError(f"The table's keys have dtype {dtype.name}, not {keys.dtype.name}")
    return function(keys)


class StaticHashTable:
    """Maps string or integer keys to values, and any other key to `default_value`.

    A table is a value that is never shared by name, so `experimental_is_anonymous` has no meaning here.
    """

    _has_contents = True

    def __init__(
        self, initializer: Any, default_value: Any, name: str | None = None, experimental_is_anonymous: bool = False
    ) -> None:
        self.resource_handle = _build(initializer)
        if not initializer._has_contents():
            self._has_contents = False
        self.key_dtype: dtypes.DType = initializer.key_dtype
        self.value_dtype: dtypes.DType = initializer.value_dtype
        self.default_value = convert_to_tensor(default_value, self.value_dtype)
        if not self.default_value.shape.is_compatible_with([]):
            raise ValueError(f"default_value must be a scalar, but has shape {self.default_value.shape}")
        self.name = name or "hash_table"

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key, in a dense, ragged or sparse tensor like `keys`."""
        if not self._has_contents:
            raise errors.FailedPreconditionError(
                None, None, "Table not initialized. If it is a Keras layer's, call adapt() or set_vocabulary() first"
            )
        handle, default = self.resource_handle, self.default_value
        return _map_keys(lambda flat: apply("LookupTableFindV2", handle, flat, default), keys, self.key_dtype)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def size(self, name: str | None = None) -> Tensor:
        """The number of distinct keys."""
        return apply("LookupTableSizeV2", self.resource_handle)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """The keys and their values, in the order in which they were given."""
        return apply("LookupTableExportV2", self.resource_handle, Tkeys=self.key_dtype, Tvalues=self.value_dtype)


class StaticVocabularyTable:
    """Maps keys to int64 ids. An unknown key is hashed to one of `num_oov_buckets` ids after the known ones.

    With None for `initializer`, every key is unknown. `experimental_is_anonymous` has no meaning here.
    """

    def __init__(
        self,
        initializer: Any,
        num_oov_buckets: int,
        lookup_key_dtype: Any = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        if num_oov_buckets <= 0:
            raise ValueError(f"num_oov_buckets must be positive, not {num_oov_buckets}")
        self._buckets = num_oov_buckets
        self._known = None
        stored = dtypes.string if initializer is None else initializer.key_dtype
        self.key_dtype = stored if lookup_key_dtype is None else dtypes.as_dtype(lookup_key_dtype)
        self.value_dtype = dtypes.int64
        self.name = name or "string_to_id"
        if not (self.key_dtype.is_integer or self.key_dtype == dtypes.string):
            raise TypeError(f"The keys must be strings or integers, not {self.key_dtype.name}")
        if initializer is not None:
            if stored not in (dtypes.int64, dtypes.string) or stored.is_integer != self.key_dtype.is_integer:
                wanted = "int64" if self.key_dtype.is_integer else "string"
                raise TypeError(f"The initializer's keys must have dtype {wanted}, not {stored.name}")
            if initializer.value_dtype != dtypes.int64:
                raise TypeError(f"The initializer's values must have dtype int64, not {initializer.value_dtype.name}")
            self._known = StaticHashTable(initializer, -1)

    @property
    def resource_handle(self) -> Tensor | None:
        return None if self._known is None else self._known.resource_handle

    def _ids(self, keys: Tensor) -> Tensor:
        if keys.dtype.is_integer:
            keys = cast(keys, dtypes.int64)
        text = as_string(keys) if keys.dtype.is_integer else keys
        buckets: Tensor = to_hash_bucket_fast(text, self._buckets)
        if self._known is None:
            return buckets
        ids = self._known.lookup(keys)
        return where(equal(ids, -1), buckets + self._known.size(), ids)

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key, in a dense, ragged or sparse tensor like `keys`."""
        return _map_keys(self._ids, keys, self.key_dtype)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def size(self, name: str | None = None) -> Tensor:
        """The number of known keys and buckets."""
        known = 0 if self._known is None else self._known.size()
        return convert_to_tensor(known + self._buckets, dtypes.int64)
