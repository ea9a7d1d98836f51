"""Folders that say for themselves which of their files make the table."""

from __future__ import annotations

import json

from headrace import _core
from headrace._framework import errors
from headrace._io import paths


def _saved_by_hugging_face(folder: str) -> list[str]:
    """Its `map` and `shuffle` leave more Arrow files in the folder, which are not part of the dataset."""
    file = _core.open_for_reading(paths.encoded(name := paths.join(folder, "state.json")))
    try:
        return [paths.join(folder, each["filename"]) for each in json.loads(file.read(0, file.size))["_data_files"]]
    except (ValueError, LookupError, TypeError) as error:
        raise errors.DataLossError(None, None, f"{name} does not list the dataset's files: {error!r}") from None


def _resolve(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    entries = set(paths.listdir(folder))
    if ".arrow" in suffixes and {"state.json", "dataset_info.json"} <= entries:
        return _saved_by_hugging_face(folder)
    if "dataset_dict.json" in entries:
        splits = sorted(name for name, is_folder in paths.entries(folder) if is_folder)
        message = f"{folder} has the splits {splits} of a Hugging Face dataset. Give the folder of one"
        raise errors.InvalidArgumentError(None, None, message)
    return [folder]


def resolve(names: list[str], suffixes: tuple[str, ...]) -> list[str]:
    """Puts its files in the place of each such folder. Raises if all the files in one would give wrong rows."""
    resolved = []
    for name in names:
        # Spark's folders are often called "table.parquet". But to ask about each of a long list would be slow.
        may_be_folder = "*" not in name and (len(names) == 1 or not name.endswith(suffixes))
        resolved += _resolve(name, suffixes) if may_be_folder and paths.isdir(name) else [name]
    return resolved
