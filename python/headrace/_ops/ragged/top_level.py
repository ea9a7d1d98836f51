"""The names of this family that stand directly in the package."""

# These register the ragged forms of ops.
from headrace._ops.ragged import gathering, joining, reductions, shapes
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.ragged.spec import RaggedTensorSpec

__all__ = ["RaggedTensor", "RaggedTensorSpec"]
