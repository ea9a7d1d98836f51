"""The classes behind builders and splits."""

from headrace._framework import unsupported as _unsupported
from headrace._integrations.tfds.builders import DatasetBuilder as DatasetBuilder
from headrace._integrations.tfds.definitions import (
    BuilderConfig as BuilderConfig,
    GeneratorBasedBuilder as GeneratorBasedBuilder,
    Version as Version,
)
from headrace._integrations.tfds.info import DatasetInfo as DatasetInfo, DatasetNotFoundError as DatasetNotFoundError
from headrace._integrations.tfds.splits import (
    ReadInstruction as ReadInstruction,
    SplitDict as SplitDict,
    SplitInfo as SplitInfo,
)
from headrace.tfds.core import dataset_builder as dataset_builder

_unsupported.explain_missing_names(__name__)
