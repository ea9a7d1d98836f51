"""The Python state that a branch or a loop on a tensor may change: variables, and entries of containers."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Callable, Hashable, Iterable, MutableMapping
from typing import Any, NamedTuple

from headrace._autograph.names import RESULT
from headrace._framework import nest


class Uses(NamedTuple):
    """What the source says of a statement."""

    live: tuple[str, ...]  # The variables that it assigns, and that are read afterwards or in the next turn.
    live_after: tuple[str, ...]  # Those of them that are read afterwards.
    captured: tuple[str, ...]  # Others that it may change, and that only a nested function can read.
    owners: tuple[Callable[[], Any], ...]  # The objects whose attributes or items it assigns.
    flag: str | None  # The variable that is True after a jump.


class Undefined:
    """Stands for no value. One that is left in a variable or a container raises `error` if it is used."""

    def __init__(self, error: Exception | None = None) -> None:
        self._error = error

    def _fail(self, *args: Any) -> Any:
        raise self._error or ValueError("This variable has no value")

    __getattr__ = __bool__ = __getitem__ = __iter__ = __len__ = __call__ = __neg__ = _fail
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _fail
    __lt__ = __le__ = __gt__ = __ge__ = _fail


UNBOUND = Undefined()


def is_undefined(value: Any) -> bool:
    return type(value) is Undefined


@dataclasses.dataclass(frozen=True)
class Variable:
    name: str
    cell: types.CellType = dataclasses.field(compare=False)

    def get(self) -> Any:
        try:
            return self.cell.cell_contents
        except ValueError:
            return UNBOUND

    def set(self, value: Any) -> None:
        if value is UNBOUND:
            del self.cell.cell_contents
        else:
            self.cell.cell_contents = value

    def __str__(self) -> str:
        return "The return value" if self.name == RESULT else f"'{self.name}'"


@dataclasses.dataclass(frozen=True)
class Entry:
    container_id: int
    key: Hashable
    container: Any = dataclasses.field(compare=False)

    def get(self) -> Any:
        return _entries(self.container).get(self.key, UNBOUND)

    def set(self, value: Any) -> None:
        if value is not UNBOUND:
            self.container[self.key] = value
        elif self.key in self.container:
            del self.container[self.key]

    def __str__(self) -> str:
        return f"The item or attribute {self.key!r}"


Place = Variable | Entry


def _entries(container: Any) -> Any:
    return dict(enumerate(container)) if isinstance(container, list) else container


def frozen(value: Any) -> Any:
    """A copy of a nest, which stays as it is when the state is restored."""
    try:
        return value if is_undefined(value) else nest.general.map_structure(lambda leaf: leaf, value)
    except TypeError:  # It is no proper nest, which matters only if it has to be merged.
        return value


class State:
    """Remembers how things stand before a statement, whose parts are `functions`.

    It watches their variables, the dicts that those hold, and the owners that `uses` names.
    """

    def __init__(self, functions: Iterable[Any], uses: Uses) -> None:
        self.variables = {
            name: Variable(name, cell)
            for function in functions
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ())
        }
        self._values = {variable: variable.get() for variable in self.variables.values()}
        self._containers: dict[int, tuple[Any, dict[Any, Any]]] = {}
        for value in self._values.values():
            self._watch_dicts(value)
        for find_owner in uses.owners:
            try:
                owner = find_owner()
            except (NameError, AttributeError, LookupError, TypeError):
                continue  # The statement itself makes it.
            self._watch(owner if isinstance(owner, (list, MutableMapping)) else getattr(owner, "__dict__", None))

    def _watch(self, container: Any) -> None:
        if isinstance(container, (list, MutableMapping)):
            self._containers.setdefault(id(container), (container, dict(_entries(container))))

    def _watch_dicts(self, value: Any) -> None:
        if isinstance(value, dict) and id(value) not in self._containers:
            self._watch(value)
            for item in value.values():
                self._watch_dicts(item)

    def before(self, place: Place) -> Any:
        if isinstance(place, Variable):
            return self._values[place]
        return self._containers[place.container_id][1].get(place.key, UNBOUND)

    def changed(self) -> list[Place]:
        places: list[Place] = [place for place, value in self._values.items() if place.get() is not value]
        for container, old in self._containers.values():
            new = _entries(container)
            # A list that grows is left alone: using a tensor that leaves this way is an error.
            keys = [key for key in old if key in new] if isinstance(container, list) else {**old, **new}
            changed = (key for key in keys if new.get(key, UNBOUND) is not old.get(key, UNBOUND))
            places += (Entry(id(container), key, container) for key in changed)
        return places

    def restore(self) -> None:
        for place in self.changed():
            place.set(self.before(place))
