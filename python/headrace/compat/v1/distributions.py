"""Probability distributions."""

from headrace._compat.distributions import Beta as Beta
from headrace._framework import unsupported as _unsupported

_unsupported.explain_missing_names(__name__)
