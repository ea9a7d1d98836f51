"""Numbers the draws of generators that have a state, such as those of Keras's layers.

Two generators with one seed must draw alike, and no generator may repeat itself. Tracing cannot settle that, since it
does not show which functions will be in one pipeline, or will run at all. So the numbers are given when a pipeline is
first used: its generators with one seed enter a round that none of them has been in, and each counts its draws from
the pipeline's sources on. Functions and datasets that were made with other numbers are made again, once, before
anything has run. A checkpoint brings its pipeline's numbers along, and the generators then go on from its round.
"""

from __future__ import annotations

import collections
import copy
import dataclasses
import itertools
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from headrace import _core
from headrace._framework import context, errors, random_seed
from headrace._framework.tape import Blank, Tape

_numbering = threading.RLock()
# The generators that have been in a round, each with the `first_attrs` of its draws there.
_used: weakref.WeakKeyDictionary[Generator, list[Mapping[str, int]]] = weakref.WeakKeyDictionary()
_followed: list[_Followed] = []
# Result i of these is made of their inputs' result i.
_KEEPING_STEP = frozenset(
    ["MapDataset", "ParallelMapDatasetV2", "ScanDataset", "ZipDataset", "RepeatDataset", "TakeDataset"]
    + ["TakeWhileDataset", "PrefetchDataset", "OptionsDataset", "AssertCardinalityDataset"]
)


@dataclasses.dataclass(eq=False)
class Generator:
    seed: Hashable
    next_round: int = 0


@dataclasses.dataclass(eq=False)
class _Followed:
    """An object whose copies may be restored in other processes."""

    owner: weakref.ref[Any]
    seeds: Callable[[], Sequence[tuple[int, int]]]
    seen: Sequence[tuple[int, int]]


@dataclasses.dataclass(frozen=True, eq=False)
class Draw:
    generator: Generator
    user: str  # What kind of thing draws, such as a layer's class.
    index: int  # Among the generator's draws on the way through the function.
    first_attrs: Mapping[str, int]
    blank: Blank

    def seed(self, round_: int, start: int) -> int:
        return random_seed.numbered(self.first_attrs, round_, start + self.index)[1]


def next_attrs(generator: Generator, user: str, attrs: Mapping[str, int]) -> dict[str, int]:
    """The attributes of the op that makes a generator's next draw in this trace, from those for its very first."""
    trace = context.current_trace()
    assert trace is not None
    index = trace.counts.get(generator, 0)
    trace.counts[generator] = index + 1
    name, value = random_seed.numbered(attrs, 0, index)
    blank = Blank(value)
    trace.draws.append(Draw(generator, user, index, attrs, blank))
    return {**attrs, name: blank}


class DrawingFunction:
    """A traced function in which generators draw."""

    def __init__(
        self, native: _core.Function, tape: Tape, draws: Iterable[Draw], counts: Mapping[Generator, int]
    ) -> None:
        self.native, self._tape, self.counts = native, tape, dict(counts)
        self.draws = [draw for draw in draws if draw.generator in counts]
        # Once it is numbered: each generator's round, and how many of its draws in that come before this function's.
        self.places: dict[Generator, tuple[int, int]] = {}

    def numbered(self) -> _core.Function:
        seeds = [(draw.blank, draw.seed(*self.places[draw.generator])) for draw in self.draws]
        return self.native if all(old == new for old, new in seeds) else self._tape.replay(self.native, seeds)


class Step:
    """An op applied outside any trace, with a DrawingFunction of its own or in its inputs.

    `inputs` are values, or steps that make them. `arguments` are the others of `_core.Op.execute`.
    """

    def __init__(
        self,
        op: Any,
        inputs: Sequence[_core.Value | Step],
        functions: Mapping[str, DrawingFunction],
        arguments: tuple[list[int], dict[str, Any], str, int],
    ) -> None:
        self._op, self._inputs, self._own, self._arguments = op, inputs, functions, arguments
        self._steps = [each for each in inputs if isinstance(each, Step)]
        # For each function, sources first: how many repeats and interleaves it runs within, each of which counts
        # positions from 0 again, and whether its results are still in step.
        self._depths: dict[DrawingFunction, tuple[int, bool]] = {}
        for step in self._steps:
            for function, (depth, in_step) in step._depths.items():
                self._depths[function] = depth + op.native.repeats, in_step and op.name in _KEEPING_STEP
        self._depths.update(dict.fromkeys(functions.values(), (int(op.native.interleaves), True)))
        self._written: Any = None
        self._results: Any = None

    def as_written(self) -> Any:
        """The results of an op that only builds a dataset. They serve to build on, and must not be run."""
        if self._written is None:
            inputs = [each.as_written()[0][0] if isinstance(each, Step) else each for each in self._inputs]
            self._written = self._op.native.execute(inputs, *self._arguments)
        return self._written

    def results(self) -> Any:
        """The op's results with all draws numbered. Datasets that are made from one step share what it gives."""
        with _numbering:
            pending = self._pending()
            for step in pending:
                step._check_pairs()
            if pending:
                _catch_up_with_copies()
                _number(list(self._depths))
            for step in pending:
                step._results = step._execute()
        return self._results

    def rewritten(self, value: _core.Value) -> Step:
        """The step for a dataset that the engine has made of this one's results."""
        step = copy.copy(self)
        step._written = step._results = [[value]]
        return step

    def check_common(self, seeds: Sequence[int]) -> None:
        """Refuses draws that ranks must agree on, if their numbers depend on what this process has read before.

        `seeds` are those before the cuts of a share of the results. The engine leaves the rounds out of them, so that
        only a draw's index tells it from the generator's others.
        """
        common = set(itertools.pairwise(seeds))
        for function, generator, start in _starts(self._depths):
            round_, given = function.places[generator]
            for draw in function.draws if given != start else ():
                if draw.generator is generator and (draw.first_attrs["seed"], draw.seed(round_, given)) in common:
                    raise errors.FailedPreconditionError(
                        None,
                        None,
                        f"A {draw.user} draws before the cut of this pipeline, in a dataset that has been read as part "
                        "of another. Its draws might repeat, or differ between ranks. Call map again for this one.",
                    )

    def _pending(self) -> list[Step]:
        """The steps up to this one that have no results yet, each after its inputs."""
        ordered: dict[Step, None] = {}
        stack = [self] if self._results is None else []
        while stack:
            if missing := [step for step in stack[-1]._steps if step._results is None and step not in ordered]:
                stack += missing
            else:
                ordered[stack.pop()] = None
        return list(ordered)

    def _execute(self) -> Any:
        sizes, attrs, *rest = self._arguments
        functions = {name: function.numbered() for name, function in self._own.items()}
        is_same = all(step._results is step._written for step in self._steps)
        if self._written is not None and is_same and all(attrs[name] is each for name, each in functions.items()):
            return self._written
        inputs = [each._results[0][0] if isinstance(each, Step) else each for each in self._inputs]
        return self._op.native.execute(inputs, sizes, attrs | functions, *rest)

    def _check_pairs(self) -> None:
        """Refuses generators that TensorFlow would keep in step here, if they cannot draw alike."""
        is_zip = self._op.native.zips
        if not self._own and not is_zip:
            return
        rounds: dict[Generator, set[int | None]] = collections.defaultdict(set)
        depths: dict[Generator, set[int]] = collections.defaultdict(set)
        for function, (depth, in_step) in self._depths.items():
            for generator in function.counts:
                rounds[generator].add(function.places[generator][0] if function.places else None)
                if is_zip or in_step:
                    depths[generator].add(depth)
        functions: list[Iterable[DrawingFunction]] = [*(step._depths for step in self._steps), self._own.values()]
        sides = [{(draw.generator, draw.user) for each in side for draw in each.draws} for side in functions]
        for left, right in itertools.combinations(sides, 2):
            for (one, user), (other, others_user) in itertools.product(left, right):
                if (one.seed, user) != (other.seed, others_user):
                    continue
                # A function that has run keeps its numbers.
                if rounds[one].isdisjoint(rounds[other]):
                    why = (
                        "a dataset with one of them has been read or divided among ranks without the other. Call map "
                        "again and join the two first"
                    )
                elif depths[one] and depths[other] and depths[one].isdisjoint(depths[other]):
                    why = "only one of them runs within a repeat, flat_map or interleave. Call both in one function"
                else:
                    continue
                raise errors.FailedPreconditionError(
                    None,
                    None,
                    f"Two {user}s with one seed meet at {self._arguments[2]}, but cannot draw alike: {why}, or give "
                    "them different seeds if they are not meant to be a pair.",
                )


def _starts(functions: Iterable[DrawingFunction]) -> Iterator[tuple[DrawingFunction, Generator, int]]:
    """Each function's generators, with how many draws each has made in the earlier functions."""
    drawn: collections.Counter[Generator] = collections.Counter()
    for function in functions:
        for generator, count in function.counts.items():
            yield function, generator, drawn[generator]
            drawn[generator] += count


def _number(functions: Sequence[DrawingFunction]) -> None:
    """Gives places to those of a pipeline's functions that have none."""
    new = [(function, generator, start) for function, generator, start in _starts(functions) if not function.places]
    rounds: dict[Hashable, int] = collections.defaultdict(int)
    for _, generator, _ in new:
        rounds[generator.seed] = max(rounds[generator.seed], generator.next_round)
    for function, generator, start in new:
        function.places[generator] = rounds[generator.seed], start
        generator.next_round = rounds[generator.seed] + 1
        known = _used.setdefault(generator, [])
        for draw in function.draws:
            if draw.generator is generator and draw.first_attrs not in known:
                known.append(draw.first_attrs)


def catch_up(seeds: Sequence[tuple[int, int]]) -> None:
    """Takes the generators of a restored pipeline past the checkpoint's round, so that they do not repeat its past.

    `seeds` are those of `_core.Iterator._restored_seeds`. The generators are known by them, and not by the steps, which
    a dataset does not keep if it is held by a function.
    """
    # Neighbours that belong to two ops fit no generator.
    neighbours = [tuple(zip(*pair)) for pair in itertools.pairwise(seeds)]
    changed = {(written, restored) for written, restored in neighbours if written != restored}
    with _numbering:
        for (written, restored), (generator, firsts) in itertools.product(changed, _used.items()):
            for first in firsts:
                own, saved = random_seed.round_of(first, *written), random_seed.round_of(first, *restored)
                if own is not None and saved is not None and own < generator.next_round:
                    generator.next_round = max(generator.next_round, saved + 1)


def follow(owner: Any, seeds: Callable[[], Sequence[tuple[int, int]]]) -> None:
    """Catches up whenever `seeds()` has changed before a numbering, until `owner` has gone. It may not hold `owner`."""
    with _numbering:
        _catch_up_with_copies()
        if _used:
            _followed.append(_Followed(weakref.ref(owner), seeds, seeds()))


def _catch_up_with_copies() -> None:
    for each in _followed.copy():
        if each.owner() is None:
            _followed.remove(each)
        if (seeds := each.seeds()) != each.seen:
            each.seen = seeds
            catch_up(seeds)
