"""Datasets over Python objects that have a length and items."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace._data import sources
from headrace._data.base import AUTOTUNE
from headrace._framework import dtypes, errors, nest
from headrace._framework.specs import TensorSpec
from headrace._integrations.processes import calls


def _spec_of(value: Any) -> TensorSpec:
    """Only the dtype and the rank are taken to hold for every item."""
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    shape = [None] * array.ndim
    is_python = isinstance(value, (float, list)) and not isinstance(value, np.generic)
    if array.dtype.kind in "SUO":
        if all(isinstance(item, (str, bytes)) for item in np.array(value, object).flat):
            return TensorSpec(shape, dtypes.string)
    elif array.dtype.kind in "biufc" and (array.size or not is_python):
        is_double = is_python and array.dtype == np.float64
        return TensorSpec(shape, dtypes.float32 if is_double else dtypes.as_dtype(array.dtype))
    raise TypeError(
        f"Cannot tell what tensor {value!r:.80} in the first item stands for. An item must be tuples and dicts of "
        "numbers, strings and arrays, and if a list in the first is empty, give output_signature"
    )


class _Reader:
    def __init__(self, source: Any, signature: Any, thread_safe: bool) -> None:
        self._source, self._signature, self._thread_safe = source, signature, thread_safe
        self._leaves = calls.dense_leaves(signature, "output_signature")
        self._locks: dict[int, threading.Lock] = {}  # By process, since a fork may copy one that is held.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._source, self._signature, self._thread_safe)

    def _item(self, index: int) -> list[Any]:
        try:
            return calls.to_arrays(self._signature, self._leaves, self._source[index])
        except Exception as error:
            code, text = errors.describe(error)
            raise errors.from_code(code, f"item {index} of {type(self._source).__name__}: {text.decode()}") from error

    def __call__(self, index: Any) -> list[Any]:
        if self._thread_safe:
            return self._item(int(index))
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            # The source may write the next item into the same memory.
            return [array.copy() for array in self._item(int(index))]


def item_reader(
    source: Any, signature: Any, thread_safe: bool = False, num_processes: int | None = None, seed: Any = None
) -> Callable[..., Any]:
    """A function for `map` that gives the item at an index."""
    reader = _Reader(source, signature, thread_safe or num_processes is not None)
    return calls.traceable(reader, signature, ("from_indexable", source), num_processes, seed)


def from_indexable(
    source: Any,
    output_signature: Any = None,
    *,
    thread_safe: bool = False,
    num_processes: int | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Any:
    """`source[0]`, `source[1]` and so on, for any object with `__len__` and `__getitem__`.

    Without `output_signature`, the first item gives the structure, dtypes and ranks. One item is read at a time,
    unless the source is `thread_safe`. With `num_processes` and `seed`, copies of it work as in `map_in_processes`.

    Example:
        rows = tf.data.Dataset.from_indexable([{"id": 1}, {"id": 2}]).global_shuffle()
        assert len(rows) == 2
    """
    if not (hasattr(source, "__len__") and hasattr(source, "__getitem__")):
        raise TypeError(f"A {type(source).__name__} lacks __len__ or __getitem__. Use Dataset.from_generator for it")
    size = len(source)
    if output_signature is None:
        if size == 0:
            raise ValueError("The source is empty, so give output_signature")
        output_signature = nest.data.map_structure(_spec_of, source[0])
    read = item_reader(source, output_signature, thread_safe, num_processes, seed)
    calls_at_once = AUTOTUNE if thread_safe and num_processes is None else num_processes
    return sources.range_(size).map(read, calls_at_once, synchronous=calls_at_once is None, name=name)
