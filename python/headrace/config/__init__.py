"""Limits on input; devices and threads, as far as input code asks about them."""

from headrace._compat import devices as _devices
from headrace._compat.devices import (
    LogicalDevice as LogicalDevice,
    PhysicalDevice as PhysicalDevice,
    list_logical_devices as list_logical_devices,
    list_physical_devices as list_physical_devices,
    set_visible_devices as set_visible_devices,
)
from headrace._framework import unsupported as _unsupported
from headrace._framework.limits import get_limits as get_limits, set_limits as set_limits
from headrace._ops.control.function import run_functions_eagerly as run_functions_eagerly
from headrace.config import experimental as experimental, threading as threading

get_visible_devices = list_physical_devices
experimental_run_functions_eagerly = run_functions_eagerly
set_soft_device_placement = _devices.set_device_switch

_unsupported.explain_missing_names(__name__)
