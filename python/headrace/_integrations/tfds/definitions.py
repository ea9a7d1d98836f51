"""The classes with which a program defines a dataset of its own. They choose a prepared folder, and prepare none."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from headrace._integrations.tfds.builders import DEFINITIONS, VERSION_FORM, DatasetBuilder, find_prepared

_WORD_START = re.compile(r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z0-9])(?=[A-Z])")


@dataclasses.dataclass(init=False, order=True, unsafe_hash=True)
class Version:
    """A dataset's version, such as "1.0.2"."""

    major: int
    minor: int
    patch: int

    def __init__(self, version: str | Version) -> None:
        if not VERSION_FORM.fullmatch(str(version)):
            raise ValueError(f"A version must be three numbers such as '1.0.2', not {version!r}")
        self.major, self.minor, self.patch = map(int, str(version).split("."))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


@dataclasses.dataclass(eq=False)
class BuilderConfig:
    """One variant of a dataset. Without a `version` it has that of its builder."""

    name: str
    version: Version | str | None = None
    release_notes: dict[str, str] | None = None
    supported_versions: list[Any] = dataclasses.field(default_factory=list)
    description: str | None = None
    tags: list[str] = dataclasses.field(default_factory=list)


class GeneratorBasedBuilder(DatasetBuilder):
    """Reads what tensorflow-datasets prepared from a subclass, whose code for preparing is never run."""

    VERSION: ClassVar[Version | str | None] = None
    BUILDER_CONFIGS: ClassVar[Sequence[BuilderConfig]] = ()
    DEFAULT_BUILDER_CONFIG_NAME: ClassVar[str | None] = None

    def __init_subclass__(cls, skip_registration: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not vars(cls).get("name"):
            by_module = cls.__module__.rpartition(".")[2].removesuffix("_dataset_builder")
            cls.name = by_module if cls.__name__ == "Builder" else _WORD_START.sub("_", cls.__name__).lower()
        if not skip_registration:
            DEFINITIONS[cls.name] = cls

    def __init__(self, *, data_dir: Any = None, config: BuilderConfig | str | None = None, version: Any = None) -> None:
        if hasattr(self, "_as_dataset"):
            raise NotImplementedError(f"{type(self).__name__} reads its files with _as_dataset, which is never called")
        configs = {each.name: each for each in self.BUILDER_CONFIGS}
        config = config or self.DEFAULT_BUILDER_CONFIG_NAME or next(iter(configs), None)
        self.builder_config = configs.get(config, BuilderConfig(config)) if isinstance(config, str) else config
        chosen = self.builder_config or BuilderConfig("")
        super().__init__(find_prepared(self.name, data_dir, chosen.name, version or chosen.version or self.VERSION))
