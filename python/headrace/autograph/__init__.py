"""Python's `if`, `for` and `while` on tensors."""

from headrace._autograph.directives import set_verbosity as set_verbosity, to_graph as to_graph
from headrace._framework import unsupported as _unsupported
from headrace.autograph import experimental as experimental

_unsupported.explain_missing_names(__name__)
