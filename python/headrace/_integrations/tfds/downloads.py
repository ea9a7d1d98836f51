"""The settings for preparing a dataset, which programs pass even when it is prepared already."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any


class GenerateMode(enum.Enum):
    """What to do if the dataset is prepared. Only the first is possible here."""

    REUSE_DATASET_IF_EXISTS = enum.auto()
    UPDATE_DATASET_INFO = enum.auto()
    REUSE_CACHE_IF_EXISTS = enum.auto()
    FORCE_REDOWNLOAD = enum.auto()


@dataclasses.dataclass
class DownloadConfig:
    """As in tensorflow-datasets, only `download_mode` matters for a dataset that is prepared."""

    extract_dir: Any = None
    manual_dir: Any = None
    download_mode: GenerateMode = GenerateMode.REUSE_DATASET_IF_EXISTS
    compute_stats: Any = None
    max_examples_per_split: int | None = None
    register_checksums: bool = False
    force_checksums_validation: bool = False
    beam_runner: Any = None
    beam_options: Any = None
    try_download_gcs: bool = True
    verify_ssl: bool = True
    override_max_simultaneous_downloads: int | None = None
    num_shards: int | None = None
    min_shard_size: int | None = None
    max_shard_size: int | None = None
    ignore_duplicates: bool = False
    nondeterministic_order: bool = False
