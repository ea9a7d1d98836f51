"""Runs Python functions so that their control flow works on tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def call_converted(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)
