"""Sparse tensors."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.sparse.arithmetic import (
    add,
    bincount,
    maximum,
    minimum,
    reduce_max,
    reduce_sum,
    segment_mean,
    segment_sqrt_n,
    segment_sum,
    softmax,
    sparse_dense_matmul,
)
from headrace._ops.sparse.layout import (
    concat,
    cross,
    cross_hashed,
    expand_dims,
    eye,
    fill_empty_rows,
    from_dense,
    map_values,
    reorder,
    reset_shape,
    reshape,
    retain,
    split,
    to_indicator,
    transpose,
)
from headrace._ops.sparse.layout import slice_ as slice
from headrace._ops.sparse.sparse_tensor import SparseTensor, to_dense

__getattr__ = _unsupported.module_getattr(__name__)
