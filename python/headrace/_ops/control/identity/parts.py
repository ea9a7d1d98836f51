"""Turns what a callback reaches into the few short parts that a checkpoint stores and a refusal shows."""

from __future__ import annotations

import collections
import datetime
import hashlib
import os
import re
import sys
import types
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from headrace._ops.control.identity import files
from headrace._ops.control.identity.reach import Entry, Reach, users_method
from headrace._ops.control.identity.state import State
from headrace._ops.control.identity.values import PLAIN

Part = tuple[str, str]

_MAX_PARTS, _MAX_PATH_PARTS, _MAX_DOUBTS = 12, 4, 3
_LABEL_BYTES, _TEXT_BYTES, _FOLDER_BYTES = 56, 43, 99
# Checkpoints get passed around.
_SECRET = re.compile(r"passw|secret|credential|auth|_key\b|(hf|api|access)_token", re.IGNORECASE)


def _hash(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _clipped(text: str, size: int) -> str:
    encoded = text.encode(errors="backslashreplace")
    if len(encoded) > size:
        encoded = encoded[: size // 2 - 12] + b"..." + encoded[-(size // 2 - 4) :] + f" ({_hash(text)[:10]})".encode()
    return encoded.decode(errors="ignore")


def _is_small(value: Any) -> bool:
    if type(value) in (list, tuple):
        return len(value) <= 8 and all(type(item) in PLAIN and _is_small(item) for item in value)
    if type(value) in (str, bytes):
        return len(value) <= _TEXT_BYTES
    return type(value) in PLAIN and not (type(value) is int and value.bit_length() > 128)


def _text(entry: Entry, state: State) -> str:
    value, cls = entry.value, type(entry.value)
    if cls is types.CodeType:
        return entry.digest
    if entry.folder is not None and issubclass(cls, (str, PurePath)):
        name = os.path.relpath(value, entry.folder)
        return ascii(name) if len(ascii(name)) <= _TEXT_BYTES else entry.digest
    is_shown = entry.folder is None and not state.changes_within(value) and not _SECRET.search(entry.label)
    if is_shown and _is_small(value) and len(ascii(value)) <= _TEXT_BYTES:
        return ascii(value)
    kind = cls.__name__
    if cls in (list, tuple, dict, set, frozenset, bytes) and not state.changes_within(value):
        kind += f" of {len(value)}"
    elif cls.__module__.partition(".")[0] in ("numpy", "torch", "pandas") and hasattr(cls, "shape"):
        kind += str(list(value.shape))
    return f"{kind[: _TEXT_BYTES - 17]} {entry.digest}"


def _path_parts(entry: Entry) -> Iterator[Part]:
    """The parts that `restore(allow={"paths"})` lets change. A file's time is one, since a copy has another."""
    label = _clipped(entry.label, _LABEL_BYTES - 12)
    if entry.folder is not None:
        yield f"the path in {label}", _clipped(entry.folder, _FOLDER_BYTES)
    if times := entry.file_times:
        text = f"{datetime.datetime.fromtimestamp(max(times), datetime.UTC):%Y-%m-%d %H:%M:%S} UTC"
        yield f"the path's file time in {label}", text if len(set(times)) == 1 else f"{text} {_hash(times)}"


def _merged(parts: list[Part], limit: int, label: str) -> list[Part]:
    seen: collections.Counter[str] = collections.Counter()
    distinct = []
    for name, text in parts:
        seen[name] += 1
        distinct.append((name if seen[name] == 1 else f"{name} #{seen[name]}", text))
    return distinct if len(distinct) <= limit else [*distinct[: limit - 1], (label, _hash(distinct[limit - 1 :]))]


def _walk(kind: str, subject: Any, settings: list[Any], state: State, known_files: files.Files) -> Reach:
    reach = Reach(state, known_files)
    is_source = kind in ("from_indexable", "")
    method = users_method(subject, "__getitem__" if kind == "from_indexable" else "__call__")
    reach.add("the source" if is_source else "the function", method or subject)
    if kind:
        reach.add("its signature", (kind, settings))
    return reach


def describe(kind: str, subject: Any, settings: list[Any]) -> tuple[list[Part], str]:
    """The parts and the doubt of an Identity."""
    state, known_files = State(), files.Files()
    reach = _walk(kind, subject, settings, state, known_files)
    if len(state):
        reach = _walk(kind, subject, settings, state, known_files)
    # Bytecode differs between versions, and this says so before any digest of it does.
    parts = [("the version of Python", "{}.{}".format(*sys.version_info))] if reach.has_code else []
    parts += [(_clipped(entry.label, _LABEL_BYTES), _text(entry, state)) for entry in reach.entries]
    paths = [part for entry in reach.entries for part in _path_parts(entry)]
    doubts = list(dict.fromkeys([*reach.doubts, *state.doubts()]))
    if len(doubts) > _MAX_DOUBTS:
        doubts[_MAX_DOUBTS:] = [f"and {len(doubts) - _MAX_DOUBTS} more"]
    return (
        _merged(parts, _MAX_PARTS, "the rest of its code and data")
        + _merged(paths, _MAX_PATH_PARTS, "the paths in the rest of its data"),
        "; ".join(doubts).encode(errors="backslashreplace").decode(),
    )
