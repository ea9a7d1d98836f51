"""Ops on the bits of integers."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.math.pointwise import (
    bitwise_and as bitwise_and,
    bitwise_or as bitwise_or,
    bitwise_xor as bitwise_xor,
    invert as invert,
    left_shift as left_shift,
    right_shift as right_shift,
)

_unsupported.explain_missing_names(__name__)
