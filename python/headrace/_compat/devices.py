"""What input code asks about devices, mostly to keep TensorFlow off the accelerators. Here there is only the CPU."""

from __future__ import annotations

from typing import Any, NamedTuple

from headrace import _core


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    name: str
    device_type: str


_CPU = PhysicalDevice("/physical_device:CPU:0", "CPU")
_is_deterministic = False


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """The CPU, unless another type is asked for."""
    return [_CPU] if device_type in (None, "CPU") else []


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    """The CPU, unless another type is asked for."""
    return [LogicalDevice("/device:CPU:0", "CPU") for _ in list_physical_devices(device_type)]


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """Accepts any choice among the devices that exist. The CPU stays in use."""
    for device in devices if type(devices) in (list, tuple) else [devices]:
        if device != _CPU:
            raise ValueError(f"Unknown device {device!r}; the only one is {_CPU}")


def set_memory_growth(device: Any, enable: bool) -> None:
    """Always fails, since it applies only to a GPU."""
    raise ValueError(f"Memory growth is a setting of GPUs, and {device!r} is none")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """False: headrace uses none, whatever the machine has."""
    return False


def gpu_device_name() -> str:
    """The empty string, which means that there is none."""
    return ""


def is_built_for_gpus() -> bool:
    """False."""
    return False


def set_device_switch(enabled: Any = True) -> None:
    """Has no meaning here: the setting concerns only accelerators, or the choice between devices."""


def enable_op_determinism() -> None:
    """Gives every later iterator the pass `make_deterministic`, which overrides `deterministic=False`."""
    global _is_deterministic
    _core.set_op_determinism(True)
    _is_deterministic = True


def is_op_determinism_enabled() -> bool:
    return _is_deterministic


def set_parallelism_threads(num_threads: int) -> None:
    """Has no meaning here: an op runs on its caller's thread. `Options.autotune.cpu_budget` limits a pipeline."""
