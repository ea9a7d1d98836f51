"""The messages that TFRecord files usually hold."""

from headrace._framework import unsupported as _unsupported
from headrace._io.example import (
    BytesList,
    Example,
    Feature,
    FeatureList,
    FeatureLists,
    Features,
    FloatList,
    Int64List,
    SequenceExample,
)

__getattr__ = _unsupported.module_getattr(__name__)
