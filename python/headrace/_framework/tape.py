"""The calls to the engine that a trace has made.

They can be made again with other numbers. Calling the user's function again would not do: it may have side effects,
and its variables may have changed since.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from headrace import _core


class Blank(int):
    """A number that a replay may replace. It is known by its identity, which a plain int does not have."""


_REPLACEABLE = Blank, _core.Output, _core.Node, _core.Function


class Tape:
    def __init__(self) -> None:
        self._calls: list[tuple[Callable[..., Any], tuple[Any, ...], Any]] = []

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Returns `function(*arguments)`. Neither they nor the result may be changed afterwards."""
        result = function(*arguments)
        self._calls.append((function, arguments, result))
        return result

    def replay(self, wanted: _core.Function, blanks: Iterable[tuple[Blank, int]]) -> _core.Function:
        """What one of the calls would have made in place of `wanted`, had the blanks been those numbers."""
        replaced: dict[int, Any] = {id(blank): number for blank, number in blanks}

        def translate(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(translate, value))
            if type(value) is dict:
                return {key: translate(item) for key, item in value.items()}
            return replaced.get(id(value), value)

        def match(old: Any, new: Any) -> None:
            if isinstance(old, _REPLACEABLE):
                replaced[id(old)] = new
            elif old is not None:
                for pair in zip(old, new, strict=True):
                    match(*pair)

        for function, arguments, result in self._calls:
            match(result, function(*translate(arguments)))
        made: _core.Function = replaced[id(wanted)]
        return made
