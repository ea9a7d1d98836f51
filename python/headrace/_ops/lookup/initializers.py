"""Where a table's keys and values come from."""

from __future__ import annotations

import abc
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor


class Initializer(abc.ABC):
    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self._key_dtype = dtypes.as_dtype(key_dtype)
        self._value_dtype = dtypes.as_dtype(value_dtype)

    @property
    def key_dtype(self) -> dtypes.DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> dtypes.DType:
        return self._value_dtype

    @abc.abstractmethod
    def _inputs(self) -> list[Tensor]:
        """The tensors that the contents depend on."""

    def _has_contents(self) -> bool:
        return True

    def _columns(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and the values, from `_inputs` or tensors that equal them."""
        keys, values = inputs
        return keys, values


class KeyValueTensorInitializer(Initializer):
    """A table's contents, as a vector of keys and one of values."""

    def __init__(
        self, keys: Any, values: Any, key_dtype: Any = None, value_dtype: Any = None, name: str | None = None
    ) -> None:
        self._keys = convert_to_tensor(keys, key_dtype)
        self._values = convert_to_tensor(values, value_dtype)
        super().__init__(self._keys.dtype, self._values.dtype)

    def _has_contents(self) -> bool:
        """Keras has a subclass that gives only dtypes, for a layer that has no vocabulary yet."""
        return hasattr(self, "_keys")

    def _inputs(self) -> list[Tensor]:
        if not self._has_contents():
            return [convert_to_tensor([], self.key_dtype), convert_to_tensor([], self.value_dtype)]
        return [self._keys, self._values]


class TextFileIndex:
    """The columns of a text file that are no fields."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class TextFileInitializer(Initializer):
    """A table's contents, as two columns of a text file.

    Each index is a field's position or a `TextFileIndex`. `vocab_size` limits the lines that are
    read, and `value_index_offset` is the first line's number.
    """

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        if not isinstance(filename, Tensor) and not filename:
            raise ValueError("filename must not be empty")
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive or None, not {vocab_size}")
        for role, index, dtype in ("key", key_index, self.key_dtype), ("value", value_index, self.value_dtype):
            if index < TextFileIndex.WHOLE_LINE:
                raise ValueError(f"{role}_index must be a field's position or a TextFileIndex, not {index}")
            if index == TextFileIndex.LINE_NUMBER and dtype != dtypes.int64:
                raise ValueError(f"Line numbers are int64, but {role}_dtype is {dtype.name}")
            if index == TextFileIndex.WHOLE_LINE and not (dtype.is_integer or dtype == dtypes.string):
                raise ValueError(f"A whole line is a string or an integer, but {role}_dtype is {dtype.name}")
        self._filename = convert_to_tensor(filename, dtypes.string)
        self._attrs = {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
            "offset": value_index_offset,
        }

    def _inputs(self) -> list[Tensor]:
        return [self._filename]

    def _columns(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return apply("_ReadTableFile", *inputs, key_dtype=self.key_dtype, value_dtype=self.value_dtype, **self._attrs)
