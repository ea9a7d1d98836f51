"""What input functions use of the Estimator API."""

from headrace._compat.v1_data import ModeKeys as ModeKeys
from headrace._framework import unsupported as _unsupported

_unsupported.explain_missing_names(__name__)
