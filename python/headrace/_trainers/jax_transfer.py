"""From NumPy to JAX's devices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from headrace._trainers.devices import Transfer
from headrace._trainers.narrowing import NarrowingCheck


def range_check(element_spec: Any) -> Callable[[Sequence[Any]], None]:
    """What refuses a flattened element with a value that JAX would change."""
    check = NarrowingCheck(element_spec, "JAX", 'jax.config.update("jax_enable_x64", True)')

    def check_if_narrowed(leaves: Sequence[Any]) -> None:
        # Asked each time, since `jax.enable_x64` changes it for a block.
        if jax.dtypes.canonicalize_dtype(np.int64) != np.int64:
            check(leaves)

    return check_if_narrowed


def transfer_to(device: Any) -> Transfer:
    if not isinstance(device, jax.sharding.Sharding):
        return lambda arrays: jax.device_put(arrays, device).copy

    def transfer(arrays: list[Any]) -> Callable[[], list[Any]]:
        try:
            if device.is_fully_addressable:
                return list(jax.device_put(arrays, device)).copy
            return [jax.make_array_from_process_local_data(device, array) for array in arrays].copy
        except ValueError as error:
            shapes = ", ".join(str(np.shape(array)) for array in arrays)
            error.add_note(f"The element has the shapes {shapes}. For a short last batch, use drop_remainder=True.")
            raise

    return transfer
