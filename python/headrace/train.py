"""Checkpoints of iterators, and the messages that TFRecord files usually hold."""

from headrace._data.checkpoints import (
    Checkpoint as Checkpoint,
    CheckpointManager as CheckpointManager,
    CheckpointOptions as CheckpointOptions,
    latest_checkpoint as latest_checkpoint,
)
from headrace._framework import unsupported as _unsupported
from headrace._io.example import (
    BytesList as BytesList,
    Example as Example,
    Feature as Feature,
    FeatureList as FeatureList,
    FeatureLists as FeatureLists,
    Features as Features,
    FloatList as FloatList,
    Int64List as Int64List,
    SequenceExample as SequenceExample,
)

_unsupported.explain_missing_names(__name__)
