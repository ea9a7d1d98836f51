"""Random numbers. The distributions are TensorFlow's, but the draws are not."""

from headrace._framework import unsupported as _unsupported
from headrace._framework.random_seed import set_seed as set_seed
from headrace._ops.random.generator import (
    Generator as Generator,
    get_global_generator as get_global_generator,
    set_global_generator as set_global_generator,
)
from headrace._ops.random.stateful import (
    categorical as categorical,
    gamma as gamma,
    normal as normal,
    poisson as poisson,
    shuffle as shuffle,
    truncated_normal as truncated_normal,
    uniform as uniform,
)
from headrace._ops.random.stateless import (
    Algorithm as Algorithm,
    fold_in as fold_in,
    split as split,
    stateless_binomial as stateless_binomial,
    stateless_categorical as stateless_categorical,
    stateless_gamma as stateless_gamma,
    stateless_normal as stateless_normal,
    stateless_parameterized_truncated_normal as stateless_parameterized_truncated_normal,
    stateless_poisson as stateless_poisson,
    stateless_truncated_normal as stateless_truncated_normal,
    stateless_uniform as stateless_uniform,
)
from headrace.random import experimental as experimental

_unsupported.explain_missing_names(__name__)
