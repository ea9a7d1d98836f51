"""Reads prepared TensorFlow Datasets. Write `from headrace import tfds`."""

from headrace._framework import unsupported as _unsupported
from headrace._integrations.tfds.builders import (
    builder as builder,
    builder_from_directories as builder_from_directories,
    builder_from_directory as builder_from_directory,
    load as load,
)
from headrace._integrations.tfds.downloads import GenerateMode as GenerateMode
from headrace._integrations.tfds.reading import ReadConfig as ReadConfig, as_numpy as as_numpy
from headrace._integrations.tfds.splits import (
    Split as Split,
    even_splits as even_splits,
    split_for_jax_process as split_for_jax_process,
)
from headrace.tfds import core as core, decode as decode, download as download, features as features, version as version

__version__ = version.__version__

_unsupported.explain_missing_names(__name__)
