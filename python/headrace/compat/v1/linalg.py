"""`linalg` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported

norm = _respelled(_tf.norm, "tensor ord axis keepdims name keep_dims", keep_dims="keepdims")
transpose = _tf.linalg.matrix_transpose

_spelling.inherit(__name__, _tf.linalg)
__getattr__ = _unsupported.module_getattr(__name__)
