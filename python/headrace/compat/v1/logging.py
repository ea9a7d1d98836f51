"""Functions that write to `get_logger()`."""

from logging import DEBUG as DEBUG, ERROR as ERROR, FATAL as FATAL, INFO as INFO, WARN as WARN

from headrace._compat.logs import (
    debug as debug,
    error as error,
    exception as exception,
    fatal as fatal,
    flush as flush,
    get_verbosity as get_verbosity,
    info as info,
    log as log,
    log_every_n as log_every_n,
    log_first_n as log_first_n,
    log_if as log_if,
    set_verbosity as set_verbosity,
    warning as warning,
)
from headrace._framework import unsupported as _unsupported

vlog = log
warn = warning

_unsupported.explain_missing_names(__name__)
