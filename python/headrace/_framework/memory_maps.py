"""Tensors that stay in a file that is mapped into memory."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

from headrace import _core
from headrace._framework import context, dtypes
from headrace._framework.convert import from_value

# A copy of less is not worth a word.
_LARGE_BYTES = 256 << 20


def _is_read_only_map(array: Any) -> bool:
    """An array's own flag says too little, since another view of its memory may be writable."""
    while isinstance(array, (np.ndarray, memoryview)):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    if not isinstance(array, mmap.mmap):
        return False
    with memoryview(array) as view:
        return view.readonly


def borrowed(value: Any) -> Any:
    """A tensor over the memory of `value` if it is an array of numbers in a read-only map. Otherwise `value`."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "iufc" or not _is_read_only_map(value):
        return value
    if value.flags.c_contiguous and value.flags.aligned and value.dtype.isnative:
        return from_value(_core.Value.borrow(value, dtypes.as_dtype(value.dtype).as_datatype_enum))
    if value.nbytes >= _LARGE_BYTES:
        context.warn(
            f"{value.nbytes >> 20} MiB of a memory map are copied, since they are not contiguous, aligned and in this "
            "machine's byte order. Slice whole rows, and take their parts in a map"
        )
    return value
