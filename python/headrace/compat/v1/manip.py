"""Ops that move elements."""

import headrace as _tf
from headrace import reshape, reverse, roll, scatter_nd, space_to_batch_nd, tile
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported

gather_nd = _respelled(_tf.gather_nd, "params indices name batch_dims")

__getattr__ = _unsupported.module_getattr(__name__)
