"""Linear algebra on the matrices in the last two axes."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.math.products import einsum, matmul, matvec, tensordot
from headrace._ops.math.reductions import global_norm, l2_normalize

__getattr__ = _unsupported.module_getattr(__name__)
