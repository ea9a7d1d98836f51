"""NumPy's functions for tensors, as far as Keras calls them."""

from headrace._compat.numpy_ops import finfo as finfo, select as select
from headrace._framework import unsupported as _unsupported

_unsupported.explain_missing_names(__name__)
