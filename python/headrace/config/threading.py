"""The sizes of TensorFlow's thread pools for ops."""

from headrace._compat import devices as _devices
from headrace._framework import unsupported as _unsupported

set_inter_op_parallelism_threads = set_intra_op_parallelism_threads = _devices.set_parallelism_threads

_unsupported.explain_missing_names(__name__)
