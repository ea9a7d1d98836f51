"""Operations on the sets along a tensor's last dimension."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.sparse.sets import (
    difference as difference,
    intersection as intersection,
    size as size,
    union as union,
)

_unsupported.explain_missing_names(__name__)
