"""The older spellings of `config`, and determinism."""

from headrace._compat import devices as _devices
from headrace._compat.devices import (
    enable_op_determinism as enable_op_determinism,
    list_logical_devices as list_logical_devices,
    list_physical_devices as list_physical_devices,
    set_memory_growth as set_memory_growth,
    set_visible_devices as set_visible_devices,
)
from headrace._framework import unsupported as _unsupported

get_visible_devices = list_physical_devices
enable_tensor_float_32_execution = _devices.set_device_switch

_unsupported.explain_missing_names(__name__)
