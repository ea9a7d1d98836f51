"""Probability distributions."""

from headrace._compat.distributions import Beta
from headrace._framework import unsupported as _unsupported

__getattr__ = _unsupported.module_getattr(__name__)
