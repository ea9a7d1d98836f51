"""Seeded random arguments. The same seed gives the same ones to both libraries."""

from __future__ import annotations

import dataclasses
import hashlib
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


def _text(value: Any) -> str:
    """The same text under any Python, NumPy and library. Objects of the library, and functions, show as "?"."""
    if isinstance(value, (np.ndarray, np.generic)):
        return f"{value.dtype.name}{value.shape}{value.tolist()!a}"
    if isinstance(value, dict):
        return _text(list(value.items()))
    if type(value) in (list, tuple):
        return f"[{','.join(map(_text, value))}]"
    return ascii(value) if value is None or type(value) in (bool, int, float, str, bytes) else "?"


def _noted(method: Callable[..., T]) -> Callable[..., T]:
    def draw(self: Draw, *args: Any, **kwargs: Any) -> T:
        return self._note(method(self._random, *args, **kwargs))

    return draw


def _value(source: random.Random, dtype: str, low: float, high: float, extremes: bool) -> Any:
    if dtype == "string":
        return source.choice(_WORDS).encode()
    if dtype == "bool":
        return source.random() < 0.5
    if dtype.startswith("complex"):
        return complex(source.uniform(low, high), source.uniform(low, high))
    extreme = extremes and source.random() < 0.2
    if dtype in FLOATS:
        largest = float(np.finfo(dtype).max)
        special = [0.0, -0.0, 0.5, -1.5, np.nan, np.inf, -np.inf, largest, -largest]
        return source.choice(special) if extreme else source.uniform(low, high)
    limits = np.iinfo(dtype)
    if extreme:
        return source.choice([0, limits.min, limits.max])
    return source.randint(max(int(low), limits.min), min(int(high), limits.max))


class Draw:
    """Methods of random.Random and some for tensors, which keep a digest of all that they give."""

    def __init__(self, seed: str):
        self._random = random.Random(seed)
        self._drawn = hashlib.sha256()

    def digest(self, inputs: Sequence[Any]) -> str:
        """Of the draws so far, which hold a trial's other arguments, and of the `inputs` made from them."""
        return hashlib.sha256(self._drawn.digest() + _text(inputs).encode()).hexdigest()[:8]

    def _note(self, value: T) -> T:
        self._drawn.update(f"{_text(value)};".encode())
        return value

    choice = _noted(random.Random.choice)
    choices = _noted(random.Random.choices)
    getrandbits = _noted(random.Random.getrandbits)
    randbytes = _noted(random.Random.randbytes)
    randint = _noted(random.Random.randint)
    randrange = _noted(random.Random.randrange)
    sample = _noted(random.Random.sample)
    uniform = _noted(random.Random.uniform)
    random = _noted(random.Random.random)  # Last, since it hides the module here.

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
        values = [_value(self._random, dtype, low, high, extremes) for _ in range(int(np.prod(shape)))]
        return self._note(np.array(values, object if dtype == "string" else dtype).reshape(shape))
