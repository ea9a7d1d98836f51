"""Nested tuples, lists and dicts."""

from headrace._framework import unsupported as _unsupported
from headrace._framework.public_nest import (
    assert_same_structure as assert_same_structure,
    flatten as flatten,
    is_nested as is_nested,
    map_structure as map_structure,
    pack_sequence_as as pack_sequence_as,
)

_unsupported.explain_missing_names(__name__)
