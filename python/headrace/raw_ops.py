"""Each op that headrace shares with TensorFlow, as a function of keyword arguments."""

from headrace._compat import raw_ops as _raw_ops

__dir__ = _raw_ops.public_names
__getattr__ = _raw_ops.module_getattr(__name__)
