"""Ops on the bits of integers."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.math.pointwise import bitwise_and, bitwise_or, bitwise_xor, invert, left_shift, right_shift

__getattr__ = _unsupported.module_getattr(__name__)
