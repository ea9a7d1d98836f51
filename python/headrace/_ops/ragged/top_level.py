"""The names of this family that stand directly in the package."""

from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.ragged.spec import RaggedTensorSpec

__all__ = ["RaggedTensor", "RaggedTensorSpec"]
