"""Seeded random arguments. The same seed gives the same ones to both libraries."""

from __future__ import annotations

import dataclasses
import random
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED, "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "float32", "float64")
REALS = INTEGERS + FLOATS
NUMBERS = (*REALS, "complex64", "complex128")
ALL = (*NUMBERS, "bool", "string")
COMMON = ("int32", "int64", "float32", "float64")

_WORDS = ("", " ", "a", "B c", " pad ", "x,y,,z", "12", "-3.5", "é", "Straße", "日本語", "a\tb\n", "long " * 9)


@dataclasses.dataclass
class Trial:
    """What a case returns: `function` is called on `inputs`, made tensors, eagerly and traced."""

    function: Callable[..., Any]
    inputs: Sequence[Any] = ()
    note: str = ""  # The other arguments, for the report.
    tolerance: tuple[float, float] | None = None  # (rtol, atol), in place of the dtype's default.


class Draw(random.Random):
    def axis(self, rank: int) -> int:
        """Positive or negative."""
        return self.randrange(-rank, rank) if rank else 0

    def flag(self) -> bool:
        return self.random() < 0.5

    def shape(self, min_rank: int = 0, max_rank: int = 3, max_size: int = 5, empty: bool = True) -> list[int]:
        """Now and then with a size of 0, if `empty`."""
        rank = self.randint(min_rank, max_rank)
        return [0 if empty and self.random() < 0.06 else self.randint(1, max_size) for _ in range(rank)]

    def broadcastable(self, shape: Sequence[int]) -> list[int]:
        return [1 if self.random() < 0.3 else size for size in shape[self.randint(0, len(shape)) :]]

    def array(
        self, shape: Sequence[int], dtype: str, low: float = -20, high: float = 20, extremes: bool = False
    ) -> np.ndarray[Any, Any]:
        """Values in [low, high]; with `extremes`, also the dtype's limits, zeros, infinities and NaN."""
        values = [self._value(dtype, low, high, extremes) for _ in range(int(np.prod(shape)))]
        return np.array(values, object if dtype == "string" else dtype).reshape(shape)

    def _value(self, dtype: str, low: float, high: float, extremes: bool) -> Any:
        if dtype == "string":
            return self.choice(_WORDS).encode()
        if dtype == "bool":
            return self.flag()
        if dtype.startswith("complex"):
            return complex(self.uniform(low, high), self.uniform(low, high))
        extreme = extremes and self.random() < 0.2
        if dtype in FLOATS:
            largest = float(np.finfo(dtype).max)
            special = [0.0, -0.0, 0.5, -1.5, np.nan, np.inf, -np.inf, largest, -largest]
            return self.choice(special) if extreme else self.uniform(low, high)
        limits = np.iinfo(dtype)
        if extreme:
            return self.choice([0, limits.min, limits.max])
        return self.randint(max(int(low), limits.min), min(int(high), limits.max))
