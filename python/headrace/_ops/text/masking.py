"""Selecting items of each example, and masking them as BERT's training does.

An item is an entry along `axis` of a ragged batch, with all that it holds: a word with its pieces, or one piece.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import Tensor
from headrace._ops.array.constructors import ones_like, range as range_, zeros_like
from headrace._ops.array.gathering import gather, tensor_scatter_nd_update, where
from headrace._ops.array.layout import broadcast_to
from headrace._ops.array.shapes import reshape, shape, size
from headrace._ops.control.checks import Assert
from headrace._ops.control.row_loops import map_fn
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import ceil, logical_and, minimum, not_equal
from headrace._ops.math.reductions import cumsum, reduce_all
from headrace._ops.ragged.gathering import boolean_mask
from headrace._ops.ragged.ragged_tensor import RaggedTensor, positive_axis
from headrace._ops.ragged.spec import RaggedTensorSpec
from headrace._ops.random.stateful import shuffle, uniform
from headrace._ops.strings.splitting import dense_or_ragged
from headrace._ops.text import rows


def as_batch(value: Any, axis: int) -> tuple[RaggedTensor, int]:
    """A ragged form of `value`, and `axis` counted from the front."""
    batch = rows.fully_ragged(dense_or_ragged(value, dtypes.int32))
    axis = positive_axis(axis, batch.shape.rank)
    if not 0 < axis < batch.shape.rank:
        raise ValueError(f"Expected a batch with items along axis {axis}, which is not its first; got {batch.shape}")
    return batch, axis


def items_of(batch: RaggedTensor, axis: int) -> RaggedTensor:
    """A row for each example, with an entry for each of its items."""
    return batch.merge_dims(1, axis)


def shaped_like(batch: Any, axis: int, per_item: Tensor) -> Any:
    """A value for each item, under the dimensions of `batch` up to `axis`."""
    return batch.with_values(per_item if axis == 1 else shaped_like(batch.values, axis - 1, per_item))


def _per_example(count: Any, items: RaggedTensor) -> Tensor:
    return broadcast_to(reshape(cast(count, dtypes.int64), [-1]), shape(items.row_lengths()))


class ItemSelector:
    """Selects each item that holds none of `unselectable_ids`."""

    def __init__(self, unselectable_ids: Any = None) -> None:
        self.unselectable_ids = [] if unselectable_ids is None else unselectable_ids

    def get_selectable(self, input_ids: Any, axis: int) -> Any:
        """A bool for each item."""
        batch, axis = as_batch(input_ids, axis)
        barred = convert_to_tensor(self.unselectable_ids, dtype_hint=batch.dtype)
        allowed = reduce_all(not_equal(batch.flat_values[:, None], cast(reshape(barred, [-1]), batch.dtype)), 1)
        selectable = batch.with_flat_values(allowed)
        for _ in range(axis, batch.ragged_rank):
            selectable = reduce_all(selectable, -1)
        return selectable

    def get_selection_mask(self, input_ids: Any, axis: int = 1) -> Any:
        """A bool for each item, true for the selected ones."""
        return self.get_selectable(input_ids, axis)


class FirstNItemSelector(ItemSelector):
    """Selects each example's first `num_to_select` selectable items. That is one number, or one for each example."""

    _from_end = False

    def __init__(self, num_to_select: Any, unselectable_ids: Any = None) -> None:
        super().__init__(unselectable_ids)
        self._count = num_to_select

    def get_selectable(self, input_ids: Any, axis: int) -> Any:
        selectable = super().get_selectable(input_ids, axis)
        items = items_of(selectable, selectable.ragged_rank)
        ranks = cumsum(cast(items, dtypes.int64), 1, reverse=self._from_end).values
        within = ranks <= rows.spread(_per_example(self._count, items), items)
        return selectable.with_flat_values(logical_and(items.values, within))


class LastNItemSelector(FirstNItemSelector):
    """Selects each example's last `num_to_select` selectable items."""

    _from_end = True


class RandomItemSelector(ItemSelector):
    """Selects `selection_rate` of each example's selectable items, rounded up, and at most `max_selections_per_batch`.

    They are the first after `shuffle_fn`, by default `tf.random.shuffle`, has ordered their numbers.
    """

    def __init__(
        self,
        max_selections_per_batch: Any,
        selection_rate: Any,
        unselectable_ids: Any = None,
        shuffle_fn: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__(unselectable_ids)
        if selection_rate is None:
            raise ValueError("selection_rate must be a number, not None")
        self.max_selections_per_batch = max_selections_per_batch
        self.selection_rate = selection_rate
        self.shuffle_fn = shuffle_fn or shuffle

    def get_selection_mask(self, input_ids: Any, axis: int = 1) -> Any:
        selectable = self.get_selectable(input_ids, axis)
        items = items_of(selectable, selectable.ragged_rank)
        candidates = boolean_mask(items.with_values(range_(size(items.values))), items)
        share = ceil(cast(candidates.row_lengths(), dtypes.float32) * self.selection_rate)
        counts = minimum(cast(share, dtypes.int64), cast(self.max_selections_per_batch, dtypes.int64))
        chosen = map_fn(
            lambda row: self.shuffle_fn(row[0])[: row[1]],
            (candidates, counts),
            fn_output_signature=RaggedTensorSpec([None], dtypes.int32, ragged_rank=0),
        ).flat_values
        flags = tensor_scatter_nd_update(zeros_like(items.values), chosen[:, None], ones_like(chosen, dtypes.bool))
        return selectable.with_flat_values(flags)


class MaskValuesChooser:
    """Replaces a selected id by `mask_token`, or by a random id below `vocab_size`, or leaves it, at these rates."""

    def __init__(
        self, vocab_size: Any, mask_token: Any, mask_token_rate: Any = 0.8, random_token_rate: Any = 0.1
    ) -> None:
        if mask_token_rate is None or random_token_rate is None:
            raise ValueError("mask_token_rate and random_token_rate must be numbers, not None")
        self.vocab_size = vocab_size
        self.mask_token = mask_token
        self.mask_token_rate = mask_token_rate
        self.random_token_rate = random_token_rate

    def get_mask_values(self, masked_lm_ids: Any) -> Any:
        """What to put in place of each id of a ragged tensor."""
        changed_rate = self.mask_token_rate + self.random_token_rate
        Assert(changed_rate <= 1, ["mask_token_rate and random_token_rate add up to more than 1:", changed_rate])
        ids = masked_lm_ids.flat_values
        draws = uniform(shape(ids))
        others = uniform(shape(ids), 0, cast(self.vocab_size, dtypes.int64), dtypes.int64)
        values = where(draws < cast(changed_rate, dtypes.float32), cast(others, ids.dtype), ids)
        values = where(draws < cast(self.mask_token_rate, dtypes.float32), cast(self.mask_token, ids.dtype), values)
        return masked_lm_ids.with_flat_values(values)


def mask_language_model(
    input_ids: Any, item_selector: ItemSelector, mask_values_chooser: MaskValuesChooser, axis: int = 1
) -> tuple[Any, Any, Any]:
    """Masks the items that the selector picks along `axis`.

    Returns three ragged matrices: the ids after masking, the places that were selected, and the ids that those had.
    """
    if not isinstance(item_selector, ItemSelector) or not isinstance(mask_values_chooser, MaskValuesChooser):
        raise ValueError("Expected an ItemSelector and a MaskValuesChooser, in that order")
    batch, axis = as_batch(input_ids, axis)
    selected = item_selector.get_selection_mask(batch, axis).flat_values
    for item_of_entry in batch.nested_value_rowids()[axis:]:
        selected = gather(selected, item_of_entry)
    ids = items_of(batch, batch.ragged_rank)
    mask = ids.with_values(selected)
    originals = boolean_mask(ids, mask)
    values = cast(mask_values_chooser.get_mask_values(originals).flat_values, ids.dtype)
    masked = ids.with_values(tensor_scatter_nd_update(ids.values, where(selected), values))
    return masked, boolean_mask(ids.with_values(rows.places(ids)), mask), originals
