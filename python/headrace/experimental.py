"""Names that TensorFlow has not settled."""

from headrace._data.optional import Optional
from headrace._framework import unsupported as _unsupported

__getattr__ = _unsupported.module_getattr(__name__)
