"""The older names of some random ops."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.random.generator import (
    Generator as Generator,
    get_global_generator as get_global_generator,
    set_global_generator as set_global_generator,
)
from headrace._ops.random.stateless import (
    Algorithm as Algorithm,
    fold_in as _fold_in,
    index_shuffle as index_shuffle,
    split as _split,
    stateless_shuffle as stateless_shuffle,
)

stateless_fold_in = _fold_in
stateless_split = _split

_unsupported.explain_missing_names(__name__)
