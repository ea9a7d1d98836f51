"""`nn` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling, v1_ops as _ops
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported
from headrace.compat.v1.math import (
    in_top_k as in_top_k,
    l2_normalize as l2_normalize,
    log_softmax as log_softmax,
    softmax as softmax,
)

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
conv3d = _respelled(_tf.nn.conv3d, "input filter strides padding data_format dilations name filters", filter="filters")
_TRANSPOSED = "value filter output_shape strides padding data_format name input filters dilations"
conv2d_transpose = _respelled(_tf.nn.conv2d_transpose, _TRANSPOSED, value="input", filter="filters")
conv3d_transpose = _respelled(_tf.nn.conv3d_transpose, _TRANSPOSED, value="input", filter="filters")
softmax_cross_entropy_with_logits = _respelled(
    _tf.nn.softmax_cross_entropy_with_logits, "labels logits dim name axis", dim="axis"
)
depthwise_conv2d = _respelled(
    _tf.nn.depthwise_conv2d, "input filter strides padding rate name data_format dilations", rate="dilations"
)
moments = _respelled(_tf.nn.moments, "x axes shift name keep_dims keepdims", keep_dims="keepdims")
avg_pool = avg_pool2d = _respelled(
    _tf.nn.avg_pool2d, "value ksize strides padding data_format name input", value="input"
)
max_pool = _respelled(_tf.nn.max_pool, "value ksize strides padding data_format name input", value="input")
depth_to_space = _respelled(_tf.nn.depth_to_space, "input block_size name data_format")
space_to_depth = _respelled(_tf.nn.space_to_depth, "input block_size name data_format")
dropout = _ops.dropout
embedding_lookup = _respelled(
    _tf.nn.embedding_lookup, "params ids partition_strategy name validate_indices max_norm", validate_indices=None
)
separable_conv2d = _respelled(
    _tf.nn.separable_conv2d,
    "input depthwise_filter pointwise_filter strides padding rate name data_format dilations",
    rate="dilations",
)

# Their arguments had other meanings.
_CHANGED = (
    "convolution",
    "crelu",
    "ctc_loss",
    "dilation2d",
    "embedding_lookup_sparse",
    "erosion2d",
    "pool",
    "safe_embedding_lookup_sparse",
    "space_to_batch",
    "weighted_moments",
)
_spelling.inherit(__name__, _tf.nn, without=_CHANGED)
__getattr__ = _unsupported.module_getattr(__name__)
