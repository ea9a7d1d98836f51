"""Directives for the conversion of Python's control flow."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.control.directives import Feature, do_not_convert, set_loop_options

__getattr__ = _unsupported.module_getattr(__name__)
