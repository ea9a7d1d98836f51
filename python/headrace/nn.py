"""Activations, convolutions and pooling."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.array.blocks import depth_to_space, space_to_batch, space_to_depth
from headrace._ops.math.activations import (
    batch_normalization,
    bias_add,
    crelu,
    dropout,
    elu,
    embedding_lookup,
    gelu,
    l2_loss,
    leaky_relu,
    log_softmax,
    moments,
    relu,
    relu6,
    selu,
    silu,
    softmax,
    weighted_moments,
)
from headrace._ops.math.convolutions import (
    atrous_conv2d,
    avg_pool,
    avg_pool1d,
    avg_pool2d,
    conv1d,
    conv2d,
    convolution,
    depthwise_conv2d,
    dilation2d,
    erosion2d,
    max_pool,
    max_pool1d,
    max_pool2d,
    pool,
    separable_conv2d,
)
from headrace._ops.math.ordering import in_top_k, top_k
from headrace._ops.math.pointwise import sigmoid, softplus, softsign, tanh
from headrace._ops.math.reductions import l2_normalize, zero_fraction

swish = silu

__getattr__ = _unsupported.module_getattr(__name__)
