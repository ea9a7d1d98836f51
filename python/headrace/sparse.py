"""Sparse tensors."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.sparse.sparse_tensor import SparseTensor, to_dense

__getattr__ = _unsupported.module_getattr(__name__)
