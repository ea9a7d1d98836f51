"""The older names of some random ops."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.random.generator import Generator, get_global_generator, set_global_generator
from headrace._ops.random.stateless import Algorithm, index_shuffle, stateless_shuffle
from headrace._ops.random.stateless import fold_in as stateless_fold_in
from headrace._ops.random.stateless import split as stateless_split

__getattr__ = _unsupported.module_getattr(__name__)
