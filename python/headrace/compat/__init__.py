"""Helpers for code that serves several versions, and the API as each of them spelled it."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from headrace._compat.text import (
    as_bytes as as_bytes,
    as_str_any as as_str_any,
    as_text as as_text,
    bytes_or_text_types as bytes_or_text_types,
    path_to_str as path_to_str,
)
from headrace._compat.versions import (
    complex_types as complex_types,
    dimension_at_index as dimension_at_index,
    dimension_value as dimension_value,
    integral_types as integral_types,
    real_types as real_types,
)
from headrace._framework import unsupported as _unsupported

if _TYPE_CHECKING:
    from headrace.compat import v1 as v1, v2 as v2

as_str = as_text
# Each version is a view of the whole package, so it cannot load while the package does.
_unsupported.explain_missing_names(__name__, lazy=["v1", "v2"])
