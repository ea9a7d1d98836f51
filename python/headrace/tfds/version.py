"""The release of tensorflow-datasets whose behaviour this is tested against."""

from headrace._framework import unsupported as _unsupported

__version__ = "4.9.10"

_unsupported.explain_missing_names(__name__)
