"""Sparse tensors."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.sparse.arithmetic import (
    add as add,
    bincount as bincount,
    maximum as maximum,
    minimum as minimum,
    reduce_max as reduce_max,
    reduce_sum as reduce_sum,
    segment_mean as segment_mean,
    segment_sqrt_n as segment_sqrt_n,
    segment_sum as segment_sum,
    softmax as softmax,
    sparse_dense_matmul as sparse_dense_matmul,
)
from headrace._ops.sparse.layout import (
    concat as concat,
    cross as cross,
    cross_hashed as cross_hashed,
    expand_dims as expand_dims,
    eye as eye,
    fill_empty_rows as fill_empty_rows,
    from_dense as from_dense,
    map_values as map_values,
    reorder as reorder,
    reset_shape as reset_shape,
    reshape as reshape,
    retain as retain,
    slice_ as _slice,
    split as split,
    to_indicator as to_indicator,
    transpose as transpose,
)
from headrace._ops.sparse.sparse_tensor import SparseTensor as SparseTensor, to_dense as to_dense

slice = _slice

_unsupported.explain_missing_names(__name__)
