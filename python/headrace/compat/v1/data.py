"""`data` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling
from headrace._compat.v1_data import make_one_shot_iterator as make_one_shot_iterator
from headrace._data.base import (
    get_output_classes as get_output_classes,
    get_output_shapes as get_output_shapes,
    get_output_types as get_output_types,
)
from headrace._framework import unsupported as _unsupported

_spelling.inherit(__name__, _tf.data)
__getattr__ = _unsupported.module_getattr(__name__)
