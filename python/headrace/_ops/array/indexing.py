"""Indexing and slicing."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, index_tensor
from headrace._ops.array.gathering import boolean_mask

newaxis = None
_INT64 = np.iinfo(np.int64)


def scalar_index(index: Any) -> int | Tensor:
    """A Python int or an integer tensor; TypeError for anything else."""
    is_int = isinstance(index, numbers.Integral) and not isinstance(index, bool)
    if is_int or (isinstance(index, np.ndarray) and _is_index(index.dtype, index.ndim)):
        return min(max(int(index), _INT64.min), _INT64.max)
    if isinstance(index, Tensor) and _is_index(index.dtype, index.shape.rank):
        return index
    raise TypeError(
        f"An index must be an integer, a slice, an ellipsis, None or a scalar integer tensor, not {index!r}. "
        "To pick several indices, use tf.gather."
    )


def _is_index(dtype: Any, rank: int | None) -> bool:
    return dtype.name in ("int16", "int32", "int64") and not rank


def _index_vectors(*vectors: list[Any]) -> list[Tensor]:
    """Vectors of int32, or of int64 if an entry needs it."""
    entries = [entry for vector in vectors for entry in vector]
    is_wide = any(e.dtype == dtypes.int64 if isinstance(e, Tensor) else abs(e) >= 2**31 for e in entries)
    dtype = dtypes.int64 if is_wide else dtypes.int32

    def widen(entry: Any) -> Any:
        return apply("Cast", entry, DstT=dtype) if isinstance(entry, Tensor) and entry.dtype != dtype else entry

    return [convert_to_tensor(list(map(widen, vector)), dtype) for vector in vectors]


@index_tensor.define
def getitem(tensor: Tensor, key: Any) -> Tensor:
    """`tensor[key]`: NumPy's basic indexing, or a boolean mask."""
    if isinstance(key, bool) or (isinstance(key, (Tensor, np.ndarray)) and key.dtype.name == "bool"):
        return boolean_mask(tensor, key)
    parts = key if isinstance(key, (list, tuple)) else (key,)
    begin: list[Any] = [0] * len(parts)
    end: list[Any] = [0] * len(parts)
    steps: list[Any] = [1] * len(parts)
    begin_mask = end_mask = ellipsis_mask = new_axis_mask = shrink_mask = 0
    for place, part in enumerate(parts):
        bit = 1 << place
        if part is Ellipsis:
            ellipsis_mask |= bit
        elif part is None:
            new_axis_mask |= bit
        elif isinstance(part, slice):
            begin_mask |= bit if part.start is None else 0
            end_mask |= bit if part.stop is None else 0
            for vector, bound in (begin, part.start), (end, part.stop), (steps, part.step):
                if bound is not None:
                    vector[place] = scalar_index(bound)
        else:
            begin[place] = scalar_index(part)
            shrink_mask |= bit
    begins, ends, strides = _index_vectors(begin, end, steps)
    return strided_slice(tensor, begins, ends, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """What `input_[...]` does, spelled out. Bit i of each mask applies to entry i of the vectors."""
    if var is not None:
        raise ValueError("There are no variables here, so `var` must be None")
    if strides is None:
        known = convert_to_tensor(begin).shape.num_elements()
        strides = apply("OnesLike", begin) if known is None else [1] * known
    return apply(
        "StridedSlice",
        input_,
        begin,
        end,
        strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )


def slice_(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """The block of `size` that starts at `begin`. A size of -1 takes the rest of its dimension."""
    return apply("Slice", input_, begin, size)
