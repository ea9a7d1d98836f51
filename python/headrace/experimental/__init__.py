"""Names that TensorFlow has not settled."""

from headrace._data.optional import Optional as Optional
from headrace._framework import unsupported as _unsupported
from headrace.experimental import dlpack as dlpack, numpy as numpy

BatchableExtensionType = _unsupported.placeholder("experimental.BatchableExtensionType")
ExtensionType = _unsupported.placeholder("experimental.ExtensionType")

_unsupported.explain_missing_names(__name__)
