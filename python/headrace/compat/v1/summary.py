"""Only a name for annotations: headrace writes no summaries."""

from headrace._framework import unsupported as _unsupported

FileWriter = _unsupported.placeholder("compat.v1.summary.FileWriter")

_unsupported.explain_missing_names(__name__)
