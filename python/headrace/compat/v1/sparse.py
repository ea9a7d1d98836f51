"""`sparse` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported

add = _respelled(_tf.sparse.add, "a b threshold thresh", thresh="threshold")
concat = _respelled(
    _tf.sparse.concat,
    "axis sp_inputs name expand_nonconcat_dim concat_dim expand_nonconcat_dims",
    concat_dim="axis",
    expand_nonconcat_dim="expand_nonconcat_dims",
)
matmul = _tf.sparse.sparse_dense_matmul
reduce_max = _respelled(
    _tf.sparse.reduce_max,
    "sp_input axis keepdims reduction_axes keep_dims",
    reduction_axes="axis",
    keep_dims="keepdims",
)
reduce_sum = _respelled(
    _tf.sparse.reduce_sum,
    "sp_input axis keepdims reduction_axes keep_dims",
    reduction_axes="axis",
    keep_dims="keepdims",
)
segment_mean = _respelled(_tf.sparse.segment_mean, "data indices segment_ids name num_segments")
segment_sqrt_n = _respelled(_tf.sparse.segment_sqrt_n, "data indices segment_ids name num_segments")
segment_sum = _respelled(_tf.sparse.segment_sum, "data indices segment_ids name num_segments")
split = _respelled(_tf.sparse.split, "", split_dim="axis")

_spelling.inherit(__name__, _tf.sparse)
__getattr__ = _unsupported.module_getattr(__name__)
