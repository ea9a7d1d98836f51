"""`strings` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling
from headrace._framework import unsupported as _unsupported
from headrace._ops.strings.v1 import (
    length as length,
    reduce_join as reduce_join,
    split as split,
    substr as substr,
    to_hash_bucket as to_hash_bucket,
    to_number as to_number,
)

_spelling.inherit(__name__, _tf.strings)
__getattr__ = _unsupported.module_getattr(__name__)
