"""Static shapes."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any, overload


def _size(value: Any) -> int | None:
    if value is None:
        return None
    size = operator.index(value)
    if size < 0:
        raise ValueError(f"Dimension {size} must be >= 0")
    return size


class Dimension(int):
    """A known size with the `value` attribute that older code reads."""

    @property
    def value(self) -> int:
        return int(self)


class _UnknownDimension:
    value = None

    def __repr__(self) -> str:
        return "Dimension(None)"


class TensorShape:
    """The sizes of a tensor's dimensions. Any size, or the rank itself, may be unknown (None)."""

    __slots__ = ("_sizes",)

    def __init__(self, dims: Any) -> None:
        self._sizes: tuple[int | None, ...] | None
        if dims is None:
            self._sizes = None
        elif isinstance(dims, TensorShape):
            self._sizes = dims._sizes
        else:
            try:
                sizes = list(dims)
            except TypeError:
                sizes = [dims]
            self._sizes = tuple(None if isinstance(s, _UnknownDimension) else _size(s) for s in sizes)

    @property
    def rank(self) -> int | None:
        return None if self._sizes is None else len(self._sizes)

    ndims = rank

    @property
    def dims(self) -> list[Any] | None:
        if self._sizes is None:
            return None
        return [_UnknownDimension() if size is None else Dimension(size) for size in self._sizes]

    def _known(self, action: str) -> tuple[int | None, ...]:
        if self._sizes is None:
            raise ValueError(f"Cannot {action} a shape of unknown rank")
        return self._sizes

    def as_list(self) -> list[Any]:
        return list(self._known("list"))

    def __len__(self) -> int:
        return len(self._known("take the length of"))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._known("iterate over"))

    def __bool__(self) -> bool:
        return self._sizes is not None

    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    @overload
    def __getitem__(self, key: int) -> Any: ...
    def __getitem__(self, key: int | slice) -> Any:
        if self._sizes is not None:
            return TensorShape(self._sizes[key]) if isinstance(key, slice) else self._sizes[key]
        if not isinstance(key, slice):
            return None
        start = key.start or 0
        if key.step is not None:
            raise ValueError("Cannot slice a shape of unknown rank with a step")
        return TensorShape(None if key.stop is None or min(start, key.stop) < 0 else [None] * (key.stop - start))

    def is_fully_defined(self) -> bool:
        return self._sizes is not None and None not in self._sizes

    def num_elements(self) -> int | None:
        return math.prod(self) if self.is_fully_defined() else None

    def concatenate(self, other: Any) -> TensorShape:
        sizes = TensorShape(other)._sizes
        return TensorShape(None if self._sizes is None or sizes is None else self._sizes + sizes)

    __add__ = concatenate

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def is_compatible_with(self, other: Any) -> bool:
        other = TensorShape(other)
        if not self or not other:
            return True
        return self.rank == other.rank and all(a is None or b is None or a == b for a, b in zip(self, other))

    def is_subtype_of(self, other: Any) -> bool:
        """Whether every tensor of this shape also has the other."""
        return self.most_specific_compatible_shape(other) == other

    def merge_with(self, other: Any) -> TensorShape:
        """What is known from both shapes."""
        other = TensorShape(other)
        self.assert_is_compatible_with(other)
        if not self or not other:
            return self or other
        return TensorShape(b if a is None else a for a, b in zip(self, other))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        """What both shapes have in common."""
        other = TensorShape(other)
        if not self or self.rank != other.rank:
            return TensorShape(None)
        return TensorShape(a if a == b else None for a, b in zip(self, other))

    def with_rank(self, rank: int | None) -> TensorShape:
        if rank is None:
            return self
        self.assert_has_rank(rank)
        return self or TensorShape([None] * rank)

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self and len(self) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self and len(self) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: Any) -> None:
        self.with_rank(TensorShape(other).rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {TensorShape(other)} are incompatible")

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def __eq__(self, other: object) -> bool:
        try:
            return self._sizes == TensorShape(other)._sizes
        except (TypeError, ValueError):
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self._sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self._sizes,)

    def __repr__(self) -> str:
        return f"TensorShape({None if self._sizes is None else list(self._sizes)})"

    def __str__(self) -> str:
        return "<unknown>" if self._sizes is None else str(self._sizes)
