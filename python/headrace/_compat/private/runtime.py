"""What Keras asks of TensorFlow's eager context and configuration."""

from __future__ import annotations

from types import SimpleNamespace

from headrace._compat.devices import is_op_determinism_enabled as is_op_determinism_enabled
from headrace._framework.context import executing_eagerly as executing_eagerly


def context() -> SimpleNamespace:
    """There is no cache of kernels to clear."""
    return SimpleNamespace(clear_kernel_cache=lambda: None)


def async_wait() -> None:
    """Eager ops have finished when they return."""
