"""`math` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling, v1_ops as _ops
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported

argmax = _respelled(_tf.argmax, "input axis name dimension output_type", dimension="axis")
argmin = _respelled(_tf.argmin, "input axis name dimension output_type", dimension="axis")
bincount = _respelled(_tf.math.bincount, "arr weights minlength maxlength dtype")
confusion_matrix = _respelled(_tf.math.confusion_matrix, "labels predictions num_classes dtype name weights")
count_nonzero = _respelled(
    _tf.math.count_nonzero,
    "input_tensor axis keepdims dtype name reduction_indices keep_dims input",
    input_tensor="input",
    reduction_indices="axis",
    keep_dims="keepdims",
)
in_top_k = _respelled(_tf.math.in_top_k, "predictions targets k name")
l2_normalize = _respelled(_tf.math.l2_normalize, "x axis epsilon name dim", dim="axis")
log_softmax = _respelled(_tf.math.log_softmax, "logits axis name dim", dim="axis")
softmax = _respelled(_tf.math.softmax, "logits axis name dim", dim="axis")
reduce_all = _ops.reduction(_tf.reduce_all)
reduce_any = _ops.reduction(_tf.reduce_any)
reduce_logsumexp = _ops.reduction(_tf.reduce_logsumexp)
reduce_max = _ops.reduction(_tf.reduce_max)
reduce_mean = _ops.reduction(_tf.reduce_mean)
reduce_min = _ops.reduction(_tf.reduce_min)
reduce_prod = _ops.reduction(_tf.reduce_prod)
reduce_sum = _ops.reduction(_tf.reduce_sum)

_spelling.inherit(__name__, _tf.math)
__getattr__ = _unsupported.module_getattr(__name__)
