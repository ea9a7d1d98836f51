"""Filling rows of a fixed length with sequences. `Dataset` has `pack` as a method."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from headrace._data import batching
from headrace._data.base import make
from headrace._framework import nest
from headrace._framework.specs import TensorSpec

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

_NUMBERS = "segment_ids", "positions"


def pack(
    self: Dataset,
    length: int | Mapping[str, int],
    mode: str | None = None,
    overlong: str | None = None,
    *,
    open_rows: int | None = None,
    padding_values: Any = None,
    drop_remainder: bool = False,
    name: str | None = None,
) -> Dataset:
    """Fills rows of `length` steps with the elements, which are dicts of sequences. A bare sequence is "tokens".

    With one `length`, all fields are cut alike, and a row gains "segment_ids" and "positions". With a dict of
    lengths, field "x" gains "x_segment_ids" and "x_positions". Segments count from 1 in each row, positions from 0 in
    each segment, and both are 0 in the padding.

    Args:
        mode: "split" fills every row, and carries the rest of a sequence into the next. "first_fit" and "best_fit"
            keep sequences whole. The default is "split", or "first_fit" for several lengths.
        overlong: What a fit does with a sequence that is longer than a row: "error" (the default), "truncate",
            "drop" or "split".
        open_rows: How many rows a fit chooses among; by default 64. More leave less padding.
        padding_values: As for `padded_batch`.
        drop_remainder: Whether "split" drops a last row that is not full.

    Example:
        rows = tf.data.Dataset.range(2, 4).map(lambda n: tf.fill([n], n)).pack(4)
        assert next(rows.as_numpy_iterator())["tokens"].tolist() == [2, 2, 3, 3]
    """
    if isinstance(self.element_spec, TensorSpec):
        self = self.map(lambda tokens: {"tokens": tokens})
    spec = self.element_spec
    if not (isinstance(spec, Mapping) and spec and all(isinstance(leaf, TensorSpec) for leaf in spec.values())):
        raise TypeError(f"Only dense sequences can be packed, singly or in a flat dict, not {spec}")
    fields = nest.general.flatten({key: key for key in spec})
    if not isinstance(length, Mapping):
        lengths, added = [length], list(_NUMBERS)
    elif set(length) == set(fields):
        lengths, added = [length[key] for key in fields], [f"{key}_{kind}" for key in fields for kind in _NUMBERS]
    else:
        raise ValueError(f"The elements have the fields {fields}, but there are lengths for {list(length)}")
    if len({*fields, *added}) < len(fields) + len(added):
        raise ValueError(f"Packing adds the fields {added}, but the elements have {fields}. Rename or drop them")
    if mode is None:
        mode = "split" if len(lengths) == 1 else "first_fit"
    if mode == "split" and (overlong not in (None, "split") or open_rows is not None):
        raise ValueError('overlong and open_rows are for the modes "first_fit" and "best_fit"')

    places = {key: place for place, key in enumerate([*fields, *added])}
    return make(
        "_PackDataset",
        dict.fromkeys(places, TensorSpec(None)),
        self,
        batching.padding_scalars(spec, padding_values),
        lengths=[operator.index(each) for each in lengths],
        mode=mode,
        overlong=None if mode == "split" else overlong,
        open_rows=open_rows,
        drop_remainder=bool(drop_remainder),
        order=nest.general.flatten(places),
        fields=[str(key) for key in fields],
        name=name,
    )
