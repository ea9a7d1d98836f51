"""The file names that headrace's own sources are given."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace._data.dataset import Dataset
from headrace._data.readers import file_names, written_names
from headrace._framework import context
from headrace._framework.tensor import get_static_value
from headrace._io import paths


def expand(filenames: Any, suffixes: Sequence[str] = ()) -> Any:
    """A list of the files that names, patterns and folders stand for. Tensors and datasets stay as they are."""
    if (names := written_names(filenames)) is None:
        return filenames
    if not names:
        raise ValueError("There must be at least one file name")
    return paths.data_files(names, suffixes)


def known_names(filenames: Any) -> list[str]:
    """None of a dataset's are known, nor those of a tensor within a traced function."""
    if isinstance(filenames, Dataset) or (known := get_static_value(file_names(filenames))) is None:
        return []
    return [os.fsdecode(name) for name in np.array(known, object).flat]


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
