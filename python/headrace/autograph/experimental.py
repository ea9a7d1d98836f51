"""Directives for the conversion of Python's control flow."""

from headrace._autograph.directives import (
    Feature as Feature,
    do_not_convert as do_not_convert,
    set_loop_options as set_loop_options,
)
from headrace._framework import unsupported as _unsupported

_unsupported.explain_missing_names(__name__)
