"""Nested tuples, lists and dicts."""

from headrace._framework import unsupported as _unsupported
from headrace._framework.public_nest import assert_same_structure, flatten, is_nested, map_structure, pack_sequence_as

__getattr__ = _unsupported.module_getattr(__name__)
