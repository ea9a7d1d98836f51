"""A table that can be changed, outside the functions of datasets."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework import context, dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor


class MutableHashTable:
    """Maps scalar keys to scalar values, and any other key to `default_value`.

    A dataset's function cannot use it. It is never saved or shared, so the arguments after `name` have no meaning here.
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        self.key_dtype, self.value_dtype = dtypes.as_dtype(key_dtype), dtypes.as_dtype(value_dtype)
        self.name = name
        with context.recording(None):
            default = convert_to_tensor(default_value, self.value_dtype)
        if default.shape.rank != 0:
            raise ValueError(f"default_value must be a scalar, but has shape {default.shape}")
        self._default = default.numpy()
        self._contents: dict[Any, Any] = {}

    @property
    def _entries(self) -> dict[Any, Any]:
        if not context.executing_eagerly():
            raise RuntimeError(
                "With a mutable table a dataset's output would depend on the timing of threads. Make a "
                "tf.lookup.StaticHashTable of its export(), or carry the state in dataset.scan."
            )
        return self._contents

    def _keys(self, keys: Any) -> np.ndarray[Any, Any]:
        return np.asarray(convert_to_tensor(keys, self.key_dtype))

    def insert(self, keys: Any, values: Any, name: str | None = None) -> None:
        """Sets the value of each key."""
        entries, keys, values = self._entries, self._keys(keys), np.asarray(convert_to_tensor(values, self.value_dtype))
        if keys.shape != values.shape:
            raise ValueError(f"The keys have shape {keys.shape}, but the values have {values.shape}")
        entries.update(zip(keys.ravel().tolist(), values.ravel().tolist()))

    def remove(self, keys: Any, name: str | None = None) -> None:
        """Removes those of the keys that are there."""
        entries = self._entries
        for key in self._keys(keys).ravel().tolist():
            entries.pop(key, None)

    def lookup(self, keys: Any, name: str | None = None) -> Tensor:
        """The value of each key."""
        entries, keys = self._entries, self._keys(keys)
        found = [entries.get(key, self._default) for key in keys.ravel().tolist()]
        return convert_to_tensor(np.array(found, self.value_dtype.as_numpy_dtype).reshape(keys.shape), self.value_dtype)

    def __getitem__(self, keys: Any) -> Tensor:
        return self.lookup(keys)

    def size(self, name: str | None = None) -> Tensor:
        """The number of keys."""
        return convert_to_tensor(len(self._entries), dtypes.int64)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """The keys and their values, in the order in which the keys were first inserted."""
        keys = convert_to_tensor(np.array(list(self._entries), self.key_dtype.as_numpy_dtype), self.key_dtype)
        return keys, self.lookup(keys)
