"""Trimming, joining and padding the segments of an example to a model's input length."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.array.constructors import fill, ones_like, range as range_
from headrace._ops.array.joining import concat, stack
from headrace._ops.array.layout import broadcast_to, tile
from headrace._ops.array.shapes import reshape, shape
from headrace._ops.math.casts import cast
from headrace._ops.math.ordering import sort
from headrace._ops.math.pointwise import maximum, minimum
from headrace._ops.math.reductions import cumsum, reduce_max, reduce_sum
from headrace._ops.ragged.gathering import boolean_mask
from headrace._ops.ragged.ragged_tensor import RaggedTensor, as_tensor_or_ragged, positive_axis
from headrace._ops.strings.splitting import dense_or_ragged
from headrace._ops.text import masking, rows


class Trimmer(abc.ABC):
    """Drops items from ragged batches of segments."""

    def trim(self, segments: Sequence[Any]) -> list[Any]:
        """Each segment with the items that `generate_mask` keeps."""
        batches = [dense_or_ragged(segment, dtypes.int32) for segment in segments]
        return list(map(boolean_mask, batches, self.generate_mask(batches)))

    @abc.abstractmethod
    def generate_mask(self, segments: Sequence[Any]) -> list[Any]:
        """For each segment, a bool for each item."""


class _ToBudget(Trimmer):
    """Keeps the first items of each segment. `max_seq_length` is one number, or one for each example."""

    def __init__(self, max_seq_length: Any, axis: int = -1) -> None:
        self._budget = max_seq_length
        self._axis = axis

    @abc.abstractmethod
    def _share(self, lengths: Tensor, budget: Tensor) -> Tensor:
        """How many items to keep. Both have a row for each example, and `lengths` a column for each segment."""

    def generate_mask(self, segments: Sequence[Any]) -> list[Any]:
        batches = [masking.as_batch(segment, self._axis) for segment in segments]
        items = [masking.items_of(*each) for each in batches]
        lengths = stack([cast(each.row_lengths(), dtypes.int64) for each in items], 1)
        kept = self._share(lengths, maximum(reshape(cast(self._budget, dtypes.int64), [-1, 1]), 0))
        return [
            masking.shaped_like(*batch, rows.places(each) < rows.spread(kept[:, index], each))
            for index, (batch, each) in enumerate(zip(batches, items))
        ]


class WaterfallTrimmer(_ToBudget):
    """Gives each segment in turn all that it needs of `max_seq_length` items along `axis`, until none are left."""

    def _share(self, lengths: Tensor, budget: Tensor) -> Tensor:
        return minimum(lengths, maximum(budget - cumsum(lengths, 1, exclusive=True), 0))


class RoundRobinTrimmer(_ToBudget):
    """Gives the segments one item along `axis` each, round after round, until there are `max_seq_length`."""

    _favours_last = False

    def _share(self, lengths: Tensor, budget: Tensor) -> Tensor:
        # If the j shortest segments are whole, the others share what those leave. The best j gives the full rounds.
        left = budget - cumsum(sort(lengths, 1), 1, exclusive=True)
        rounds = reduce_max(left // range_(lengths.shape[1], 0, -1, dtypes.int64), 1, keepdims=True)
        kept = minimum(lengths, rounds)
        wants_more = cast(lengths > rounds, dtypes.int64)
        turns = cumsum(wants_more, 1, reverse=self._favours_last)
        return kept + wants_more * cast(turns <= budget - reduce_sum(kept, 1, keepdims=True), dtypes.int64)


class ShrinkLongestTrimmer(RoundRobinTrimmer):
    """Drops the last item along `axis` of the first longest segment, until `max_seq_length` are left."""

    _favours_last = True


def _checked(segments: Sequence[Any]) -> Any:
    if not len(segments) or segments[0].dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError("segments must be a list of at least one ragged tensor, of int32 or int64")
    return segments[0]


def _join(parts: Sequence[tuple[Any, int]]) -> tuple[Any, Any]:
    return concat([part for part, _ in parts], 1), concat([ones_like(part) * number for part, number in parts], 1)


def concatenate_segments(segments: Sequence[Any]) -> tuple[Any, Any]:
    """Joins each example's segments. Returns the ids, and for each the number of its segment."""
    _checked(segments)
    return _join([(segment, number) for number, segment in enumerate(segments)])


def combine_segments(segments: Sequence[Any], start_of_sequence_id: Any, end_of_segment_id: Any) -> tuple[Any, Any]:
    """As `concatenate_segments`, with one id before the first segment and another after each."""
    first = _checked(segments)
    sizes = [first.nrows(dtypes.int32), *[1] * first.ragged_rank]
    start, end = (fill(sizes, convert_to_tensor(id_, first.dtype)) for id_ in (start_of_sequence_id, end_of_segment_id))
    return _join([(start, 0), *((part, number) for number, segment in enumerate(segments) for part in (segment, end))])


def pad_model_inputs(input: Any, max_seq_length: Any, pad_value: Any = 0) -> tuple[Tensor, Tensor]:
    """Cuts or pads each example, or one vector, to `max_seq_length`. Returns that, and a mask with 0 for padding."""
    value = dense_or_ragged(input, dtypes.int32)
    if value.shape.rank == 0:
        raise TypeError("pad_model_inputs needs a vector or a batch, not a scalar")
    if value.shape.rank == 1:
        padded, mask = pad_model_inputs(value[None], max_seq_length, pad_value)
        return padded[0], mask[0]
    batch = RaggedTensor.from_tensor(value) if isinstance(value, Tensor) else value
    if batch.ragged_rank > 1:
        batch = batch.merge_dims(1, -1)
    sizes = cast([-1, max_seq_length], dtypes.int64)
    return batch.to_tensor(pad_value, shape=sizes), ones_like(batch).to_tensor(shape=sizes)


def _padding_for(data: Any, axis: int, pad: Any) -> Any:
    """`pad`, once for each place in the dimensions before `axis`."""
    if axis == 0:
        return pad
    if isinstance(data, Tensor):
        copies = broadcast_to(pad, concat([shape(data)[:axis], shape(pad)], 0))
        copies.set_shape(data.shape[:axis].concatenate(pad.shape))
        return copies
    if axis > 1:
        return data.with_values(_padding_for(data.values, axis - 1, pad))
    count = data.nrows()
    length = pad.nrows(count.dtype) if isinstance(pad, RaggedTensor) else shape(pad, count.dtype)[0]
    copies = tile(pad, [count, *[1] * (pad.shape.rank - 1)])
    return RaggedTensor.from_row_splits(copies, range_(count + 1) * length, validate=False)


def pad_along_dimension(
    data: Any, axis: int = -1, left_pad: Any = None, right_pad: Any = None, name: str | None = None
) -> Any:
    """Puts the entries of `left_pad` before, and those of `right_pad` after, each row along `axis`."""
    data = dense_or_ragged(data, dtypes.int32)
    if not isinstance(axis, int):
        raise TypeError(f"axis must be an int, not a {type(axis).__name__}")
    if data.shape.rank is not None:
        if not -data.shape.rank <= axis < data.shape.rank:
            raise ValueError(f"axis {axis} is outside a tensor of rank {data.shape.rank}")
        axis = positive_axis(axis, data.shape.rank)

    def padding(pad: Any) -> list[Any]:
        if pad is None:
            return []
        pad = as_tensor_or_ragged(pad, data.dtype)
        pad.shape[1:].assert_is_compatible_with(data.shape[axis:][1:])
        return [_padding_for(data, axis, pad)]

    return concat([*padding(left_pad), data, *padding(right_pad)], axis)
