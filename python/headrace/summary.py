"""Only a name for annotations: headrace writes no summaries."""

from headrace._framework import unsupported as _unsupported

SummaryWriter = _unsupported.placeholder("summary.SummaryWriter")

_unsupported.explain_missing_names(__name__)
