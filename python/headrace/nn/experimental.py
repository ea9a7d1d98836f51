"""Names that TensorFlow has not settled."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.math.activations import stateless_dropout as stateless_dropout

_unsupported.explain_missing_names(__name__)
