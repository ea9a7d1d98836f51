"""`random` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported

multinomial = _respelled(_tf.random.categorical, "logits num_samples seed name output_dtype", output_dtype="dtype")
poisson = _respelled(_tf.random.poisson, "lam shape dtype seed name")
set_random_seed = _tf.random.set_seed
stateless_multinomial = _respelled(
    _tf.random.stateless_categorical, "logits num_samples seed output_dtype name", output_dtype="dtype"
)

_spelling.inherit(__name__, _tf.random)
__getattr__ = _unsupported.module_getattr(__name__)
