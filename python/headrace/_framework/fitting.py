"""Refuses values that a tensor would hold as other values, and says where they are."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

_Array = np.ndarray[Any, Any]


def _first(array: _Array, wrong: Any) -> str:
    """The first value where `wrong` is true, with its place."""
    index = tuple(map(int, np.argwhere(wrong)[0])) if array.ndim else ()
    value = array[index]
    text = f"{value.item() if isinstance(value, np.generic) else value!r:.80}"
    if not index:
        return text
    return f"{text} in row {index[0]}" + (f", at {list(index)}," if len(index) > 1 else "")


def _outside(array: _Array, dtype: np.dtype[Any]) -> Any:
    """Where numbers lie outside an integer dtype, or None if none does."""
    if dtype.kind not in "iu" or array.dtype.kind not in "iufO" or not array.size or np.can_cast(array.dtype, dtype):
        return None
    limits = np.iinfo(dtype)

    # Python compares its integers and floats exactly. A fraction is dropped, as in TensorFlow.
    def fits(number: Any) -> bool:
        return bool(limits.min - 1 < (number.item() if isinstance(number, np.generic) else number) < limits.max + 1)

    if fits(array.min()) and fits(array.max()):
        return None
    return np.logical_not(np.vectorize(fits, [bool])(array))


def in_range(array: _Array, dtype: Any) -> bool:
    return _outside(array, np.dtype(dtype)) is None


def cast(array: _Array, dtype: Any) -> _Array:
    """`array` in NumPy's `dtype`, unless an integer would wrap around."""
    dtype = np.dtype(dtype)
    if (outside := _outside(array, dtype)) is not None:
        raise ValueError(f"The value {_first(array, outside)} does not fit {dtype}: it is out of range")
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(dtype, order="C", copy=False)


def check_all(array: _Array, kinds: tuple[type, ...], what: str) -> None:
    """Fails unless the items of an object array are all of these kinds."""
    if not all(issubclass(kind, kinds) for kind in set(map(type, array.flat))):
        others = np.vectorize(lambda item: not isinstance(item, kinds), [bool])(array)
        raise ValueError(f"Cannot convert values of mixed types to a tensor: {_first(array, others)} is not {what}")


def check_unmasked(array: _Array) -> None:
    if np.ma.is_masked(array):
        first = _first(np.asarray(array), np.ma.getmaskarray(array))
        raise ValueError(f"The value {first} is masked. Say what stands for it, with the array's filled()")


def check_whole_numbers(array: _Array, dtype: Any) -> None:
    """Fails if a float dtype would round a whole number, such as an id or a time among other columns."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = (array == np.trunc(array)) & (array.astype(dtype) != array)
    if rounded.any():
        raise ValueError(
            f"The value {_first(array, rounded)} does not fit {np.dtype(dtype)}, which would round it. Give each "
            "column of the object array a dtype, or convert it with astype"
        )


@contextlib.contextmanager
def located(where: str) -> Iterator[None]:
    """Starts the message of a conversion's error with `where`."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not where or type(error) not in (TypeError, ValueError):
            raise
        raise type(error)(f"{where}: {error}") from None
