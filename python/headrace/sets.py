"""Operations on the sets along a tensor's last dimension."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.sparse.sets import difference, intersection, size, union

__getattr__ = _unsupported.module_getattr(__name__)
