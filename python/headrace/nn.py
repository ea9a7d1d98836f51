"""Activations, convolutions and pooling."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.array.blocks import depth_to_space, space_to_batch, space_to_depth
from headrace._ops.math.ordering import in_top_k, top_k
from headrace._ops.math.pointwise import sigmoid, softplus, softsign, tanh
from headrace._ops.math.reductions import l2_normalize, zero_fraction

__getattr__ = _unsupported.module_getattr(__name__)
