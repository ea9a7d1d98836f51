"""How the stateful and the stateless ops treat their arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.dtypes import DType
from headrace._framework.tensor import Tensor, get_static_value
from headrace._ops.array.constructors import zeros_like
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import maximum


def as_shape(shape: Any) -> Tensor:
    return convert_to_tensor(shape, dtypes.int32 if isinstance(shape, (list, tuple)) and not shape else None)


def uniform_range(minval: Any, maxval: Any, dtype: DType) -> tuple[Tensor, Tensor]:
    if not (dtype.is_floating or dtype.is_integer):
        raise ValueError(f"Can draw only floats and integers, not {dtype.name}")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Drawing {dtype.name} needs a maxval")
    return convert_to_tensor(minval, dtype), convert_to_tensor(1 if maxval is None else maxval, dtype)


def _is_constant(x: Tensor, number: int) -> bool:
    return x.shape.rank == 0 and get_static_value(cast(x, dtypes.float64)) == number


def rescale(draws: Any, offset: Any, scale: Any) -> Any:
    """draws * scale + offset, without the steps that change nothing."""
    offset, scale = convert_to_tensor(offset, draws.dtype), convert_to_tensor(scale, draws.dtype)
    scaled = draws if _is_constant(scale, 1) else draws * scale
    return scaled if _is_constant(offset, 0) else scaled + offset


def gamma_parameters(alpha: Any, beta: Any, dtype: Any) -> tuple[Tensor, Tensor]:
    """`alpha` at the shape that both broadcast to, and `beta`."""
    rate = convert_to_tensor(1 if beta is None else beta, dtype)
    alpha = convert_to_tensor(alpha, dtype)
    return alpha if rate.shape.rank == 0 else alpha + zeros_like(rate), rate


def apply_rate(draws: Tensor, beta: Tensor) -> Any:
    """Gamma draws at that rate. They stay positive, so that their ratios and logarithms exist."""
    smallest = np.finfo("float32" if draws.dtype is dtypes.bfloat16 else draws.dtype.name).tiny
    return maximum(draws / beta, float(smallest))
