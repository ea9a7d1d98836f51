"""From NumPy to PyTorch's tensors and devices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from headrace._trainers.devices import Transfer


def to_torch(value: Any) -> Any:
    """A tensor over the same memory. Strings and None stay as they are."""
    if not isinstance(value, (np.ndarray, np.generic)) or value.dtype == object:
        return value
    array = np.asarray(value)
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _on_own_stream(device: Any) -> Transfer:
    """Copies from pinned memory on a stream that does nothing else, so that they overlap the training step."""
    stream = torch.cuda.Stream(device)

    def transfer(arrays: list[Any]) -> Callable[[], list[Any]]:
        with torch.cuda.stream(stream):
            tensors = [to_torch(array).pin_memory().to(stream.device, non_blocking=True) for array in arrays]
        copied = stream.record_event()

        def arrive() -> list[Any]:
            user = torch.cuda.current_stream(stream.device)
            user.wait_event(copied)
            for tensor in tensors:
                # Or the allocator would give its memory to the next copy while the step still reads it.
                tensor.record_stream(user)
            return tensors

        return arrive

    return transfer


def transfer_to(device: Any) -> Transfer:
    device = torch.get_default_device() if device is None else torch.device(device)
    if device.type == "cuda":
        return _on_own_stream(device)
    return lambda arrays: [to_torch(array).to(device) for array in arrays].copy
