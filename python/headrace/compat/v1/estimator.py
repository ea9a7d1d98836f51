"""What input functions use of the Estimator API."""

from headrace._compat.v1_data import ModeKeys
from headrace._framework import unsupported as _unsupported

__getattr__ = _unsupported.module_getattr(__name__)
