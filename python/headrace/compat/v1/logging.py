"""Functions that write to `get_logger()`."""

from logging import DEBUG, ERROR, FATAL, INFO, WARN

from headrace._compat.logs import (
    debug,
    error,
    exception,
    fatal,
    get_verbosity,
    info,
    log,
    log_every_n,
    log_first_n,
    log_if,
    set_verbosity,
    warning,
)
from headrace._framework import unsupported as _unsupported

vlog = log
warn = warning

__getattr__ = _unsupported.module_getattr(__name__)
