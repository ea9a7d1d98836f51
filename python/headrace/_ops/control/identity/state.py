"""The variables that a callback changes itself: counters, logs, memos, and what it opens when first called.

They are left out of its identity, which would otherwise depend on whether it has run before the pipeline was built.
"""

from __future__ import annotations

import collections
import inspect
import io
import types
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from headrace._ops.control.identity import bytecode, libraries
from headrace._ops.control.identity.bytecode import Action, Scope, Step

CONTAINERS = (list, dict, set, collections.deque, bytearray, np.ndarray, io.StringIO, io.BytesIO)
WRITING_METHODS = frozenset({"add", "append", "appendleft", "clear", "discard", "extend", "insert", "update", "write"})
EXCHANGING_METHODS = frozenset({"setdefault", "pop", "popleft", "popitem"})
# In place of a key: all that a container holds.
CONTENTS: Any = object()
MISSING: Any = object()

# The globals that were empty when an identity first met them. Calls must have put there what they hold later.
_began_empty: dict[Hashable, Any] = {}


class Change(NamedTuple):
    owner: Any
    key: Any
    value: Any  # As it is now.
    label: str
    attribute: tuple[Any, str] | None  # The object and its attribute, if that is what changes.
    global_name: Hashable | None  # If it is reached from a global.


def _is_empty(value: Any) -> bool:
    if value is MISSING or value is None:
        return True
    return isinstance(value, (int, float, str, bytes, tuple, list, dict, set, collections.deque)) and not value


def _slot(owner: Any, key: Any) -> tuple[int, Any]:
    return id(vars(owner) if isinstance(owner, types.ModuleType) else owner), key


class State:
    def __init__(self) -> None:
        self._changes: dict[tuple[int, Any], Change] = {}
        self._reads: dict[tuple[int, Any], Any] = {}  # Holds the owners, so that their ids stay their own.
        self._owners: set[int] = set()
        self._running: set[types.CodeType] = set()

    def __len__(self) -> int:
        return len(self._changes)

    def note_change(self, change: Change, code: types.CodeType) -> None:
        slot = _slot(change.owner, change.key)
        self._changes.setdefault(slot, change)
        self._owners.add(slot[0])
        self._running.add(code)

    def note_read(self, owner: Any, key: Any) -> None:
        self._reads[_slot(owner, key)] = owner

    def changes(self, owner: Any, key: Any = CONTENTS) -> bool:
        return _slot(owner, key) in self._changes

    def changes_within(self, owner: Any) -> bool:
        return id(owner) in self._owners

    def _is_only_reset_elsewhere(self, owner: Any, name: str) -> bool:
        """Whether the methods that the callback does not run, such as __init__, put nothing into this attribute."""
        cls = type(owner)
        default = getattr(cls, name, None)
        if not libraries.is_users_class(cls) or not (_is_empty(default) or inspect.ismemberdescriptor(default)):
            return False
        members = (member for base in cls.__mro__ for member in vars(base).values())
        for code in {member.__code__ for member in members if isinstance(member, types.FunctionType)} - self._running:
            for use in bytecode.uses(code):
                if use.scope is Scope.PARAMETER and use.steps[:1] == (Step(True, name),):
                    fills = use.steps[-1].key in WRITING_METHODS | EXCHANGING_METHODS
                    if fills or use.action is Action.WRITE:
                        return False
        return True

    def doubts(self) -> Iterator[str]:
        """For what may decide results, and may hold more than earlier calls left there."""
        for slot, change in self._changes.items():
            if _is_empty(change.value):
                if change.global_name is not None:
                    _began_empty[change.global_name] = change.owner
            elif slot in self._reads or (slot[0], CONTENTS) in self._reads:
                if _began_empty.get(change.global_name) is change.owner:
                    continue
                # A memo holds earlier results, but an attribute that is set and read may hold a vocabulary.
                is_loaded = change.key is not CONTENTS and slot in self._reads
                if is_loaded or change.attribute is None or not self._is_only_reset_elsewhere(*change.attribute):
                    yield f"it both reads and changes {change.label}, which was not empty when the pipeline was built"
