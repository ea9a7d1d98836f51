"""What code calls in order to run under both major versions of TensorFlow."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

integral_types = (numbers.Integral, np.integer)
real_types = (numbers.Real, np.integer, np.floating)
complex_types = (numbers.Complex, np.number)


def enable_v2_behavior() -> None:
    """Does nothing: this is the only behaviour."""


def enable_eager_execution() -> None:
    """Does nothing: ops outside a dataset's functions always run at once."""


def dimension_value(dimension: int | None) -> int | None:
    """A size of a TensorShape, which is already an int or None."""
    return dimension


def dimension_at_index(shape: Any, index: int) -> int | None:
    """`shape[index]`."""
    size: int | None = shape[index]
    return size
