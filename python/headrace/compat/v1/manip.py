"""Ops that move elements."""

import headrace as _tf
from headrace import (
    reshape as reshape,
    reverse as reverse,
    roll as roll,
    scatter_nd as scatter_nd,
    space_to_batch_nd as space_to_batch_nd,
    tile as tile,
)
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported

gather_nd = _respelled(_tf.gather_nd, "params indices name batch_dims")

_unsupported.explain_missing_names(__name__)
