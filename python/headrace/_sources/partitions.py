"""Columns that are stored in the names of folders, as in Hive's "sales/year=2024/part-0.parquet"."""

from __future__ import annotations

import os
import re
import urllib.parse
from collections.abc import Container, Iterable, Sequence

from headrace._framework import context
from headrace._io import paths

_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(rb"0|-?[1-9]\d{0,18}")
_WILDCARD = re.compile(r"[*?\[{]")


def _parts(name: str) -> list[str]:
    if paths.is_remote(name):
        # What follows the path in a URL is a query, or the archive that it lies in.
        protocols, separator, rest = name.partition("://")
        name = protocols + separator + re.split(r"::\w+://|\?\w[\w-]*=", rest)[0]
    return name.split("/")


def _parse(folders: Iterable[str]) -> dict[str, bytes | None]:
    return {
        urllib.parse.unquote(key): None if value == _NULL else urllib.parse.unquote_to_bytes(os.fsencode(value))
        for key, equals, value in (folder.partition("=") for folder in folders)
        if key and equals
    }


def values(name: str) -> dict[str, bytes | None]:
    """What the folders of this file say. None is a null."""
    return _parse(_parts(name)[:-1]) if "=" in name else {}


def is_integer(value: bytes) -> bool:
    """Whether an int64 says all that this text does. It would lose the zero of "01234"."""
    return _INTEGER.fullmatch(value) is not None and -(2**63) <= int(value) < 2**63


def types(names: Sequence[str]) -> dict[str, type[int] | type[bytes] | None]:
    """The keys that any of these files has. One that is null for all has no type."""
    found: dict[str, type[int] | type[bytes] | None] = {}
    for name in names:
        for key, value in values(name).items():
            if value is None:
                found.setdefault(key, None)
            elif found.get(key) is not bytes:
                found[key] = int if is_integer(value) else bytes
    return found


def keys_of_table(patterns: Sequence[str], names: Sequence[str], defaults: Container[str]) -> list[str]:
    """The keys that all of `names` have, below the folder that `patterns`, from which they came, have in common.

    Those above it, as in "runs/seed=1/table", say where the table is and not what it holds. Those in
    `defaults` are columns in any case, and are left out here.
    """
    keys = [key for key in types(names) if key not in defaults]
    for folder, *others in zip(*map(_parts, patterns)):
        if set(others) - {folder} or (_WILDCARD.search(folder) and folder not in _parts(names[0])):
            break
        keys = [key for key in keys if key not in _parse([folder])]
    for name in names if keys else ():
        own = values(name)
        if lacking := [key for key in keys if key not in own]:
            context.warn(f"{name} is in no folder {lacking[0]}=..., so that is no column. To have it, give a default")
        keys = [key for key in keys if key in own]
    return keys
