"""Ops that make one string of several values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace._framework import composite, dtypes
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value, is_tensor
from headrace._ops.array import constructors, shapes
from headrace._ops.array.gathering import boolean_mask, gather, where
from headrace._ops.array.joining import concat
from headrace._ops.array.layout import repeat
from headrace._ops.math.pointwise import equal, maximum
from headrace._ops.math.reductions import cumsum, reduce_prod, reduce_sum
from headrace._ops.math.segments import unsorted_segment_max
from headrace._ops.ragged.ragged_tensor import RaggedTensor
from headrace._ops.strings.splitting import dense_or_ragged


def join(inputs: Sequence[Any], separator: str = "", name: str | None = None) -> Any:
    """Joins the corresponding elements of a list of tensors."""
    inputs = list(inputs)
    if (found := composite.find(inputs)) is not None:
        return found._map_elementwise(lambda *flat: join(flat, separator), inputs)
    return apply("StringJoin", inputs, separator=separator)


def unsorted_segment_join(
    inputs: Any, segment_ids: Any, num_segments: Any, separator: str = "", name: str | None = None
) -> Any:
    """Joins the rows of `inputs` that have the same segment id, in their order."""
    inputs = dense_or_ragged(inputs)
    if isinstance(inputs, Tensor):
        return apply("UnsortedSegmentJoin", inputs, segment_ids, num_segments, separator=separator)
    lengths = inputs.row_lengths()
    joined_lengths = maximum(unsorted_segment_max(lengths, segment_ids, num_segments), 0)
    moves = gather(cumsum(joined_lengths, exclusive=True), segment_ids) - inputs.row_starts()
    places = repeat(moves, lengths) + constructors.range(inputs.row_splits[-1])
    values = unsorted_segment_join(inputs.values, places, reduce_sum(joined_lengths), separator)
    return RaggedTensor.from_row_lengths(values, joined_lengths, validate=False)


def _join_axis(strings: Any, axis: int, separator: str) -> Any:
    if isinstance(strings, Tensor):
        return apply("ReduceJoin", strings, axis, separator=separator)
    if axis == 0:
        return unsorted_segment_join(strings, constructors.zeros_like(strings.row_lengths()), 1, separator)[0]
    if axis == 1:
        return unsorted_segment_join(strings.values, strings.value_rowids(), strings.nrows(), separator)
    return strings.with_values(_join_axis(strings.values, axis - 1, separator))


def _reduce_join_ragged(strings: Any, axis: Any, keepdims: bool, separator: str) -> Any:
    rank = strings.shape.rank
    given = range(rank) if axis is None else get_static_value(axis)
    if given is None:
        raise ValueError("The axes along which to join a ragged tensor must be known while tracing")
    if not all(-rank <= a < rank for a in np.ravel(given)):
        raise ValueError(f"Axis {axis} is out of range for rank {rank}")
    axes = sorted({int(a) % rank for a in np.ravel(given)})
    if axis is None:
        strings = reduce_join(strings.flat_values, separator=separator)
    else:
        for a in reversed(axes):
            strings = _join_axis(strings, a, separator)
    for a in axes if keepdims else ():
        strings = shapes.expand_dims(strings, a)
    return strings


def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: str = "", name: str | None = None
) -> Any:
    """Joins the strings along `axis`, or all of them. Of several axes, the first is joined first."""
    strings = dense_or_ragged(inputs)
    if not isinstance(strings, Tensor):
        return _reduce_join_ragged(strings, axis, keepdims, separator)
    if axis is None:
        rank = strings.shape.rank
        axis = constructors.range(shapes.rank(strings) - 1, -1, -1) if rank is None else list(reversed(range(rank)))
    return apply("ReduceJoin", strings, axis, keep_dims=bool(keepdims), separator=separator)


def ngrams(
    data: Any,
    ngram_width: int | Sequence[int],
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """Joins each run of `ngram_width` strings along the last dimension. `pad_values` is one string or a pair."""
    pads = pad_values if isinstance(pad_values, (list, tuple)) else ["" if pad_values is None else pad_values] * 2
    if len(pads) != 2 or not all(isinstance(pad, (str, bytes)) for pad in pads):
        raise TypeError(f"pad_values must be a string or a pair of strings, got {pad_values!r}")
    if padding_width is not None and (padding_width < 1 or pad_values is None):
        raise ValueError(f"padding_width must be positive and come with pad_values, got {padding_width}")
    widths = np.ravel(ngram_width).tolist()
    if any(width < 1 for width in widths):
        raise ValueError(f"ngram_width must be positive, got {ngram_width}")

    def of_rows(values: Tensor, splits: Tensor) -> Any:
        return apply(
            "StringNGrams",
            values,
            splits,
            separator=separator,
            ngram_widths=widths,
            left_pad=pads[0],
            right_pad=pads[1],
            pad_width=0 if pad_values is None else padding_width or -1,
            preserve_short_sequences=preserve_short_sequences,
        )

    def of(words: Any) -> Any:
        if isinstance(words, Tensor):
            shape = shapes.shape(words)
            grams, _ = of_rows(shapes.reshape(words, [-1]), constructors.range(reduce_prod(shape[:-1]) + 1) * shape[-1])
            return shapes.reshape(grams, concat([shape[:-1], [-1]], 0))
        if words.shape.rank == 2:
            grams, splits = of_rows(words.values, words.row_splits)
            return RaggedTensor.from_row_splits(grams, splits, validate=False)
        return words.with_values(of(words.values))

    words = dense_or_ragged(data)
    if not words.shape.rank:
        raise ValueError(f"data must have a known rank of at least 1, but has shape {words.shape}")
    return of(words)


def _bracketed(items: Any, edge: int) -> Tensor:
    """Writes each row of a ragged matrix as a list, with at most `edge` items at either end."""
    values, rows = items.values, items.value_rowids()
    if edge >= 0:
        position = constructors.range(items.row_splits[-1]) - gather(items.row_starts(), rows)
        hidden = (position >= edge) & (position < gather(items.row_lengths(), rows) - edge)
        kept = ~hidden | equal(position, edge)
        values, rows = boolean_mask(where(hidden, "...", values), kept), boolean_mask(rows, kept)
    return join(["[", unsorted_segment_join(values, rows, items.nrows(), ", "), "]"])


def _shown_rows(value: Any, edge: int) -> Tensor:
    """The text for each entry along the first dimension."""
    if not isinstance(value, Tensor):
        return _bracketed(value.with_values(_shown_rows(value.values, edge)), edge)
    if value.shape.rank != 1:
        return _shown_rows(RaggedTensor.from_tensor(value), edge)
    if value.dtype == dtypes.string:
        return join(["'", apply("StaticRegexReplace", value, pattern=r"['\\]", rewrite=r"\\\0"), "'"])
    return apply("AsString", value)


def format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None) -> Tensor:
    """Writes tensors into a template, with at most `summarize` entries at either end of each dimension."""
    inputs = [inputs] if is_tensor(inputs) else list(inputs)
    literals = template.split(placeholder)
    if len(literals) != len(inputs) + 1:
        raise ValueError(f"The template has {len(literals) - 1} placeholders, but there are {len(inputs)} inputs")
    if composite.find(inputs) is None:
        return apply("StringFormat", inputs, template=template, placeholder=placeholder, summarize=summarize)
    parts: list[Any] = [literals[0]]
    for value, literal in zip(map(dense_or_ragged, inputs), literals[1:]):
        if isinstance(value, Tensor):
            parts += [apply("StringFormat", [value], summarize=summarize), literal]
        else:
            parts += [_shown_rows(shapes.expand_dims(value, 0), summarize)[0], literal]
    return join(parts)
