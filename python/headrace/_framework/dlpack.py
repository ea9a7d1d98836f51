"""TensorFlow's functions for DLPack capsules. A tensor also has `__dlpack__`, which other libraries prefer."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework.convert import convert_to_tensor
from headrace._framework.tensor import DLPACK_CPU, Tensor


class _Exporter:
    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: Any) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU


def to_dlpack(tf_tensor: Any) -> Any:
    """A capsule over the tensor's memory."""
    return convert_to_tensor(tf_tensor).__dlpack__()


def from_dlpack(dlcapsule: Any) -> Tensor:
    """A copy of the array in a capsule, or of an object with `__dlpack__`. It must be in the host's memory."""
    return convert_to_tensor(np.from_dlpack(dlcapsule if hasattr(dlcapsule, "__dlpack__") else _Exporter(dlcapsule)))
