"""Activations, convolutions, pooling, embeddings and losses."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.array.blocks import (
    depth_to_space as depth_to_space,
    space_to_batch as space_to_batch,
    space_to_depth as space_to_depth,
)
from headrace._ops.math.activations import (
    batch_normalization as batch_normalization,
    bias_add as bias_add,
    crelu as crelu,
    dropout as dropout,
    elu as elu,
    embedding_lookup as embedding_lookup,
    gelu as gelu,
    l2_loss as l2_loss,
    leaky_relu as leaky_relu,
    log_softmax as log_softmax,
    moments as moments,
    relu as relu,
    relu6 as relu6,
    selu as selu,
    silu as silu,
    softmax as softmax,
    weighted_moments as weighted_moments,
)
from headrace._ops.math.convolutions import (
    atrous_conv2d as atrous_conv2d,
    avg_pool as avg_pool,
    avg_pool1d as avg_pool1d,
    avg_pool2d as avg_pool2d,
    avg_pool3d as avg_pool3d,
    conv1d as conv1d,
    conv2d as conv2d,
    conv3d as conv3d,
    convolution as convolution,
    depthwise_conv2d as depthwise_conv2d,
    dilation2d as dilation2d,
    erosion2d as erosion2d,
    max_pool as max_pool,
    max_pool1d as max_pool1d,
    max_pool2d as max_pool2d,
    max_pool3d as max_pool3d,
    pool as pool,
    separable_conv2d as separable_conv2d,
)
from headrace._ops.math.losses import (
    sigmoid_cross_entropy_with_logits as sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits as sparse_softmax_cross_entropy_with_logits,
)
from headrace._ops.math.ordering import in_top_k as in_top_k, top_k as top_k
from headrace._ops.math.pointwise import sigmoid as sigmoid, softplus as softplus, softsign as softsign, tanh as tanh
from headrace._ops.math.reductions import l2_normalize as l2_normalize, zero_fraction as zero_fraction
from headrace._ops.math.transposed_convolutions import (
    conv1d_transpose as conv1d_transpose,
    conv2d_transpose as conv2d_transpose,
    conv3d_transpose as conv3d_transpose,
    conv_transpose as conv_transpose,
)
from headrace._ops.sparse.ctc import ctc_greedy_decoder as ctc_greedy_decoder, ctc_loss as ctc_loss
from headrace._ops.sparse.embeddings import (
    embedding_lookup_sparse as embedding_lookup_sparse,
    safe_embedding_lookup_sparse as safe_embedding_lookup_sparse,
)
from headrace.nn import experimental as experimental

swish = silu

_unsupported.explain_missing_names(__name__)
