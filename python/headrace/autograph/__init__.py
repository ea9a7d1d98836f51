"""Python's `if`, `for` and `while` on tensors."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.control.directives import set_verbosity, to_graph
from headrace.autograph import experimental

__getattr__ = _unsupported.module_getattr(__name__)
