"""Each op that headrace shares with TensorFlow, as a function of keyword arguments."""

from typing import Any as _Any

from headrace._compat import raw_ops as _raw_ops
from headrace._framework import unsupported as _unsupported

__dir__ = _raw_ops.public_names


def __getattr__(name: str) -> _Any:
    return _raw_ops.function_for(name) if name in __dir__() else _unsupported.module_getattr(__name__)(name)
