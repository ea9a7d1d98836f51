"""The names of this family that stand directly in the package."""

from headrace._ops.sparse.sparse_tensor import SparseTensor, SparseTensorSpec

__all__ = ["SparseTensor", "SparseTensorSpec"]
