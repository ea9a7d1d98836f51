"""Ragged tensors."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.ragged.crosses import cross, cross_hashed
from headrace._ops.ragged.factories import (
    constant,
    map_flat_values,
    row_splits_to_segment_ids,
    segment_ids_to_row_splits,
)
from headrace._ops.ragged.factories import ragged_range as range
from headrace._ops.ragged.gathering import boolean_mask, stack_dynamic_partitions
from headrace._ops.ragged.joining import stack

__getattr__ = _unsupported.module_getattr(__name__)
