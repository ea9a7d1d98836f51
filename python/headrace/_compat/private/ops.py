"""Ops that Keras imports from private places."""

from __future__ import annotations

from typing import Any

from headrace import _core
from headrace._data.base import require_dataset
from headrace._framework import dtypes, ops
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.tensor import Tensor
from headrace._ops.array.constructors import ones_like
from headrace._ops.array.gathering import where
from headrace._ops.array.joining import stack
from headrace._ops.array.layout import pad
from headrace._ops.array.shapes import shape
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import is_nan as is_nan, maximum, minimum


def dynamic_update_slice(operand: Any, update: Any, indices: Any) -> Any:
    """`operand` with `update` written at `indices`, which are moved as far as needed for it to fit."""
    operand, update = convert_together([operand, update])
    room = shape(operand) - shape(update)
    start = maximum(minimum(cast(convert_to_tensor(indices), dtypes.int32), room), 0)
    paddings = stack([start, room - start], 1)
    updated = where(pad(ones_like(update, dtypes.bool), paddings), pad(update, paddings), operand)
    updated.set_shape(operand.shape)
    return updated


def compute_batch_size(dataset: Any) -> Tensor:
    """The size of a dataset's full batches, or -1 if it is not known."""
    dataset = require_dataset(dataset, "The argument")
    value = ops.value_of(dataset._variant_tensor)
    sizes = {spec.shape[0] if spec.shape else None for spec in value.spec.element or []}
    if None in sizes:
        return convert_to_tensor(_core.batch_size(value), dtypes.int64)
    return convert_to_tensor(sizes.pop() if len(sizes) == 1 else -1, dtypes.int64)
