"""`nn` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported
from headrace.compat.v1.math import in_top_k, l2_normalize, log_softmax, softmax

conv1d = _respelled(
    _tf.nn.conv1d,
    "value filters stride padding use_cudnn_on_gpu data_format name input dilations",
    value="input",
    use_cudnn_on_gpu=None,
)
conv2d = _respelled(
    _tf.nn.conv2d,
    "input filter strides padding use_cudnn_on_gpu data_format dilations name filters",
    filter="filters",
    use_cudnn_on_gpu=None,
)
depthwise_conv2d = _respelled(
    _tf.nn.depthwise_conv2d, "input filter strides padding rate name data_format dilations", rate="dilations"
)
moments = _respelled(_tf.nn.moments, "x axes shift name keep_dims keepdims", keep_dims="keepdims")

_spelling.inherit(__name__, _tf.nn)
__getattr__ = _unsupported.module_getattr(__name__)
