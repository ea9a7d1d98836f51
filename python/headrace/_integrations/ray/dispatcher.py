"""Decides which pass reads which split. It needs no Ray, and runs as an actor."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from typing import NamedTuple


class Position(NamedTuple):
    """A place in a split: `skip` results after the checkpoint `state`, or after the start if there is none."""

    epoch: int
    split: int
    state: bytes | None = None
    skip: int = 0
    before: int = 0  # How many of the split's results precede it.
    end: int | None = None  # How many precede the place to stop at. None is the split's end.

    @property
    def is_at_end(self) -> bool:
        return self.before == self.end

    def advanced(self, count: int) -> Position:
        return self._replace(skip=self.skip + count, before=self.before + count)


class _Epoch:
    def __init__(self, number: int, num_splits: int, num_trainers: int) -> None:
        self.number = number
        # For each split, how far abandoned passes have got.
        self.marks = [Position(number, split) for split in range(num_splits)]
        # The splits that no trainer holds. Those whose mark is at the end come last.
        self.free = collections.deque(range(num_splits))
        # For each trainer its splits, each with the number of its open or complete passes that were given it.
        self.held: list[collections.Counter[int]] = [collections.Counter() for _ in range(num_trainers)]
        self.finished: set[int] = set()  # Trainers.

    def has_news_for(self, trainer: int) -> bool:
        return any(not self.marks[split].is_at_end for split in itertools.chain(self.free, self.held[trainer]))


@dataclasses.dataclass
class _Pass:
    trainer: int
    epoch: _Epoch
    splits: set[int]


class Dispatcher:
    """The trainers' complete passes of one epoch together have each split once.

    A trainer stays in an epoch until it completes a pass, so no look at the data puts it out of step with the others.
    Splits are held by a trainer, and each of its passes gets all that it holds. So nothing is lost to an iterator
    that is left open, or whose process has died.
    """

    def __init__(self, num_splits: int, num_trainers: int) -> None:
        self._num_splits = num_splits
        self._current = [0] * num_trainers
        self._epochs: dict[int, _Epoch] = {}
        self._passes: dict[int, _Pass] = {}
        self._ids = itertools.count()

    def begin(self, trainer: int) -> int:
        """The id of a new pass."""
        number = self._current[trainer]
        if number not in self._epochs:
            self._epochs[number] = _Epoch(number, self._num_splits, len(self._current))
        epoch, pass_id = self._epochs[number], next(self._ids)
        self._passes[pass_id] = _Pass(trainer, epoch, set())
        if len(self._current) == 1:  # It has nobody to keep in step with.
            self._leave(trainer, epoch)
        return pass_id

    def take(self, pass_id: int, is_idle: bool) -> Position | None:
        """The mark of another split, all of which the pass must read.

        If there is none and the pass `is_idle`, having delivered all that it took, it is complete and its id expires.
        """
        taker = self._passes[pass_id]
        epoch, held = taker.epoch, taker.epoch.held[taker.trainer]
        split: int | None
        if epoch.free and taker.trainer not in epoch.finished:
            split = epoch.free.popleft()
        else:
            split = next((split for split in held if split not in taker.splits), None)
        if split is None:
            if is_idle:
                self._complete(self._passes.pop(pass_id))
            return None
        held[split] += 1
        taker.splits.add(split)
        return epoch.marks[split]

    def abandon(self, pass_id: int, marks: list[Position]) -> None:
        """Gives the pass's splits back. `marks` are the places after the last results that it delivered."""
        if (abandoned := self._passes.pop(pass_id, None)) is None:
            return
        epoch, held = abandoned.epoch, abandoned.epoch.held[abandoned.trainer]
        for mark in marks:
            if (mark.before, mark.is_at_end) > (epoch.marks[mark.split].before, epoch.marks[mark.split].is_at_end):
                epoch.marks[mark.split] = mark
        if abandoned.splits and not epoch.has_news_for(abandoned.trainer):
            # Or a trainer that cuts every pass short would never get to another epoch.
            self._complete(abandoned)
            return
        for split in abandoned.splits:
            held[split] -= 1
            if not held[split]:
                del held[split]
                (epoch.free.append if epoch.marks[split].is_at_end else epoch.free.appendleft)(split)

    def _complete(self, complete: _Pass) -> None:
        complete.epoch.finished.add(complete.trainer)
        self._leave(complete.trainer, complete.epoch)

    def _leave(self, trainer: int, epoch: _Epoch) -> None:
        self._current[trainer] = max(self._current[trainer], epoch.number + 1)
        if min(self._current) > epoch.number:
            self._epochs.pop(epoch.number, None)
