"""What Python's operators do to tensors, under the names of the `operator` module."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes, errors
from headrace._framework.composite import CompositeTensor
from headrace._framework.operators import apply_operator
from headrace._framework.ops import apply
from headrace._framework.tensor import is_tensor
from headrace._ops.math import pointwise, products

add = pointwise.add
sub = pointwise.subtract
mul = pointwise.multiply
truediv = pointwise.truediv
floordiv = pointwise.floordiv
mod = pointwise.floormod
pow = pointwise.pow
matmul = products.matmul
lt = pointwise.less
le = pointwise.less_equal
gt = pointwise.greater
ge = pointwise.greater_equal
neg = pointwise.negative
abs = pointwise.abs


def _is_logical(*operands: Any) -> bool:
    return next(filter(is_tensor, operands)).dtype is dtypes.bool


def and_(x: Any, y: Any) -> Any:
    return pointwise.logical_and(x, y) if _is_logical(x, y) else pointwise.bitwise_and(x, y)


def or_(x: Any, y: Any) -> Any:
    return pointwise.logical_or(x, y) if _is_logical(x, y) else pointwise.bitwise_or(x, y)


def xor(x: Any, y: Any) -> Any:
    return pointwise.logical_xor(x, y) if _is_logical(x, y) else pointwise.bitwise_xor(x, y)


def invert(x: Any) -> Any:
    return pointwise.logical_not(x) if _is_logical(x) else pointwise.invert(x)


def _compare(op: str, x: Any, y: Any, if_shapes_differ: bool) -> Any:
    try:
        return apply(op, x, y, incompatible_shape_error=False)
    except errors.InvalidArgumentError as error:
        # Ragged tensors are broadcast before the op sees them.
        if "broadcast" in error.message and (isinstance(x, CompositeTensor) or isinstance(y, CompositeTensor)):
            return if_shapes_differ
        raise


def eq(x: Any, y: Any) -> Any:
    return y is not None and _compare("Equal", x, y, False)


def ne(x: Any, y: Any) -> Any:
    return y is None or _compare("NotEqual", x, y, True)


@apply_operator.define
def _apply_operator(name: str, *operands: Any) -> Any:
    return globals()[name](*operands)
