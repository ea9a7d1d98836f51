"""What a prepared directory says of itself."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from headrace._framework import errors
from headrace._integrations.tfds import feature_files
from headrace._integrations.tfds.splits import FileInstruction, SplitDict, SplitInfo
from headrace._io import paths

INFO_FILE = "dataset_info.json"
_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


class DatasetNotFoundError(ValueError):
    """No directory holds the dataset, ready to be read."""


@contextlib.contextmanager
def reading_json(path: str) -> Iterator[Any]:
    """Gives the file's value, and blames the file for whatever the block finds amiss in it."""
    try:
        yield json.loads(feature_files.read_text(path))
    except (ValueError, TypeError, LookupError, AttributeError, StopIteration, RecursionError) as error:
        raise errors.DataLossError(None, None, f"{path} is damaged. {type(error).__name__}: {error}") from None


def _nested_keys(entry: dict[str, Any]) -> Any:
    if "featureKey" in entry:
        return entry["featureKey"]
    if "input" in entry:
        return entry["input"], entry["output"]
    if "dict" in entry:
        return {name: _nested_keys(item) for name, item in sorted(entry["dict"]["dict"].items())}
    return tuple(map(_nested_keys, entry["tuple"]["items"]))


class DatasetInfo:
    """A dataset's description, `features` and `splits`."""

    def __init__(self, data_dir: str) -> None:
        self.data_dir = data_dir
        for name in (INFO_FILE, "features.json"):
            if not paths.exists(paths.join(data_dir, name)):
                paths.check_reachable(data_dir)
                raise DatasetNotFoundError(
                    f"{data_dir} has no {name}. Name the folder of one version, such as mnist/3.0.1, as "
                    "tensorflow-datasets 4 or later prepared it"
                )
        with reading_json(paths.join(data_dir, "features.json")) as entry:
            self.features: Any = feature_files.from_json(entry, data_dir)
        with reading_json(paths.join(data_dir, INFO_FILE)) as info:
            self.name: str = info["name"]
            self.version: str = info.get("version", "")
            self.config_name: str = info.get("configName", "")
            self.config_description: str = info.get("configDescription", "")
            self.description: str = info.get("description", "")
            self.citation: str = info.get("citation", "")
            self.homepage: str | None = next(iter(info.get("location", {}).get("urls", [])), None)
            self.release_notes: dict[str, str] = info.get("releaseNotes", {})
            self.file_format: str = info.get("fileFormat") or "tfrecord"
            self.disable_shuffling = bool(info.get("disableShuffling"))
            self.download_size = int(info.get("downloadSize", 0))
            self.supervised_keys = _nested_keys(keys) if (keys := info.get("supervisedKeys")) else None
            self.splits = SplitDict({split["name"]: self._split(split) for split in info.get("splits", [])})
        self.full_name = "/".join(filter(None, (self.name, self.config_name, self.version)))

    @property
    def dataset_size(self) -> int:
        """The bytes of all splits."""
        return sum(split.num_bytes for split in self.splits.values())

    def _extend(self, other: DatasetInfo) -> None:
        """Appends the files of another folder of the same dataset to each split."""
        for field in "features", "file_format":
            if (ours := repr(getattr(self, field))) != (theirs := repr(getattr(other, field))):
                raise ValueError(f"{self.data_dir} and {other.data_dir} differ in their {field}: {ours} and {theirs}")
        for name, split in other.splits.items():
            joined = self.splits.setdefault(name, SplitInfo(name))
            joined.file_instructions += split.file_instructions
            joined.num_bytes += split.num_bytes

    def _split(self, split: dict[str, Any]) -> SplitInfo:
        lengths = list(map(int, split.get("shardLengths", [])))
        if min(lengths, default=0) < 0:
            raise ValueError(f"A shard cannot have {min(lengths)} examples")
        total = f"{len(lengths):05}"
        pieces = re.split(r"\{(\w+)\}", split.get("filepathTemplate") or _TEMPLATE)
        fields = {"DATASET": self.name, "SPLIT": split["name"], "FILEFORMAT": self.file_format, "NUM_SHARDS": total}
        files = []
        for index, length in enumerate(lengths):
            number = str(index).zfill(len(total))
            fields |= {"SHARD_INDEX": number, "SHARD_X_OF_Y": f"{number}-of-{total}"}
            name = "".join(fields[piece] if i % 2 else piece for i, piece in enumerate(pieces))
            files.append(FileInstruction(paths.join(self.data_dir, name), 0, length, length))
        return SplitInfo(split["name"], num_bytes=int(split.get("numBytes", 0)), files=files)

    @functools.cached_property
    def metadata(self) -> Any:
        """What the dataset's own code stored in metadata.json, or None."""
        if not paths.exists(path := paths.join(self.data_dir, "metadata.json")):
            return None
        with reading_json(path) as metadata:
            return metadata

    def __repr__(self) -> str:
        shown = "full_name", "data_dir", "features", "supervised_keys", "splits"
        lines = "".join(f"\n{name}={getattr(self, name)!r}," for name in shown)
        return "DatasetInfo(" + lines.replace("\n", "\n    ") + "\n)"
