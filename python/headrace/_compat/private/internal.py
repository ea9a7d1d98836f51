"""tf.__internal__"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from headrace._compat.private import tracking as tracking
from headrace._framework.composite import CompositeTensor as CompositeTensor
from headrace._framework.tensor import get_static_value
from headrace._ops.control.branches import cond


class _TensorLike:
    """A base of Keras's variables, which convert to tensors as arrays do."""


def _smart_cond(pred: Any, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: str | None = None) -> Any:
    """`cond`, which calls only one of the functions if `pred` is known."""
    if (known := get_static_value(pred)) is None:
        return cond(pred, true_fn, false_fn)
    return true_fn() if known else false_fn()


smart_cond = SimpleNamespace(smart_cond=_smart_cond)
types = SimpleNamespace(Tensor=_TensorLike)
