"""File names with braces and wildcards, as in "train-{000..127}.tar" and "data/*.parquet"."""

from __future__ import annotations

import itertools
import math
import os
import re
from collections.abc import Sequence
from typing import Any

from headrace import errors
from headrace._data.dataset import Dataset
from headrace._data.readers import file_names
from headrace._framework import context
from headrace._framework.tensor import get_static_value
from headrace._io import paths

_BRACES = re.compile(r"\{(\d{1,18}\.\.\d{1,18}|[^{},]*(?:,[^{},]*)+)\}")
_MAX_NAMES = 10_000_000


def _choices(braced: str) -> Sequence[Any]:
    if "," in braced:
        return braced.split(",")
    first, last = map(int, braced.split(".."))
    return range(first, last + 1) if first <= last else range(first, last - 1, -1)


def _width(braced: str) -> int:
    ends = [] if "," in braced else braced.split("..")
    return max(map(len, ends)) if any(len(end) > 1 and end[0] == "0" for end in ends) else 0


def _expand_braces(pattern: str) -> list[str]:
    start, *rest = _BRACES.split(pattern)
    braced, texts = rest[::2], rest[1::2]
    if (count := math.prod(len(_choices(each)) for each in braced)) > _MAX_NAMES:
        raise ValueError(f"{pattern} stands for {count} files, and the limit is {_MAX_NAMES}")
    parts = [[str(choice).zfill(_width(each)) + text for choice in _choices(each)] for each, text in zip(braced, texts)]
    return [start + "".join(chosen) for chosen in itertools.product(*parts)]


def _match(pattern: str) -> list[str]:
    if not re.search(r"[*?\[]", pattern) or paths.exists(pattern):
        return [pattern]
    if not (found := paths.glob(pattern)):
        raise errors.NotFoundError(None, None, f"No files match {pattern}")
    return found


def expand(filenames: Any) -> Any:
    """The names that patterns stand for. A name that exists stands for itself, and so do tensors and datasets."""
    patterns = filenames if isinstance(filenames, (list, tuple)) else [filenames]
    if not all(isinstance(each, (str, bytes, os.PathLike)) for each in patterns):
        return filenames
    if not patterns:
        raise ValueError("There must be at least one file name")
    names = []
    for pattern in map(paths.decoded, patterns):
        is_literal = "{" not in pattern or paths.exists(pattern)
        names += [name for each in ([pattern] if is_literal else _expand_braces(pattern)) for name in _match(each)]
    return names


def first_name(filenames: Any, argument: str) -> bytes:
    """The file to look into if the caller has left out `argument`."""
    names = None
    if isinstance(filenames, Dataset):
        if context.executing_eagerly():
            names = [next(iter(filenames.take(1)), None)]
    elif (known := get_static_value(file_names(filenames))) is not None:
        names = [known] if isinstance(known, bytes) else list(known[:1])
    if not names or names[0] is None:
        raise ValueError(f"Give `{argument}`, since there is no file to look into yet")
    return paths.encoded(names[0])
