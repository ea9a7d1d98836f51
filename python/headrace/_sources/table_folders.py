"""Folders that say for themselves which of their files make the table."""

from __future__ import annotations

import json

from headrace import _core, errors
from headrace._io import paths

_KEEPS_OLD_ROWS = (
    "is {} table, whose files include rows that were deleted or replaced. Give the list of its current files, which "
    "its own library can tell"
)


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
        splits = sorted(name for name in entries if paths.isdir(paths.join(folder, name)))
        problem = f"has the splits {splits} of a Hugging Face dataset. Give the folder of one"
    elif "_delta_log" in entries:
        problem = _KEEPS_OLD_ROWS.format("a Delta Lake")
    elif ".hoodie" in entries:
        problem = _KEEPS_OLD_ROWS.format("a Hudi")
    elif "metadata" in entries and _is_icebergs(paths.join(folder, "metadata")):
        problem = _KEEPS_OLD_ROWS.format("an Iceberg")
    else:
        return [folder]
    raise errors.InvalidArgumentError(None, None, f"{folder} {problem}")


def _is_icebergs(metadata: str) -> bool:
    return paths.isdir(metadata) and any(name.endswith(".metadata.json") for name in paths.listdir(metadata))


def resolve(names: list[str], suffixes: tuple[str, ...]) -> list[str]:
    """Puts its files in the place of each such folder. Raises if all the files in one would give wrong rows."""
    resolved = []
    for name in names:
        # Spark's folders are often called "table.parquet". But to ask about each of a long list would be slow.
        may_be_folder = "*" not in name and (len(names) == 1 or not name.endswith(suffixes))
        resolved += _resolve(name, suffixes) if may_be_folder and paths.isdir(name) else [name]
    return resolved
