"""Devices and threads, as far as input code asks about them."""

from headrace._compat.devices import (
    LogicalDevice,
    PhysicalDevice,
    list_logical_devices,
    list_physical_devices,
    set_visible_devices,
)
from headrace._framework import unsupported as _unsupported
from headrace.config import experimental, threading

get_visible_devices = list_physical_devices

__getattr__ = _unsupported.module_getattr(__name__)
