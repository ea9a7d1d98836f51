"""The older spellings of `config`, and determinism."""

from headrace._compat.devices import (
    enable_op_determinism,
    list_logical_devices,
    list_physical_devices,
    set_memory_growth,
    set_visible_devices,
)
from headrace._framework import unsupported as _unsupported

get_visible_devices = list_physical_devices

__getattr__ = _unsupported.module_getattr(__name__)
