"""Turns a Python statement on a tensor into an op, and hands on what it does to the Python state."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from headrace._autograph.names import RESULT, RETURNED
from headrace._autograph.state import Entry, Place, State, Undefined, Uses, frozen, is_undefined
from headrace._framework import context, dtypes, nest, structure
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import NoneTensorSpec, TensorSpec, TypeSpec, type_spec_from_value
from headrace._framework.tensor import Tensor, get_static_value
from headrace._framework.tracing import name_of
from headrace._ops.control.branches import UNREAD, Branches, cond
from headrace._ops.control.loops import Loop, check_turn, with_invariant
from headrace._ops.control.values import as_graph_value, is_graph_value, placeholder

_flatten = nest.general.flatten
_pack = nest.general.pack_sequence_as


_NOTE = (
    "This was raised while an `if` or a loop on a tensor was traced. Tracing runs every branch, whatever the "
    "tensor's value will be, and its errors cannot be caught."
)


def has_left_trace(error: BaseException | None) -> bool:
    """Whether it has cut short a branch or a loop on a tensor, which would be lost if the function went on."""
    return _NOTE in getattr(error, "__notes__", ())


@contextlib.contextmanager
def _tracing(state: State) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not has_left_trace(error):
            error.add_note(_NOTE)
        raise
    finally:
        state.restore()


def _name_of(place: Place) -> str | None:
    return None if isinstance(place, Entry) else place.name


def _is_needed(place: Place, uses: Uses) -> bool:
    return isinstance(place, Entry) or place.name in uses.live or place.name in uses.captured


@dataclasses.dataclass
class _Outcome:
    """What one branch has left behind."""

    values: dict[Place, Any]  # Of the places that it changed, and of the variables that are needed.
    copies: dict[Place, Any]
    jumped: bool
    returned: bool


def _merge(branches: Branches, place: Place, state: State, outcomes: Sequence[_Outcome]) -> Any:
    values = [outcome.copies.get(place, state.before(place)) for outcome in outcomes]
    name = _name_of(place)
    for index, outcome in enumerate(outcomes):
        if is_undefined(values[index]) and (name == RESULT or (name is not None and outcome.jumped)):
            values[index] = UNREAD
    if any(map(is_undefined, values)) or all(value is UNREAD for value in values):
        raise ValueError("It has a value after only one of them")
    try:
        return branches.merge(values, keep_python=True)
    except (TypeError, ValueError):
        if name in (None, RESULT) or sum(outcome.returned for outcome in outcomes) != 1:
            raise
    return branches.merge([UNREAD if outcome.returned else v for outcome, v in zip(outcomes, values)], keep_python=True)


def stage_if(pred: Tensor, then: Callable[[], Any], otherwise: Callable[[], Any], state: State, uses: Uses) -> None:
    """A branch that returns True has jumped, as has one that sets `uses.flag`."""
    branches, outcomes = Branches(), []

    def is_set(flag: str | None) -> bool:
        return flag in state.variables and state.variables[flag].get() is True

    for function in then, otherwise:
        with _tracing(state):
            jumped = branches.trace(function, name_of(function))
            places = [place for place in (*state.variables.values(), *state.changed()) if _is_needed(place, uses)]
            values = {place: place.get() for place in places}
            copies = {place: frozen(value) for place, value in values.items()}
            outcomes.append(_Outcome(values, copies, jumped or is_set(uses.flag), is_set(RETURNED)))

    plain, merged = {}, {}
    for place in outcomes[0].values | outcomes[1].values:
        first, second = (outcome.values.get(place, state.before(place)) for outcome in outcomes)
        if first is second or (is_undefined(first) and is_undefined(second)):
            plain[place] = first
            continue
        try:
            merged[place] = _merge(branches, place, state, outcomes)
        except (TypeError, ValueError) as cause:
            error = type(cause)(
                f"{place} must have the same structure and dtypes after both branches of the `if` on a tensor at "
                f"{context.user_location()}. {cause}"
            )
            if _name_of(place) in uses.live:
                raise error from None
            plain[place] = Undefined(error)
    branches.run_if(pred)
    for place, value in (plain | {place: branches.resolve(value) for place, value in merged.items()}).items():
        place.set(value)


@dataclasses.dataclass
class LoopOptions:
    maximum_iterations: Any = None
    shape_invariants: Sequence[tuple[Any, Any]] = ()


@dataclasses.dataclass
class _Carried:
    """A place that a loop hands from turn to turn. A leaf that is no tensor has no spec, and may not change."""

    initial: Any
    specs: list[TypeSpec]

    @staticmethod
    def starting_at(value: Any, options: LoopOptions) -> _Carried:
        leaves = _flatten(value)
        for index, leaf in enumerate(leaves):
            with contextlib.suppress(TypeError, ValueError):
                leaves[index] = as_graph_value(leaf)
        specs = [type_spec_from_value(leaf if is_graph_value(leaf) else None) for leaf in leaves]
        for variable, invariant in options.shape_invariants:
            if variable is value:
                specs = list(map(with_invariant, specs, nest.general.flatten_up_to(value, invariant)))
        return _Carried(_pack(value, leaves), specs)

    def with_leaves(self, leaves: Sequence[Any]) -> Any:
        return _pack(self.initial, [old if new is None else new for old, new in zip(_flatten(self.initial), leaves)])

    def after_turn(self, place: Place) -> list[Any]:
        """The leaves that the place has now. Widens the specs where that is allowed and needed."""
        value = place.get()
        try:
            nest.general.assert_same_structure(self.initial, value, check_types=False)
        except ValueError as error:
            raise TypeError(f"{place} must keep its structure in a loop on a tensor. {error}") from None
        leaves = _flatten(value)
        for index, (old, spec) in enumerate(zip(_flatten(self.initial), self.specs)):
            if not isinstance(spec, NoneTensorSpec):
                may_widen = _name_of(place) == RESULT
                leaves[index], self.specs[index] = check_turn(str(place), spec, leaves[index], may_widen)
            elif leaves[index] is old:
                leaves[index] = None
            else:
                raise TypeError(f"{place} holds {old!r}, which is no tensor, so a loop on a tensor cannot change it")
        return leaves


class StagedLoop:
    """Traces a loop's body until it is known which places the loop changes, and how.

    The first two variables of the op are whether to go on, and the number of turns made.
    """

    def __init__(self, state: State, uses: Uses, options: LoopOptions) -> None:
        self._state = state
        self._uses = uses
        self._options = options
        self._limit = options.maximum_iterations
        self._carried: dict[Place, _Carried] = {}
        self._dropped: dict[Place, Undefined] = {}
        self._set_by_first_turn: list[Place] = []
        for name in uses.live:
            if (place := state.variables.get(name)) and not is_undefined(value := place.get()) and value is not None:
                self._carried[place] = _Carried.starting_at(value, options)

    def run(
        self,
        more: Any,
        turn: Callable[[Loop, Tensor], Any],
        execute: Callable[[Loop, list[Any], list[Any]], list[Any]],
    ) -> None:
        """`turn` runs the body, given the turn's number, and returns whether to go on.

        `execute` makes the op of the body, the initial values and the results, and returns the last values.
        """
        results = None
        while results is None:
            loop = Loop("body")
            with _tracing(self._state):
                results = self._trace(loop, turn)
            if results is None:
                loop.rewind()
        zero = convert_to_tensor(0, dtypes.int32)
        initial: list[Any] = [self._within_limit(more, zero), zero]
        for carried in self._carried.values():
            initial += [leaf if is_graph_value(leaf) else None for leaf in _flatten(carried.initial)]
        _, turns, *last = execute(loop, initial, results)
        for place in self._set_by_first_turn:
            apply("Assert", turns > 0, [f"{place} has no value, since the loop that sets it made no turn"])
        self._assign(last)

    def _within_limit(self, more: Any, turns: Tensor) -> Tensor:
        if self._limit is None:
            return convert_to_tensor(more)
        return apply("LogicalAnd", more, turns < apply("Cast", self._limit, DstT=dtypes.int32))

    def _assign(self, leaves: list[Any]) -> None:
        for place, carried in self._carried.items():
            count = len(carried.specs)
            place.set(carried.with_leaves(leaves[:count]))
            leaves = leaves[count:]
        for place, undefined in self._dropped.items():
            place.set(undefined)

    def _specs(self) -> list[TypeSpec]:
        return [spec for carried in self._carried.values() for spec in carried.specs]

    def _trace(self, loop: Loop, turn: Callable[[Loop, Tensor], Any]) -> list[Any] | None:
        """The results of the body, or None if it has taught something and must be traced again."""
        specs = self._specs()
        _, number, *leaves = loop.add_variables([TensorSpec([], dtypes.bool), TensorSpec([], dtypes.int32), *specs])
        self._assign(leaves)
        dropped = len(self._dropped)
        with loop.recording():
            more = turn(loop, number)
            results = [self._within_limit(more, number + 1), number + 1]
            for place, carried in list(self._carried.items()):
                try:
                    results += carried.after_turn(place)
                except (TypeError, ValueError) as error:
                    if _name_of(place) in self._uses.live:
                        raise
                    del self._carried[place]
                    self._dropped[place] = Undefined(error)
        known = self._carried.keys() | self._dropped.keys()
        found = [self._discover(place) for place in self._state.changed() if place not in known]
        return None if any(found) or dropped != len(self._dropped) or specs != self._specs() else results

    def _discover(self, place: Place) -> bool:
        """Starts to carry a place that the body has changed, if it must. Returns whether it does."""
        if not _is_needed(place, self._uses):
            return False
        before, after, name = self._state.before(place), place.get(), _name_of(place)
        if not is_undefined(before) and before is not None:
            self._carried[place] = _Carried.starting_at(before, self._options)
            return True
        is_read_after = name is None or name in self._uses.live_after
        if is_undefined(after) or not (is_read_after or before is None):
            return False
        specs = [type_spec_from_value(leaf) if is_graph_value(leaf) else None for leaf in _flatten(after)]
        leaves = [leaf if spec is None else placeholder(spec) for leaf, spec in zip(_flatten(after), specs)]
        carried = self._carried[place] = _Carried.starting_at(_pack(after, leaves), self._options)
        carried.specs = [spec or default for spec, default in zip(specs, carried.specs)]
        if is_read_after and name != RESULT:
            self._set_by_first_turn.append(place)
        return True


def execute_while(loop: Loop, initial: list[Any], results: list[Any]) -> list[Any]:
    return loop.run(initial, lambda variables: variables[0], results)


def execute_over_dataset(dataset: Any, loop: Loop, initial: list[Any], results: list[Any]) -> list[Any]:
    """For a body whose parameters after the variables are an element of `dataset`."""
    encoded = loop.encode_results(results)
    body = loop.close(encoded)

    def step(variables: Any, element: Any) -> Any:
        arguments = [*variables, *structure.encode(dataset.element_spec, element), *body.captures]
        return tuple(apply("StatefulPartitionedCall", arguments, Tout=[t.dtype for t in encoded], f=body.function))

    def step_if_more(variables: Any, element: Any) -> Any:
        after = cond(variables[0], lambda: step(variables, element), lambda: variables)
        return after, (variables[0], after)

    start = tuple(structure.encode(loop.specs, initial))
    if get_static_value(results[0]) and get_static_value(initial[0]):
        last = dataset.reduce(start, step)
    else:
        turns = dataset.scan(start, step_if_more).take_while(lambda ran, _: ran)
        last = turns.reduce(start, lambda _, turn: turn[1])
    return list(structure.decode(loop.specs, last))
