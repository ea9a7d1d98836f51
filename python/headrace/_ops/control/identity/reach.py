"""Follows a callback to all the user's code that it can run, and to the values that this code uses.

A use is followed as far as that takes none of the user's code: `args.scale` counts without `args.resume`, and a method
counts by the attributes that it reads. An object that is passed on, or that computes its attributes, counts in full.
"""

from __future__ import annotations

import builtins
import collections
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from headrace._ops.control import conversion
from headrace._ops.control.identity import bytecode, files, libraries
from headrace._ops.control.identity.bytecode import COMPUTED, Action, Scope, Step, Use
from headrace._ops.control.identity.digest import STEPS_PER_VALUE, Budget, Digest, Unidentifiable
from headrace._ops.control.identity.state import (
    CONTAINERS,
    CONTENTS,
    EXCHANGING_METHODS,
    MISSING,
    WRITING_METHODS,
    Change,
    State,
)
from headrace._ops.control.identity.values import Values

# The methods that run when an object is used without naming one.
_IMPLICIT_METHODS = ("__call__", "__getitem__", "__iter__", "__next__", "__len__", "__contains__", "forward")
_SEE_PARAMETERS = frozenset({"super", "locals", "vars"})
_FIND_CODE_BY_NAME = frozenset({"eval", "exec", "globals", "__import__", "import_module"})
_STEPS_PER_DEFINITION = 32
_NOUNS = {Scope.GLOBAL: "the global", Scope.CLOSURE: "the closure variable", Scope.IMPORT: "the imported"}
_OPAQUE: Any = object()


class Entry(NamedTuple):
    label: str
    value: Any
    digest: str
    folder: str | None = None
    file_times: tuple[int, ...] = ()


class _Place(NamedTuple):
    """Where a use has got to."""

    owner: Any
    key: Any
    value: Any
    label: str


def _name(definition: Any) -> str:
    if isinstance(definition, types.ModuleType):
        return definition.__name__
    name = definition.__code__.co_qualname if isinstance(definition, types.FunctionType) else definition.__qualname__
    module = definition.__globals__.get("__name__") if hasattr(definition, "__globals__") else definition.__module__
    name = name.rpartition("<locals>.")[2]
    return name if module in (None, "__main__", "__mp_main__") else f"{module.rpartition('.')[2]}.{name}"


def _is_definition(value: Any) -> bool:
    if type(value) is types.MethodType:
        return libraries.is_users_function(value.__func__)
    return issubclass(type(value), (type, types.ModuleType)) or libraries.is_users_function(value)


def _is_written_by_user(name: str, member: Any) -> bool:
    """Python adds members of its own to a class or module: its docstring, its file, the accessors of its fields."""
    if name.startswith("__") and name.endswith("__"):
        return not name.startswith("__annotate") and (callable(member) or isinstance(member, (classmethod, property)))
    return name != "_abc_impl" and type(member).__name__ not in (
        "member_descriptor",
        "getset_descriptor",
        "_tuplegetter",
    )


def _attribute(owner: Any, name: str) -> Any:
    """MISSING if the user's object has none yet, and _OPAQUE if only running code could tell."""
    cls = type(owner)
    if issubclass(cls, types.ModuleType):
        if not libraries.is_users_module(owner):
            return _OPAQUE
        return vars(owner).get(name, _OPAQUE if "__getattr__" in vars(owner) else MISSING)
    if (cls.__module__, cls.__name__) == ("absl.flags._flagvalues", "FlagValues"):
        return owner[name].value if name in owner else _OPAQUE
    is_class = issubclass(cls, type)
    is_users = libraries.is_users_class(owner if is_class else cls) or libraries.is_users_function(owner)
    is_record = cls is types.SimpleNamespace or (cls.__module__, cls.__name__) == ("argparse", "Namespace")
    if not (is_users or is_record) or isinstance(cls.__getattribute__, types.FunctionType):
        return _OPAQUE
    found = inspect.getattr_static(owner, name, MISSING)
    if found is MISSING:
        return _OPAQUE if hasattr(cls, "__getattr__") else MISSING
    member = found if is_class else inspect.getattr_static(cls, name, None)
    if isinstance(member, functools.cached_property):
        found = member
    if found is not member or not hasattr(type(found), "__get__"):
        return found
    if isinstance(found, staticmethod):
        return found.__func__
    if isinstance(found, classmethod):
        return types.MethodType(found.__func__, owner if is_class else cls)
    if is_class:
        return found if isinstance(found, types.FunctionType) else _OPAQUE
    if isinstance(found, types.MemberDescriptorType):
        return getattr(owner, name, MISSING)
    if isinstance(found, (property, functools.cached_property)):
        found = found.fget if isinstance(found, property) else found.func
    elif isinstance(found, functools._lru_cache_wrapper):
        found = found.__wrapped__
    return types.MethodType(found, owner) if libraries.is_users_function(found) else _OPAQUE


def _item(owner: Any, key: Any) -> Any:
    if key is not COMPUTED and type(owner) is dict:
        return owner.get(key, _OPAQUE)
    if type(key) is int and type(owner) in (list, tuple) and -len(owner) <= key < len(owner):
        return owner[key]
    return _OPAQUE


def _assigned(owner: Any, step: Step) -> Any:
    """What an assignment to a new key, or to an attribute of any object, replaces."""
    if not step.is_attribute:
        return MISSING if type(owner) is dict else _OPAQUE
    has_attributes = hasattr(owner, "__dict__") and not isinstance(owner, types.ModuleType)
    return vars(owner).get(step.key, MISSING) if has_attributes else _OPAQUE


def users_method(owner: Any, name: str) -> types.MethodType | None:
    """The method that Python would call for an operator, if the user wrote it."""
    method = inspect.getattr_static(type(owner), name, None)
    return types.MethodType(method, owner) if libraries.is_users_function(method) else None  # type: ignore[arg-type]


def _parameters(function: types.FunctionType, instance: Any) -> dict[str, _Place]:
    """Those whose values are known before a call."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ()))) | (function.__kwdefaults__ or {})
    places = {name: _Place(function, name, value, f"the default of {name}") for name, value in defaults.items()}
    if instance is not MISSING:
        cls = instance if isinstance(instance, type) else type(instance)
        places[names[0] if names else "*"] = _Place(None, None, instance, f"the object {cls.__name__}")
    return places


class Reach:
    """One walk. If it adds to `state`, it has counted things that must not count, and another is needed."""

    def __init__(self, state: State, known_files: files.Files) -> None:
        self.state = state
        self.entries: list[Entry] = []
        self.doubts: list[str] = []
        self.has_code = False
        self._files, self._budget = known_files, Budget()
        # These hold what they have seen, so that its id stays its own.
        self._numbers: dict[Any, tuple[int, Any]] = {}
        self._described: dict[Any, tuple[str, Any]] = {}
        self._watched: dict[Any, Any] = {}
        self._pending: collections.deque[Callable[[], None]] = collections.deque()

    def add(self, label: str, value: Any) -> None:
        """Describes a value, and all that it leads to."""
        if (reference := self._describe(label, value)) and not self._pending:  # It is a library's.
            self.entries.append(Entry(label, value, reference))
        while self._pending:
            self._pending.popleft()()

    def refer(self, value: Any) -> int:
        function, instance = (value.__func__, value.__self__) if type(value) is types.MethodType else (value, MISSING)
        if (key := (id(function), id(instance))) not in self._numbers:
            self._numbers[key] = len(self._numbers), value
            self._budget.spend(_STEPS_PER_DEFINITION)
            if isinstance(function, types.FunctionType):
                self._pending.append(functools.partial(self._function, conversion.original(function), instance))
            else:
                self._pending.append(functools.partial(self._namespace, value))
        return self._numbers[key][0]

    def watch(self, instance: Any) -> None:
        for base in type(instance).__mro__[:-1]:
            for name in _IMPLICIT_METHODS:
                if libraries.is_users_function(method := vars(base).get(name)):
                    self._watch_method(method, instance)

    def _watch_method(self, function: Any, instance: Any) -> None:
        if (key := (id(function), id(instance))) in self._watched:
            return
        self._watched[key] = instance
        parameters = _parameters(function, instance)
        for use in bytecode.uses(function.__code__):
            if use.scope is Scope.PARAMETER and use.name in parameters:
                self._budget.spend(8)
                place = self._follow(function, use, parameters[use.name])
                if (
                    place
                    and type(place.value) is types.MethodType
                    and libraries.is_users_function(place.value.__func__)
                ):
                    self._watch_method(place.value.__func__, place.value.__self__)

    def _describe(self, label: str, value: Any) -> str:
        """Adds an entry, or for a mere reference to a definition returns its digest."""
        digest = Digest(self._budget, self._files)
        values = Values(digest, self)
        try:
            values.add(value, STEPS_PER_VALUE)
        except Unidentifiable as error:
            values.doubts.append(str(error))
        self.doubts += (f"{label} holds {doubt}" for doubt in values.doubts)
        entry = Entry(label, value, *digest.finish(), tuple(digest.file_times))
        if _is_definition(value):
            return entry.digest
        self.entries.append(entry)
        return ""

    def _namespace(self, owner: Any) -> None:
        """A class or module that is used as a whole."""
        members = {
            name: member
            for name, member in list(vars(owner).items())
            if _is_written_by_user(name, member) and not self.state.changes(owner, name)
        }
        if isinstance(owner, type):
            self._describe(f"the class {_name(owner)}", (owner.__bases__, sorted(members.items())))
        else:
            self._describe(f"the module {_name(owner)}", sorted(members.items()))

    def _function(self, function: types.FunctionType, instance: Any) -> None:
        self.has_code = True
        code, index = function.__code__, len(self.entries)
        label = f"the code of {_name(function)}"
        self.entries.append(Entry(label, code, ""))
        # Which definition each name stands for counts with the code.
        digest = Digest(self._budget, self._files)
        digest.raw(bytecode.digest(code))
        for place in self._places(function, instance):
            if (key := (id(place.owner), place.key, place.key is None and id(place.value))) not in self._described:
                self._described[key] = self._describe(place.label, place.value) or str(len(self._described)), place
            digest.text(self._described[key][0])
        self.entries[index] = Entry(label, code, digest.finish()[0])

    def _places(self, function: types.FunctionType, instance: Any) -> Iterator[_Place]:
        parameters = _parameters(function, instance)
        uses = bytecode.uses(function.__code__)
        if "*" in parameters or any(use.scope is Scope.GLOBAL and use.name in _SEE_PARAMETERS for use in uses):
            yield from parameters.values()
        for use in uses:
            start = parameters.get(use.name) if use.scope is Scope.PARAMETER else self._variable(function, use)
            if start is None or (place := self._follow(function, use, start)) is None:
                continue
            name = use.steps[-1].key if use.steps else use.name
            if name in _FIND_CODE_BY_NAME and getattr(place.value, "__name__", None) in (name, "importlib"):
                self.doubts.append(f"{_name(function)} finds code or variables through {name}()")
            if place.value is MISSING:
                self.doubts.append(f"{place.label} was not yet defined when the pipeline was built")
            elif place.owner is not builtins:
                yield place

    def _variable(self, function: types.FunctionType, use: Use) -> _Place | None:
        label = f"{_NOUNS[use.scope]} {use.name}"
        if use.source is not None:
            try:
                module = libraries.run_import(use.source, function.__globals__)
            except (Exception, SystemExit) as error:
                self.doubts.append(f"importing {use.name} for {_name(function)} raised {type(error).__name__}")
                return None
            return None if module is None else _Place(None, None, module, label)
        if use.scope is Scope.CLOSURE:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(use.name)]
            try:
                return _Place(cell, use.name, cell.cell_contents, label)
            except ValueError:
                return _Place(cell, use.name, MISSING, label)
        variables = function.__globals__
        if use.name not in variables and use.action is Action.READ and hasattr(builtins, use.name):
            return _Place(builtins, use.name, getattr(builtins, use.name), label)
        return _Place(variables, use.name, variables.get(use.name, MISSING), label)

    def _follow(self, function: types.FunctionType, use: Use, place: _Place) -> _Place | None:
        """Notes what a use reads and changes. Returns the value that counts for it, if any does."""
        steps, attribute = list(use.steps), None
        global_name = (id(function.__globals__), use.name, use.steps) if use.scope is Scope.GLOBAL else None

        def change(owner: Any, key: Any, value: Any) -> None:
            self.state.note_change(Change(owner, key, value, place.label, attribute, global_name), function.__code__)

        while True:
            owner = place.value
            if not steps and use.action is not Action.READ:
                change(place.owner, place.key, owner)
                return None
            if self.state.changes(place.owner, place.key) or owner is MISSING or not steps:
                break
            step = steps[0]
            if issubclass(type(owner), CONTAINERS) and (method := _changing_step(owner, steps, use.action)) is not None:
                change(owner, CONTENTS, owner)
                if method in EXCHANGING_METHODS:
                    break
                return None
            value = _attribute(owner, step.key) if step.is_attribute else _item(owner, step.key)
            if value is _OPAQUE and len(steps) == 1 and use.action is not Action.READ:
                value = _assigned(owner, step)
            if value is _OPAQUE or self.state.changes(owner):
                break
            if step.is_attribute:
                attribute = owner, step.key
            label = place.label.replace("the object", "the attribute")
            label += f".{step.key}" if step.is_attribute else f"[{step.key!r}]"
            place = _Place(vars(owner) if isinstance(owner, types.ModuleType) else owner, step.key, value, label)
            steps.pop(0)
            if type(value) is types.MethodType:  # A property's result has attributes that the method has not.
                use, steps = use._replace(action=Action.READ), []
        self.state.note_read(place.owner, place.key)
        self.state.note_read(place.value, CONTENTS)
        return None if self.state.changes(place.owner, place.key) or self.state.changes(place.value) else place


def _changing_step(container: Any, steps: list[Step], action: Action) -> str | None:
    """The method by which these steps change what a container holds, or "" for an assignment."""
    if libraries.is_users_class(type(container)):
        return None
    *before, last = steps
    if last.is_attribute:
        changes = last.key in WRITING_METHODS | EXCHANGING_METHODS and before in ([], [Step(False, COMPUTED)])
        return last.key if changes and (not before or isinstance(container, collections.defaultdict)) else None
    has_own_place = last.key is not COMPUTED and type(container) in (dict, list)
    return "" if action is not Action.READ and not before and not has_own_place else None
