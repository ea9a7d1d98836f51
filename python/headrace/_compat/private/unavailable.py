"""Stands for the module that Keras imports to multiply two sparse matrices."""

from __future__ import annotations

from typing import NoReturn


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"{name} is not supported by headrace, which has no matmul of two sparse tensors. Make one factor dense."
    )
