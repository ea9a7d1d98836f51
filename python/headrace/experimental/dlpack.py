"""Exchanging tensors with other libraries."""

from headrace._framework import unsupported as _unsupported
from headrace._framework.dlpack import from_dlpack as from_dlpack, to_dlpack as to_dlpack

_unsupported.explain_missing_names(__name__)
