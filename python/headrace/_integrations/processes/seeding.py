"""Seeds the random generators that a worker's function can draw from, before each call.

Every worker starts with an equal copy of a generator that the function holds, and would repeat the others' draws.
So each held generator has a key, the same in every worker, and is seeded from that and the element's seed.
"""

from __future__ import annotations

import collections
import gc
import hashlib
import io
import random
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from headrace._framework import extras, moved
from headrace._ops.control import conversion

# NumPy takes 128 bits from the system if it is given no seed, and keeps no other sign of that.
_LEAST_SYSTEM_ENTROPY = 2**96
_LEAVES = frozenset({str, bytes, int, float, bool, type(None), np.ndarray, types.CodeType, types.ModuleType})


def _generator_types() -> tuple[type, ...]:
    of_torch = (torch.Generator,) if (torch := sys.modules.get("torch")) is not None else ()
    return np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random, *of_torch


def _engine(generator: Any) -> Any:
    """What has the state. Several of NumPy's generators may share one."""
    if isinstance(generator, np.random.RandomState):
        return generator._bit_generator
    return generator.bit_generator if isinstance(generator, np.random.Generator) else generator


def _is_global(generator: Any) -> bool:
    of_torch = getattr(sys.modules.get("torch"), "default_generator", None)
    engines = random._inst, _engine(np.random.mtrand._rand), of_torch
    return any(_engine(generator) is engine for engine in engines)


def _plain(value: Any) -> Any:
    """Without NumPy's types, whose text depends on its version and settings."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return np.asarray(value).tolist()


def _state(generator: Any) -> str:
    engine = _engine(generator)
    if isinstance(engine, random.Random):
        return repr(engine.getstate())
    return repr(_plain(engine.state) if isinstance(engine, np.random.BitGenerator) else engine.get_state().tolist())


def _origin(generator: Any) -> str:
    """What stands for the user's seed. It is empty if there is known to be none, so that another run draws alike."""
    engine = _engine(generator)
    if _is_global(engine):  # As after `from random import uniform`.
        return ""
    if isinstance(engine, random.Random):
        return _state(engine)
    if not isinstance(engine, np.random.BitGenerator):
        return repr(engine.initial_seed())
    sequence = engine._seed_seq  # type: ignore[attr-defined]
    if not isinstance(sequence, np.random.SeedSequence):
        return _state(engine)
    if isinstance(sequence.entropy, int) and sequence.entropy >= _LEAST_SYSTEM_ENTROPY:
        return ""
    return repr((_plain(sequence.entropy), _plain(sequence.spawn_key)))


def dump(function: Callable[..., Any]) -> bytes:
    """Pickles a function for `Seeded`, with a list of the generators that went into the pickle and their origins."""
    cloudpickle = extras.require("cloudpickle", "pickle", "Running a function in worker processes")
    kinds, found = _generator_types(), {}

    class Pickler(cloudpickle.Pickler):  # type: ignore[name-defined, misc]
        def reducer_override(self, value: Any) -> Any:
            if issubclass(type(value), kinds) and not isinstance(value, random.SystemRandom):
                found[id(value)] = value, _origin(value)
            return super().reducer_override(value)

    file = io.BytesIO()
    pickler = Pickler(file)
    pickler.dump(function)
    # The pickler remembers them, so these will be the very objects that the function's copy holds.
    pickler.dump(list(found.values()))
    return file.getvalue()


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _named_globals(function: types.FunctionType) -> Iterator[Any]:
    """The values of its module that the function names, and of the modules that it names."""
    names = dict.fromkeys(_names(function.__code__))
    scopes, seen = [function.__globals__], set()
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            if type(value) is not types.ModuleType:
                yield value
            elif value not in seen and not conversion.is_library_module(value.__name__):
                seen.add(value)
                scopes.append(vars(value))


def _parts(value: Any) -> list[Any]:
    """What an object holds. Libraries' own variables are left out: a temporary file's name should stay random."""
    if type(value) is types.FunctionType:
        named = () if conversion.is_library(value) else _named_globals(value)
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value), *named]
    if issubclass(type(value), type):
        return [] if conversion.is_library_module(str(value.__module__)) else [*vars(value).values(), *value.__bases__]
    return [] if issubclass(type(value), (types.ModuleType, types.FrameType)) else gc.get_referents(value)


def _reachable_generators(root: Any) -> Iterator[Any]:
    kinds, seen, pending = _generator_types(), {id(root): root}, [root]
    while pending:
        value = pending.pop()
        if not issubclass(type(value), kinds):
            for part in _parts(value):
                if type(part) not in _LEAVES and id(part) not in seen:
                    seen[id(part)] = part
                    pending.append(part)
        elif not isinstance(value, random.SystemRandom) and not _is_global(value):
            yield value


def _reseed(generator: Any, seed: int) -> None:
    """In place, since the function may hold the generator's bound methods."""
    engine = _engine(generator)
    if isinstance(engine, random.Random):
        engine.seed(seed)
    elif isinstance(engine, np.random.BitGenerator):
        # Unlike setting its state, this also renews what `spawn` derives generators from.
        type(engine).__init__(engine, seed)
        if isinstance(generator, np.random.RandomState):
            np.random.RandomState.__init__(generator, engine)  # It may have kept a normal draw for the next call.
    else:
        engine.manual_seed(seed % 2**64)


class Seeded:
    """The function that `dump` pickled, in a worker."""

    def __init__(self, code: bytes) -> None:
        unpickler = moved.Unpickler(io.BytesIO(code))
        self._function = unpickler.load()
        try:
            pickled = unpickler.load()
        except EOFError:  # A pickle of format 1 has the function alone.
            pickled = []
        origins = {id(_engine(generator)): origin for generator, origin in pickled}
        # An import or a __setstate__ may have made more of them here.
        held: dict[int, Any] = {}
        for generator in [*(generator for generator, _ in pickled), *_reachable_generators(self._function)]:
            if id(_engine(generator)) not in held or isinstance(generator, np.random.RandomState):
                held[id(_engine(generator))] = generator

        self._keys: list[tuple[Any, bytes]] = []
        states: dict[str, dict[str, int]] = collections.defaultdict(dict)
        for engine_id, generator in held.items():
            # One of Python's that was made here may have had no seed, and then its state differs among the workers.
            origin = origins.get(engine_id, "" if isinstance(generator, random.Random) else _origin(generator))
            # Two that were in step, as for an image and its mask, stay so. Any others are independent.
            number = states[origin].setdefault(_state(generator), len(states[origin]))
            self._keys.append((generator, hashlib.sha256(f"{number} {origin}".encode()).digest()))

    def __call__(self, seed: int, arguments: Any) -> Any:
        random.seed(seed)
        np.random.seed(seed)
        if (torch := sys.modules.get("torch")) is not None:
            torch.default_generator.manual_seed(seed)
        for generator, key in self._keys:
            _reseed(generator, int.from_bytes(hashlib.blake2b(b"%d" % seed, digest_size=16, key=key).digest()))
        return self._function(*arguments)
