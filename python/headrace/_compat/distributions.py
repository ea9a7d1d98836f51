"""The distribution that input code draws mixing weights from."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.tensor import Tensor
from headrace._ops.array.constructors import ones_like
from headrace._ops.array.joining import stack
from headrace._ops.array.shapes import reshape
from headrace._ops.control.checks import assert_positive
from headrace._ops.math.casts import cast
from headrace._ops.math.pointwise import minimum, sqrt
from headrace._ops.random import stateful


class Beta:
    """The beta distribution, whose mean is `concentration1` over the sum of both.

    Its moments always exist, so `allow_nan_stats` has no meaning here.
    """

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        self.concentration1, self.concentration0 = convert_together([concentration1, concentration0], dtypes.float32)
        self.total_concentration = self.concentration1 + self.concentration0
        self.dtype = self.total_concentration.dtype
        self.name = name
        if validate_args:
            lower = minimum(self.concentration1, self.concentration0)
            assert_positive(lower, message="The concentrations must be positive")

    def sample(self, sample_shape: Any = (), seed: int | None = None, name: str = "sample") -> Tensor:
        """Draws of shape `sample_shape` followed by the concentrations' shape."""
        shape = reshape(convert_to_tensor(sample_shape, dtype_hint=dtypes.int32), [-1])
        ones = ones_like(self.total_concentration)
        # One op draws both, since two with the same seed would draw alike. A small concentration's
        # draws underflow in float32.
        pairs = cast(stack([self.concentration1 * ones, self.concentration0 * ones], -1), dtypes.float64)
        draws = stateful.gamma(shape, pairs, dtype=dtypes.float64, seed=seed)
        return cast(draws[..., 0] / (draws[..., 0] + draws[..., 1]), self.dtype)

    def mean(self, name: str = "mean") -> Tensor:
        return self.concentration1 / self.total_concentration

    def variance(self, name: str = "variance") -> Tensor:
        return self.mean() * (1 - self.mean()) / (1 + self.total_concentration)

    def stddev(self, name: str = "stddev") -> Tensor:
        return sqrt(self.variance())
