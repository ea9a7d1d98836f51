"""Combining the rows of a table that the rows of a sparse tensor name."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._ops.array.constructors import ones_like
from headrace._ops.array.gathering import where
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import ensure_shape, reshape, shape
from headrace._ops.math.activations import embedding_lookup
from headrace._ops.math.axes import known_rank
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import divide_no_nan, maximum, sqrt
from headrace._ops.math.reductions import reduce_max, reduce_prod
from headrace._ops.math.segments import unsorted_segment_sum
from headrace._ops.sparse import layout
from headrace._ops.sparse.sparse_tensor import require_sparse


def _combine(rows: Any, weights: Any, groups: Any, count: Any, combiner: str | None) -> Any:
    if combiner not in (None, "sum", "mean", "sqrtn"):
        raise ValueError(f"combiner must be 'sum', 'mean' or 'sqrtn', not {combiner!r}")
    weights = reshape(cast(weights, rows.dtype), [-1] + [1] * (known_rank(rows) - 1))
    total = unsorted_segment_sum(rows * weights, groups, count)
    if combiner == "sum":
        return total
    if combiner == "sqrtn":
        return divide_no_nan(total, sqrt(unsorted_segment_sum(weights * weights, groups, count)))
    return divide_no_nan(total, unsorted_segment_sum(weights, groups, count))


def _weights(ids: Any, weights: Any) -> Any:
    return ones_like(ids.values) if weights is None else require_sparse(weights).values


def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    combiner: str | None = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Any:
    """For each row of ids up to the last that has any, the weighted "mean", "sum" or "sqrtn" of their embeddings.

    `allow_fast_lookup` has no meaning here.
    """
    ids = require_sparse(sp_ids)
    groups = ids.indices[:, 0]
    count = maximum(reduce_max(groups), -1) + 1
    return _combine(embedding_lookup(params, ids.values, max_norm), _weights(ids, sp_weights), groups, count, combiner)


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: Any,
    sparse_weights: Any = None,
    combiner: str | None = "mean",
    default_id: Any = None,
    max_norm: Any = None,
    name: str | None = None,
    allow_fast_lookup: bool = False,
) -> Any:
    """`embedding_lookup_sparse` along the last axis, without negative ids. A row with none gets `default_id` or zeros.

    Unless the combiner is "sum", ids whose weights are not positive are left out too.
    """
    ids = require_sparse(sparse_ids)
    weights, outer = _weights(ids, sparse_weights), ids.dense_shape[:-1]
    is_kept = ids.values >= 0 if combiner == "sum" else (ids.values >= 0) & (weights > 0)
    count = reduce_prod(outer)
    kept = layout.retain(layout.reshape(ids, [count, ids.dense_shape[-1]]), is_kept)
    groups = kept.indices[:, 0]
    rows = embedding_lookup(embedding_weights, kept.values, max_norm)
    rows = _combine(rows, weights[is_kept], groups, count, combiner)
    if default_id is not None:
        sizes = reshape(unsorted_segment_sum(ones_like(groups), groups, count), [-1] + [1] * (known_rank(rows) - 1))
        rows = where(sizes > 0, rows, embedding_lookup(embedding_weights, [default_id], max_norm))
    result = reshape(rows, concat([outer, shape(rows, dtypes.int64)[1:]], 0))
    return ensure_shape(result, ids.shape[:-1].concatenate(rows.shape[1:]))
