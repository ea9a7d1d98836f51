"""Splits, and the ways to name a part of one, such as "train[:10%]+test"."""

from __future__ import annotations

import abc
import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, NamedTuple

from headrace._framework import extras

_BOUND = r"(?:(-?[\d_.]+)(%|shard)?)?"
_TERM = re.compile(rf"([\w-]+)(?:\[{_BOUND}(:{_BOUND})?\])?")


class Split(str):
    """A split's name."""

    TRAIN: ClassVar[Split]
    TEST: ClassVar[Split]
    VALIDATION: ClassVar[Split]
    ALL: ClassVar[Split]


Split.TRAIN, Split.TEST, Split.VALIDATION, Split.ALL = map(Split, ("train", "test", "validation", "all"))


@dataclasses.dataclass(frozen=True)
class FileInstruction:
    """Some records of one file."""

    filename: str
    skip: int
    take: int
    examples_in_shard: int


@dataclasses.dataclass(repr=False)
class SplitInfo:
    """A split, or a part of one, whose `num_bytes` is 0. One that is made from `shard_lengths` names no files."""

    name: str
    file_instructions: list[FileInstruction]
    num_bytes: int

    def __init__(
        self,
        name: str,
        shard_lengths: Iterable[int] = (),
        num_bytes: int = 0,
        *,
        files: Iterable[FileInstruction] = (),
    ) -> None:
        self.name, self.num_bytes = name, num_bytes
        self.file_instructions = [*files, *(FileInstruction("", 0, length, length) for length in shard_lengths)]

    @property
    def shard_lengths(self) -> list[int]:
        return [file.take for file in self.file_instructions]

    @property
    def num_examples(self) -> int:
        return sum(self.shard_lengths)

    @property
    def num_shards(self) -> int:
        return len(self.file_instructions)

    @property
    def filepaths(self) -> list[str]:
        return sorted(file.filename for file in self.file_instructions)

    @property
    def filenames(self) -> list[str]:
        return sorted(map(os.path.basename, self.filepaths))

    def __repr__(self) -> str:
        return f"<SplitInfo num_examples={self.num_examples}, num_shards={self.num_shards}>"


class _Range(NamedTuple):
    split: SplitInfo
    begin: int
    end: int

    def files(self) -> Iterator[FileInstruction]:
        first = 0
        for file in self.split.file_instructions:
            begin, end = max(self.begin - first, 0), min(self.end - first, file.take)
            if begin < end:
                yield dataclasses.replace(file, skip=begin, take=end - begin)
            first += file.take


class SplitDict(dict[str, SplitInfo]):
    """The splits by name. It also answers for any slice or sum of them."""

    def __missing__(self, split: str | _Selection) -> SplitInfo:
        return SplitInfo(str(split), files=(file for part in _selection(split)._ranges(self) for file in part.files()))

    @property
    def total_num_examples(self) -> int:
        return sum(split.num_examples for split in self.values())


class AbsoluteInstruction(NamedTuple):
    """The examples of a split from one index up to another."""

    splitname: str
    from_: int | None
    to: int | None


class _Selection(abc.ABC):
    @abc.abstractmethod
    def _ranges(self, splits: Mapping[str, SplitInfo]) -> Iterable[_Range]: ...

    def to_absolute(self, split_infos: Mapping[str, SplitInfo]) -> list[AbsoluteInstruction]:
        """Each of its terms in numbers of examples, given the splits by name."""
        return [AbsoluteInstruction(split.name, begin, end) for split, begin, end in self._ranges(split_infos)]

    def __add__(self, other: str | _Selection) -> _Selection:
        return _Sum((self, _selection(other)))


@dataclasses.dataclass(frozen=True)
class _Sum(_Selection):
    terms: tuple[_Selection, ...]

    def to_absolute(self, split_infos: Mapping[str, SplitInfo]) -> list[AbsoluteInstruction]:
        return [part for term in self.terms for part in term.to_absolute(split_infos)]

    def _ranges(self, splits: Mapping[str, SplitInfo]) -> Iterable[_Range]:
        return [part for term in self.terms for part in term._ranges(splits)]


@dataclasses.dataclass(frozen=True)
class ReadInstruction(_Selection):
    """A slice of a split. `unit` is "abs", "%" or "shard". With "pct1_dropremainder", every percent is as long."""

    split_name: str
    from_: float | None = None
    to: float | None = None
    unit: str = "abs"
    rounding: str = "closest"

    def __post_init__(self) -> None:
        if self.unit not in ("abs", "%", "shard"):
            raise ValueError(f"unit must be 'abs', '%' or 'shard', not {self.unit!r}")
        if self.rounding not in ("closest", "pct1_dropremainder"):
            raise ValueError(f"rounding must be 'closest' or 'pct1_dropremainder', not {self.rounding!r}")

    @staticmethod
    def from_spec(spec: str) -> _Selection:
        return _selection(spec)

    def to_absolute(self, split_infos: Mapping[str, SplitInfo]) -> list[AbsoluteInstruction]:
        """As for any selection, but with None for a bound that is the split's own."""
        return [
            AbsoluteInstruction(split.name, begin or None, None if end == split.num_examples else end)
            for split, begin, end in self._ranges(split_infos)
        ]

    def _index(self, bound: float, split: SplitInfo) -> int:
        size = split.num_examples
        if self.unit == "shard":
            return sum(split.shard_lengths[: int(bound)])
        if abs(bound) > (100 if self.unit == "%" else size):
            raise ValueError(f"{bound}{self.unit.strip('abs')} is beyond the {size} examples of {split.name!r}")
        if self.unit == "%" and self.rounding == "closest":
            bound = round(bound * size / 100)
        elif self.unit == "%":
            if size < 100:
                raise ValueError(f"pct1_dropremainder needs 100 examples, and {split.name!r} has {size}")
            bound *= size // 100
        return int(bound if bound >= 0 else bound + size)

    def _ranges(self, splits: Mapping[str, SplitInfo]) -> Iterable[_Range]:
        if self.split_name == Split.ALL and self.from_ is None and self.to is None:
            return [_Range(split, 0, split.num_examples) for split in splits.values()]
        if self.split_name not in splits:
            raise ValueError(f"There is no split {self.split_name!r}. The splits are {list(splits)}")
        split = splits[self.split_name]
        end = split.num_examples if self.to is None else self._index(self.to, split)
        return [_Range(split, self._index(self.from_ or 0, split), end)]


def _parse_term(text: str) -> ReadInstruction:
    if match := _TERM.fullmatch(text):
        name, first, first_unit, colon, last, last_unit = match.groups()
        unit = first_unit or last_unit or "abs"
        number = float if unit == "%" else int
        begin, end = (None if bound is None else number(bound) for bound in (first, last))
        if not colon and unit == "shard" and begin is not None:
            return ReadInstruction(name, begin, begin + 1 or None, unit)
        if text == name or (colon and (first or last) and last_unit in (None, unit)):
            return ReadInstruction(name, begin, end, unit)
    raise ValueError(f"Cannot read the split {text!r}. Some forms: train, train[:100], train[10%:20%], train[2shard]")


def _selection(split: str | _Selection) -> _Selection:
    if isinstance(split, _Selection):
        return split
    if not isinstance(split, str):
        raise TypeError(f"A split must be a string or a ReadInstruction, not {split!r}")
    terms = tuple(_parse_term(term.strip()) for term in split.split("+"))
    return terms[0] if len(terms) == 1 else _Sum(terms)


@dataclasses.dataclass(frozen=True)
class _EvenPart(_Selection):
    whole: _Selection
    index: int
    count: int
    drop_remainder: bool

    def _ranges(self, splits: Mapping[str, SplitInfo]) -> Iterable[_Range]:
        for split, begin, end in self.whole._ranges(splits):
            size, extra = divmod(max(end - begin, 0), self.count)
            extra = 0 if self.drop_remainder else extra
            yield _Range(split, *(begin + i * size + min(i, extra) for i in (self.index, self.index + 1)))


def even_splits(split: str | _Selection, n: int, *, drop_remainder: bool = False) -> list[_Selection]:
    """`n` parts of a split, whose sizes differ by at most one for each of its terms."""
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    return [_EvenPart(_selection(split), index, n, drop_remainder) for index in range(n)]


def split_for_jax_process(
    split: str | _Selection,
    *,
    process_index: int | None = None,
    process_count: int | None = None,
    drop_remainder: bool = False,
) -> _Selection:
    """This JAX process's one of `even_splits`."""
    if process_index is None:
        process_index = extras.require("jax", "jax", "split_for_jax_process").process_index()
    if process_count is None:
        process_count = extras.require("jax", "jax", "split_for_jax_process").process_count()
    return even_splits(split, process_count, drop_remainder=drop_remainder)[process_index]
