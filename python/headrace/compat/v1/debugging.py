"""`debugging` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling, v1_ops as _ops
from headrace._compat.spelling import respelled as _respelled
from headrace._framework import unsupported as _unsupported
from headrace.math import (
    is_finite as is_finite,
    is_inf as is_inf,
    is_nan as is_nan,
    is_non_decreasing as is_non_decreasing,
    is_strictly_increasing as is_strictly_increasing,
)

assert_equal = _ops.assertion(_tf.debugging.assert_equal, _tf.equal)
assert_greater = _ops.assertion(_tf.debugging.assert_greater, _tf.greater)
assert_greater_equal = _ops.assertion(_tf.debugging.assert_greater_equal, _tf.greater_equal)
assert_less = _ops.assertion(_tf.debugging.assert_less, _tf.less)
assert_less_equal = _ops.assertion(_tf.debugging.assert_less_equal, _tf.less_equal)
assert_none_equal = _ops.assertion(_tf.debugging.assert_none_equal, _tf.not_equal)
assert_negative = _ops.assertion(_tf.debugging.assert_negative, lambda x: x < 0, "x")
assert_non_negative = _ops.assertion(_tf.debugging.assert_non_negative, lambda x: x >= 0, "x")
assert_non_positive = _ops.assertion(_tf.debugging.assert_non_positive, lambda x: x <= 0, "x")
assert_positive = _ops.assertion(_tf.debugging.assert_positive, lambda x: x > 0, "x")
assert_rank = _ops.rank_assertion(_tf.debugging.assert_rank)
assert_rank_at_least = _ops.rank_assertion(_tf.debugging.assert_rank_at_least)
assert_rank_in = _ops.rank_assertion(_tf.debugging.assert_rank_in, "ranks")
assert_all_finite = _respelled(_tf.debugging.assert_all_finite, "t msg name x message", t="x", msg="message")
# Its message always shows the operands, so `data` has no meaning here.
assert_near = _respelled(_tf.debugging.assert_near, "x y rtol atol data summarize message name", data=None)
assert_scalar = _respelled(_tf.debugging.assert_scalar, "tensor name message")

_spelling.inherit(__name__, _tf.debugging)
__getattr__ = _unsupported.module_getattr(__name__)
