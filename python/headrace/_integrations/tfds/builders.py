"""Finding a prepared dataset by its name, and reading it."""

from __future__ import annotations

import fnmatch
import importlib
import os
import pathlib
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from headrace._framework import nest
from headrace._integrations.tfds.downloads import DownloadConfig, GenerateMode
from headrace._integrations.tfds.info import INFO_FILE, DatasetInfo, DatasetNotFoundError, reading_json
from headrace._integrations.tfds.reading import ReadConfig, read_split
from headrace._io import paths

_NAME = re.compile(r"(\w+)(?:/([^/:]+))?(?::([\d*.]+))?")
VERSION_FORM = re.compile(r"\d+\.\d+\.\d+")
# The classes that the program has defined for its own datasets, by the datasets' names.
DEFINITIONS: dict[str, Callable[..., DatasetBuilder]] = {}


class DatasetBuilder:
    """A prepared dataset. `builder` and `builder_from_directory` make one."""

    name: str

    def __init__(self, builder_dir: Any) -> None:
        self.data_dir = os.path.expanduser(paths.decoded(builder_dir))
        self.info = DatasetInfo(self.data_dir)
        self.name, self.version = self.info.name, self.info.version

    @property
    def data_path(self) -> Any:
        """`data_dir` as a path. For a URL that is one of etils, since pathlib has none."""
        if paths.is_remote(self.data_dir):
            return importlib.import_module("etils.epath").Path(self.data_dir)
        return pathlib.Path(self.data_dir)

    def download_and_prepare(self, *, download_config: DownloadConfig | None = None, **_: Any) -> None:
        """Does nothing, since only a prepared dataset has a builder. It refuses to prepare one again."""
        if download_config is not None and download_config.download_mode is not GenerateMode.REUSE_DATASET_IF_EXISTS:
            raise NotImplementedError(
                f"{download_config.download_mode} asks to prepare {self.name} again, and headrace only reads. "
                "Use tensorflow-datasets for that"
            )

    def as_dataset(
        self,
        split: Any = None,
        *,
        batch_size: int | None = None,
        shuffle_files: bool = False,
        decoders: Any = None,
        read_config: ReadConfig | None = None,
        as_supervised: bool = False,
    ) -> Any:
        """A dataset for each split in the nest `split`; by default a dict of them all.

        Batches are padded. With `batch_size=-1`, a whole split's tensors take the place of its dataset.
        """
        settings = batch_size, shuffle_files, decoders, read_config or ReadConfig(), as_supervised
        splits = {name: name for name in self.info.splits} if split is None else split
        return nest.general.map_structure(lambda each: read_split(self.info, each, *settings), splits)


def builder_from_directory(builder_dir: Any) -> DatasetBuilder:
    """The dataset in a folder that has a dataset_info.json."""
    return DatasetBuilder(builder_dir)


def builder_from_directories(builder_dirs: Iterable[Any]) -> DatasetBuilder:
    """One dataset from several folders with the same features. Each split has their examples in turn."""
    if isinstance(builder_dirs, (str, bytes, os.PathLike)):
        raise TypeError(f"Expected a list of folders, not the single {builder_dirs!r}")
    # As in tensorflow-datasets, a folder counts once.
    builders = list(map(DatasetBuilder, dict.fromkeys(builder_dirs)))
    if not builders:
        raise ValueError("builder_from_directories needs at least one folder")
    for other in builders[1:]:
        builders[0].info._extend(other.info)
    return builders[0]


def _names_in(folder: str) -> list[str]:
    return [name for name in paths.listdir(folder) if not name.startswith(".")] if paths.isdir(folder) else []


def _default_config(folder: str) -> str | None:
    if not paths.exists(path := paths.join(folder, ".config", "metadata.json")):
        return None
    with reading_json(path) as metadata:
        name: str | None = metadata.get("default_config_name")
        return name


def find_prepared(name: str, data_dir: Any, config: str | None, version: Any) -> str:
    """The folder of the newest version that fits."""
    root = os.path.expanduser(paths.decoded(data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"))
    asked = name + (f"/{config}" if config else "") + (f":{version}" if version else "")
    folder = paths.join(root, name)
    if config := config or _default_config(folder):
        folder = paths.join(folder, config)
    found = _names_in(folder)
    versions = [each for each in fnmatch.filter(found, str(version or "*")) if VERSION_FORM.fullmatch(each)]
    for each in sorted(versions, key=lambda text: list(map(int, text.split("."))), reverse=True):
        if paths.exists(paths.join(folder, each, INFO_FILE)):
            return paths.join(folder, each)
    paths.check_reachable(folder)
    raise DatasetNotFoundError(
        f"{asked} is not prepared in {folder}{f', which has {found}' if found else ''}. headrace downloads nothing. "
        "Prepare it once, in any environment, with: pip install tensorflow tensorflow-datasets && "
        f"tfds build {shlex.quote(asked)} --data_dir {shlex.quote(root)}"
    )


def builder(
    name: str, *, data_dir: Any = None, config: str | None = None, version: Any = None, try_gcs: bool = False
) -> DatasetBuilder:
    """The newest prepared version that fits "name", "name/config" or "name/config:1.*.*".

    `data_dir` is by default $TFDS_DATA_DIR, or ~/tensorflow_datasets. `try_gcs` has no effect. If the program
    defines the dataset's class, that says which config and version are the default.
    """
    if not (match := _NAME.fullmatch(name)):
        raise ValueError(f"Expected a name such as 'mnist', 'glue/cola' or 'glue/cola:2.*.*', not {name!r}")
    if (match[2] and config) or (match[3] and version):
        raise ValueError(f"The config or the version is given both in {name!r} and as an argument")
    name, config, version = match[1], match[2] or config, match[3] or version
    if name in DEFINITIONS:
        return DEFINITIONS[name](data_dir=data_dir, config=config, version=version)
    return DatasetBuilder(find_prepared(name, data_dir, config, version))


def load(
    name: str,
    *,
    split: Any = None,
    data_dir: Any = None,
    batch_size: int | None = None,
    shuffle_files: bool = False,
    download: bool = True,
    as_supervised: bool = False,
    decoders: Any = None,
    read_config: ReadConfig | None = None,
    with_info: bool = False,
    builder_kwargs: Mapping[str, Any] | None = None,
    download_and_prepare_kwargs: Mapping[str, Any] | None = None,
    as_dataset_kwargs: Mapping[str, Any] | None = None,
    try_gcs: bool = False,
) -> Any:
    """`builder(name).as_dataset(split)`, and with `with_info` its info too. Nothing is ever downloaded."""
    found = builder(name, **{"data_dir": data_dir, **(builder_kwargs or {})})
    if download:
        found.download_and_prepare(**(download_and_prepare_kwargs or {}))
    arguments = {
        "split": split,
        "batch_size": batch_size,
        "shuffle_files": shuffle_files,
        "decoders": decoders,
        "read_config": read_config,
        "as_supervised": as_supervised,
    }
    datasets = found.as_dataset(**{**arguments, **(as_dataset_kwargs or {})})
    return (datasets, found.info) if with_info else datasets
