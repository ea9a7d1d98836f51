"""Tables that can be changed."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.lookup.mutable import MutableHashTable as MutableHashTable

_unsupported.explain_missing_names(__name__)
