"""The part of tf.experimental.numpy that `keras.ops` calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_together
from headrace._ops.array.gathering import where


def finfo(dtype: Any) -> Any:
    """NumPy's `finfo`, also for a dtype of tensors."""
    return np.finfo(dtypes.as_dtype(dtype).as_numpy_dtype)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    """For each element, that of the first choice whose condition holds. The choices must have one dtype."""
    if not condlist or len(condlist) != len(choicelist):
        raise ValueError(f"Expected one choice for each condition, not {len(choicelist)} for {len(condlist)}")
    *choices, result = convert_together([*choicelist, default])
    for condition, choice in zip(reversed(condlist), reversed(choices)):
        result = where(condition, choice, result)
    return result
