"""Ragged tensors."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.ragged.crosses import cross as cross, cross_hashed as cross_hashed
from headrace._ops.ragged.factories import (
    constant as constant,
    map_flat_values as map_flat_values,
    ragged_range as _range,
    row_splits_to_segment_ids as row_splits_to_segment_ids,
    segment_ids_to_row_splits as segment_ids_to_row_splits,
)
from headrace._ops.ragged.gathering import (
    boolean_mask as boolean_mask,
    stack_dynamic_partitions as stack_dynamic_partitions,
)
from headrace._ops.ragged.joining import stack as stack

range = _range

_unsupported.explain_missing_names(__name__)
