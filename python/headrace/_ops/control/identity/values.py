"""Takes a value apart into a digest: containers by their items, and other objects by their class and state."""

from __future__ import annotations

import collections
import copyreg
import enum
import functools
import itertools
import marshal
import re
import struct
import types
import weakref
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import PurePath
from typing import Any, Protocol

from headrace._ops.control.identity import bytecode, data, files, libraries
from headrace._ops.control.identity.digest import BYTES_PER_STEP, Digest, Unidentifiable, windows
from headrace._ops.control.identity.state import CONTENTS, State

PLAIN = frozenset({type(None), type(...), bool, int, float, complex, str, bytes})
_PLAIN_PER_STEP = 16
# A container of up to this many items is a record, of which every field counts.
_RECORD_SIZE = 64
# A larger dict is a table to look things up in, and is often made in an order that differs between processes.
_ORDERED_DICT_SIZE = 256
_UNORDERED_SIZE = 1 << 19
_LARGEST_SET = 1 << 21
# The version of marshal whose output does not depend on which strings are shared.
_MARSHAL = 2
# Modules whose objects hold only what goes on in a process.
_MACHINERY = re.compile(
    r"(_thread|_multiprocessing|threading|_?queue|logging|_?asyncio|_?contextvars|tqdm|filelock|loguru|absl\.logging|rich|os"
    r"|concurrent\.futures\.(thread|process)|torch\.utils\.tensorboard|tensorboardX|wandb"
    r"|multiprocessing\.(synchronize|pool|queues|context|connection|process))(\.|$)"
)
# What Keras's objects hold of addresses, of their other uses, and of their variables a second time.
_KERAS_BOOKKEEPING = frozenset(
    {"_nodes", "_inbound_nodes", "_outbound_nodes", "_loss_ids", "_trainable_variables_indices", "_torch_params"}
)
_LIBRARY_CACHE = re.compile(r"(\w*_)?cache")


class Code(Protocol):
    """Takes the user's functions, classes and modules, which are described under their own names."""

    state: State

    def refer(self, value: Any) -> int:
        """Returns a number for a function, bound method, class or module."""

    def watch(self, instance: Any) -> None:
        """Looks for what the methods of this object change."""


@functools.lru_cache(maxsize=512)
def _reader(cls: type) -> data.Reader | None:
    for base in cls.__mro__:
        if libraries.is_users_class(base):
            continue
        if (reader := data.READERS.get(f"{str(base.__module__).partition('.')[0]}.{base.__name__}")) is not None:
            return reader
        if _MACHINERY.match(str(base.__module__)):
            return lambda values, value, steps: None
    return None


def _is_keras_object(cls: type) -> bool:
    return any(base.__name__ == "KerasSaveable" and base.__module__.startswith("keras.") for base in cls.__mro__)


def _keras_attributes(value: Any) -> dict[str, Any]:
    """Its pickle has the time of day. On PyTorch, the attributes that are modules are kept apart."""
    attributes = dict(vars(value))
    attributes.update(attributes.pop("_modules", {}))
    return {name: each for name, each in attributes.items() if name not in _KERAS_BOOKKEEPING}


def _attributes(value: Any) -> dict[str, Any]:
    state = object.__getstate__(value)
    own, slots = state if isinstance(state, tuple) else (state, None)
    return {**(own or {}), **(slots or {})}


def _order_in_set(value: Any) -> Any:
    if type(value) in PLAIN or isinstance(value, (enum.Enum, PurePath)):
        return ascii(value)
    if isinstance(value, (tuple, frozenset)):
        keys = list(map(_order_in_set, value))
        return ascii(keys if isinstance(value, tuple) else sorted(keys))
    if hasattr(value, "__qualname__"):
        return f"{getattr(value, '__module__', '')}.{value.__qualname__}"
    plain = {name: _order_in_set(each) for name, each in _attributes(value).items() if type(each) in PLAIN}
    return ascii((type(value).__qualname__, plain or (type(value).__repr__ is not object.__repr__ and repr(value))))


def _are_plain(items: Iterable[Any]) -> bool:
    return PLAIN.issuperset(map(type, items))


class Values:
    def __init__(self, digest: Digest, code: Code) -> None:
        self.digest, self._code = digest, code
        self.doubts: list[str] = []  # Each completes "The global x holds ...".
        self._seen: dict[int, tuple[int, Any]] = {}  # Holds the values, so that their ids stay their own.

    def add(self, value: Any, steps: int) -> None:
        """Takes about `steps` for each large thing within `value`. What has no identity adds to the doubts."""
        cls = type(value)
        if cls in PLAIN:
            self._plain(value, steps)
            return
        if id(value) in self._seen:
            self.digest.text("again", self._seen[id(value)][0])
            return
        steps = self.digest.budget.allow(steps)
        if cls not in (tuple, frozenset):  # Whether equal constants are one object is up to the compiler.
            self._seen[id(value)] = len(self._seen), value
        self.digest.text(cls.__name__)
        try:
            self._object(value, steps)
        except Unidentifiable as error:
            self.doubts.append(str(error))
        except RecursionError:
            self.doubts.append("objects that are nested too deeply")
        except Exception as error:  # Pickling runs a library's code, which may raise anything.
            self.doubts.append(f"a {cls.__name__}, whose state cannot be read ({type(error).__name__})")

    def _plain(self, value: Any, steps: int) -> None:
        if type(value) is str and files.is_path(value):
            self.digest.path(value)
        elif type(value) in (str, bytes) and len(value) > BYTES_PER_STEP:
            self.digest.text(len(value))
            for window in windows(len(value), self.digest.budget.allow(steps) * BYTES_PER_STEP):
                self.digest.raw(marshal.dumps(value[window], _MARSHAL))
        else:
            self.digest.raw(marshal.dumps(value, _MARSHAL))

    def _object(self, value: Any, steps: int) -> None:
        cls: Any = type(value)
        if self._code.state.changes(value) or self._code.state.changes_within(value):
            self._code.state.note_read(value, CONTENTS)
        if self._code.state.changes(value):
            return
        if cls in (list, tuple, dict, set, frozenset):
            self._container(value, steps)
        elif issubclass(cls, (types.FunctionType, types.MethodType, type, types.ModuleType)):
            self._definition(value, steps)
        elif (reader := _reader(cls)) is not None:
            reader(self, value, steps)
            if libraries.is_users_class(cls):
                self._own_attributes(value, steps)
        elif _is_keras_object(cls):
            self._own_attributes(value, steps, _keras_attributes(value))
        elif issubclass(cls, PurePath):
            self.digest.path(str(value))
        elif issubclass(cls, enum.Enum):
            self.add((cls.__qualname__, value.name, value.value), steps)
        elif issubclass(cls, (list, tuple, dict, set, frozenset, collections.deque)):
            self._container(value, steps)
            self.add(
                getattr(value, "default_factory", None) if issubclass(cls, collections.defaultdict) else None, steps
            )
            self._own_attributes(value, steps)
        elif libraries.is_users_class(cls) and libraries.shows_its_state(cls):
            self._own_attributes(value, steps)
        elif (simpler := self._wrapped(value)) is not None:
            self.add(simpler, steps)
        else:
            self._pickled(value, steps)

    def _definition(self, value: Any, steps: int) -> None:
        if isinstance(value, types.MethodType):
            is_users = libraries.is_users_function(value.__func__)
        elif isinstance(value, types.ModuleType):
            is_users = libraries.is_users_module(value)
        else:
            is_users = (
                libraries.is_users_class(value) if isinstance(value, type) else libraries.is_users_function(value)
            )
        if is_users:
            self.digest.text(self._code.refer(value))
        elif isinstance(value, types.MethodType):
            self.add((value.__func__, value.__self__), steps)
        elif isinstance(value, types.ModuleType):
            self.digest.text(value.__name__)
        else:
            # Libraries move things between their private modules.
            self.digest.text(str(value.__module__).split("._")[0], value.__qualname__)
            if isinstance(value, types.FunctionType) and not libraries.is_importable(value):
                cells = [cell.cell_contents for cell in value.__closure__ or () if cell != types.CellType()]
                self.add((value.__code__.co_qualname, cells, value.__defaults__, value.__kwdefaults__), steps)

    def _wrapped(self, value: Any) -> tuple[Any, ...] | None:
        """What stands for an object that only leads to others."""
        if isinstance(value, (types.BuiltinFunctionType, types.MethodWrapperType)):
            return value.__qualname__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.cached_property):
            return (value.func,)
        if isinstance(value, (staticmethod, classmethod)):
            return (value.__func__,)
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, weakref.ref):
            return (value(),)
        if isinstance(value, types.MappingProxyType):
            return (dict(value),)
        if isinstance(value, (type({}.keys()), type({}.values()), type({}.items()))):
            return (value.mapping,)
        if isinstance(value, struct.Struct):
            return (value.format,)
        if isinstance(value, itertools.count):
            return ()
        if isinstance(value, types.CodeType):
            return (bytecode.digest(value),)
        # Such as lru_cache and jit, whose own state is what they have computed so far.
        if not libraries.shows_its_state(type(value)) and "__wrapped__" in getattr(value, "__dict__", ()):
            return (value.__wrapped__,)
        return None

    def _own_attributes(self, value: Any, steps: int, attributes: dict[Any, Any] | None = None) -> None:
        cls = type(value)
        self.add(cls, steps)
        if is_users := libraries.is_users_class(cls):
            self._code.watch(value)
        for name, attribute in sorted((_attributes(value) if attributes is None else attributes).items()):
            is_cache = not is_users and isinstance(attribute, dict) and _LIBRARY_CACHE.fullmatch(name)
            is_derived = isinstance(getattr(cls, name, None), functools.cached_property)
            if not (is_cache or is_derived or self._code.state.changes(value, name)):
                self.digest.text(name)
                self.add(attribute, steps)

    def _pickled(self, value: Any, steps: int) -> None:
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            if not libraries.shows_its_state(type(value)):
                raise
            self._own_attributes(value, steps)
            return
        if isinstance(reduced, str):
            self.digest.text(reduced)
            return
        for index, part in enumerate(reduced):
            if index == 2 and type(part) is dict and {str}.issuperset(map(type, part)):
                self._own_attributes(value, steps, part)
            else:
                self.add(list(itertools.islice(part, steps)) if isinstance(part, Iterator) else part, steps)

    def _container(self, value: Any, steps: int) -> None:
        """Goes past the methods of a subclass, which may compute its items."""
        if isinstance(value, dict):
            self._dict(value, steps)
        elif isinstance(value, (set, frozenset)):
            self._set(value, steps)
        elif isinstance(value, collections.deque):
            self.add_items(len(value), lambda window: list(itertools.islice(value, window.start, window.stop)), steps)
        elif self._code.state.changes_within(value):
            size, changes = len(value), self._code.state.changes

            def unchanged(window: slice) -> list[Any]:
                return [
                    None if changes(value, at) or changes(value, at - size) else value[at] for at in range(size)[window]
                ]

            self.add_items(size, unchanged, steps)
        else:
            base: Any = list if isinstance(value, list) else tuple
            self.add_items(base.__len__(value), functools.partial(base.__getitem__, value), steps)

    def add_items(self, size: int, fetch: Callable[[slice], Any], steps: int) -> None:
        """A sequence, of which `fetch` gives a slice as a list or tuple."""
        self.digest.text(size)
        if size <= _RECORD_SIZE:
            for item in fetch(slice(0, size)):
                self.add(item, steps)
            return
        budget, each = self.digest.budget, max(steps // size, 8)
        probe = [item for window in windows(size, 8, 8) for item in fetch(window)]
        before = budget.spent
        for item in probe:
            self.add(item, each)
        cost = max(1, (budget.spent - before) // len(probe))
        allowed = steps * _PLAIN_PER_STEP if cost == 1 and _are_plain(probe) else steps // cost
        for window in windows(size, allowed if size <= allowed else allowed // 4):
            items = fetch(window)
            if not self._add_at_once(items):
                for item in items:
                    self.add(item, each)

    def _add_at_once(self, items: Any) -> bool:
        """The quick way, for short plain items."""
        kinds = set(map(type, items))
        if kinds & {str, bytes}:
            sized = items if len(kinds) == 1 else [item for item in items if type(item) in (str, bytes)]
            if max(map(len, sized)) > 8 * BYTES_PER_STEP:
                return False
        if not kinds <= PLAIN:
            return False
        if kinds == {str} and files.is_path(items[0]) and files.is_path(items[-1]):
            self.digest.paths += items
        else:
            self.digest.raw(marshal.dumps(list(items), _MARSHAL))
        self.digest.budget.spend(len(items) // _PLAIN_PER_STEP)
        return True

    def _unordered(self, items: Collection[Any]) -> None:
        dumped = map(marshal.dumps, items, itertools.repeat(_MARSHAL))
        self.digest.text(len(items), sum(map(zlib.crc32, dumped)))
        self.digest.budget.spend(len(items) // 4)

    def _is_table(self, items: Collection[Any]) -> bool:
        """Whether all of these are plain, and its first ones are neither long nor paths."""
        first = [item for item in itertools.islice(items, 64) if type(item) in (str, bytes)]
        if sum(map(len, first)) > 64 * BYTES_PER_STEP:
            return False
        return not (first and all(type(item) is str and files.is_path(item) for item in first)) and _are_plain(items)

    def _dict(self, value: dict[Any, Any], steps: int) -> None:
        items: Any = value.items() if isinstance(value, collections.OrderedDict) else dict.items(value)
        size = len(items)
        if self._code.state.changes_within(value):
            items = [item for item in items if not self._code.state.changes(value, item[0])]
            size = len(items)
        elif _ORDERED_DICT_SIZE < size <= min(steps * _PLAIN_PER_STEP, _UNORDERED_SIZE):
            is_table = self._is_table(dict.keys(value)) and self._is_table(dict.values(value))
            if is_table and not isinstance(value, collections.OrderedDict):
                self._unordered(items)
                return
        if size <= _RECORD_SIZE:
            self.add_items(size, list(items).__getitem__, steps)
            return
        # A dict can only be walked from its start, so the sample is drawn in one go.
        sample = list(itertools.islice(items, 0, None, -(-size // max(steps // 4, _RECORD_SIZE))))
        self.digest.text(size)
        self.add(tuple(zip(*sample)), steps)

    def _set(self, value: Any, steps: int) -> None:
        """No sample of a set is the same in every process, so all of it is read."""
        if len(value) > _LARGEST_SET:
            self.digest.text(len(value))
            raise Unidentifiable(f"a set of {len(value)} items, which is too large to read")
        are_tuples = {tuple}.issuperset(map(type, value))
        if len(value) > _RECORD_SIZE and _are_plain(itertools.chain.from_iterable(value) if are_tuples else value):
            self._unordered(value)
        else:
            self.digest.budget.spend(len(value))
            self.add_items(len(value), sorted(value, key=_order_in_set).__getitem__, steps)
