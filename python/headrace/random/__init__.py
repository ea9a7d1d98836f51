"""Random numbers. The distributions are TensorFlow's, but the draws are not."""

from headrace._framework import unsupported as _unsupported
from headrace._framework.random_seed import set_seed
from headrace._ops.random.generator import Generator, get_global_generator, set_global_generator
from headrace._ops.random.stateful import categorical, gamma, normal, poisson, shuffle, truncated_normal, uniform
from headrace._ops.random.stateless import (
    Algorithm,
    fold_in,
    split,
    stateless_binomial,
    stateless_categorical,
    stateless_gamma,
    stateless_normal,
    stateless_parameterized_truncated_normal,
    stateless_poisson,
    stateless_truncated_normal,
    stateless_uniform,
)
from headrace.random import experimental

__getattr__ = _unsupported.module_getattr(__name__)
