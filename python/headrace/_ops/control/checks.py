"""Assertions. One that is seen to fail while tracing raises then; the others check each element."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from headrace._framework import dtypes, errors
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor, get_static_value
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.control.values import as_graph_value


def Assert(condition: Any, data: Iterable[Any], summarize: int | None = None, name: str | None = None) -> None:
    """Fails with `data`, up to `summarize` entries of each, unless `condition` holds."""
    apply("Assert", condition, [_values(item) for item in data], summarize=summarize)


def _values(x: Any) -> Any:
    """The entries of a ragged or sparse tensor, and anything else as it is."""
    return getattr(x, "flat_values", getattr(x, "values", x)) if isinstance(x, CompositeTensor) else x


def _prefixed(message: Any, text: str) -> str:
    return f"{message}: {text}" if message else text


def _require_all(holds: Any, claim: str, operands: Mapping[str, Any], message: Any, summarize: int | None) -> None:
    holds = apply("All", apply("Reshape", _values(holds), [-1]), 0)
    known = get_static_value(holds)
    if known:
        return
    text = f"Condition {claim} did not hold."
    shown = {name: get_static_value(_values(value)) for name, value in operands.items()}
    if known is not None and all(value is not None for value in shown.values()):
        details = "".join(f" {name} = {np.asarray(value)}" for name, value in shown.items())
        raise errors.InvalidArgumentError(None, None, _prefixed(get_static_value(message), text + details))
    data = [part for name, value in operands.items() for part in (f"{name} =", value)]
    Assert(holds, [*([] if message is None else [message]), text, *data], summarize)


def _compare(relation: Callable[[Any, Any], Any], symbol: str, x: Any, y: Any, message: Any, summarize: Any) -> None:
    if not isinstance(x, CompositeTensor) and not isinstance(y, CompositeTensor):
        x, y = convert_together([x, y])
    if relation in (operator.eq, operator.ne):  # The operators let shapes that do not broadcast pass.
        holds = apply("Equal" if relation is operator.eq else "NotEqual", x, y)
    else:
        holds = relation(x, y)
    _require_all(holds, f"x {symbol} y", {"x": x, "y": y}, message, summarize)


def _binary(relation: Callable[[Any, Any], Any], symbol: str) -> Callable[..., None]:
    def check(x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> None:
        _compare(relation, symbol, x, y, message, summarize)

    check.__doc__ = f"Fails unless x {symbol} y everywhere."
    return check


def _unary(relation: Callable[[Any, Any], Any], symbol: str) -> Callable[..., None]:
    def check(x: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> None:
        x = convert_to_tensor(_values(x))
        _require_all(relation(x, 0), f"x {symbol} 0", {"x": x}, message, summarize)

    check.__doc__ = f"Fails unless x {symbol} 0 everywhere."
    return check


assert_equal = _binary(operator.eq, "==")
assert_less = _binary(operator.lt, "<")
assert_less_equal = _binary(operator.le, "<=")
assert_greater = _binary(operator.gt, ">")
assert_greater_equal = _binary(operator.ge, ">=")
assert_negative = _unary(operator.lt, "<")
assert_non_positive = _unary(operator.le, "<=")
assert_positive = _unary(operator.gt, ">")
assert_non_negative = _unary(operator.ge, ">=")


def assert_none_equal(
    x: Any, y: Any, summarize: int | None = None, message: Any = None, name: str | None = None
) -> None:
    """Fails unless x != y everywhere."""
    _compare(operator.ne, "!=", x, y, message, summarize)


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Fails unless |x - y| <= atol + rtol * |y| everywhere. Both default to ten times the dtype's epsilon."""
    x, y = convert_together([x, y])
    real = x.dtype.real_dtype
    default = 10 * (2.0**-7 if real is dtypes.bfloat16 else float(np.finfo(real.as_numpy_dtype).eps))
    rtol, atol = (convert_to_tensor(default if given is None else given, real) for given in (rtol, atol))
    _require_all(abs(x - y) <= atol + rtol * abs(y), "x is near y", {"x": x, "y": y}, message, summarize)


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """Returns `tensor`, and fails if it has a NaN or an infinity."""
    return apply("CheckNumerics", tensor, message=message)


def assert_all_finite(x: Any, message: str, name: str | None = None) -> Tensor:
    """Returns `x`, and fails if it has a NaN or an infinity."""
    return check_numerics(x, message)


def _require_rank(x: Any, ranks: Iterable[Any], at_least: bool, message: Any) -> None:
    x = as_graph_value(x)
    wanted = [convert_to_tensor(rank) for rank in ranks]
    for rank in wanted:
        if rank.dtype is not dtypes.int32:
            raise TypeError(f"A rank must be int32, not {rank.dtype.name}")
        if rank.shape.rank not in (0, None):
            raise ValueError(f"A rank must be a scalar, but has shape {rank.shape}")
    actual = apply("Rank", x) if x.shape.rank is None else convert_to_tensor(x.shape.rank)
    holds = apply("Any", actual >= wanted if at_least else apply("Equal", actual, wanted), 0)
    text = "The tensor must have rank" + " at least" * at_least
    if (known := get_static_value(holds)) is None:
        Assert(holds, [_prefixed(message, text), wanted, "but has rank", actual], summarize=-1)
    elif not known:
        shown = " or ".join(str(get_static_value(rank)) for rank in wanted)
        raise ValueError(_prefixed(message, f"{text} {shown}, but has shape {x.shape}"))


def assert_rank(x: Any, rank: Any, message: Any = None, name: str | None = None) -> None:
    """Fails unless `x` has this rank."""
    _require_rank(x, [rank], False, message)


def assert_rank_at_least(x: Any, rank: Any, message: Any = None, name: str | None = None) -> None:
    """Fails unless `x` has this rank or a higher one."""
    _require_rank(x, [rank], True, message)


def assert_rank_in(x: Any, ranks: Iterable[Any], message: Any = None, name: str | None = None) -> None:
    """Fails unless `x` has one of these ranks."""
    _require_rank(x, ranks, False, message)


def assert_scalar(tensor: Any, message: Any = None, name: str | None = None) -> None:
    """Raises ValueError unless `tensor` is known to be a scalar."""
    if (shape := convert_to_tensor(tensor).shape).rank != 0:
        raise ValueError(_prefixed(message, f"Expected a scalar, got shape {shape}"))


def assert_shapes(
    shapes: Any, data: Any = None, summarize: int | None = None, message: Any = None, name: str | None = None
) -> None:
    """Checks pairs of a tensor and its sizes. A size is a number, a symbol, or None or "." for any.

    Equal symbols stand for equal sizes. A first entry of `...` or "*" stands for any leading
    dimensions, and a scalar counts as having shape [1].
    """
    symbols: dict[Any, Any] = {}
    for x, wanted in shapes.items() if isinstance(shapes, Mapping) else shapes:
        if wanted is None or (isinstance(wanted, TensorShape) and wanted.rank is None):
            continue
        x, wanted = as_graph_value(x), list(wanted)
        is_open = [size is ... or (isinstance(size, str) and size == "*") for size in wanted]
        if any(is_open[1:]):
            raise ValueError(f"Only the first entry of a shape may stand for several dimensions: {wanted}")
        sizes = wanted[any(is_open) :]
        if any(is_open):
            assert_rank_at_least(x, len(sizes) if len(sizes) > 1 else 0, message)
        else:
            assert_rank_in(x, [len(sizes)] if len(sizes) > 1 else [0, 1], message)
        dynamic = apply("ConcatV2", [[1], apply("Shape", x) if isinstance(x, Tensor) else _sparse_shape(x)], 0)
        sizes = sizes or [1]
        for axis, size in enumerate(sizes, -len(sizes)):
            if size is None or (isinstance(size, str) and size == "."):
                continue
            actual = dynamic[axis] if not x.shape.rank or x.shape[axis] is None else x.shape[axis]
            if isinstance(size, str) and not size.isdigit():
                expected = symbols.setdefault(size, actual)
            else:
                expected = apply("Cast", size, DstT=dtypes.int32) if isinstance(size, Tensor) else int(size)
            text = _prefixed(message, f"Dimension {axis} of a tensor of shape {x.shape} must fit {wanted}")
            holds = apply("Equal", actual, expected)
            if (known := get_static_value(holds)) is None:
                Assert(holds, [text, "and have size", expected, "not", actual] if data is None else data, summarize)
            elif not known:
                raise ValueError(f"{text} and have size {get_static_value(expected)}")


def _sparse_shape(x: Any) -> Tensor:
    return apply("Cast", x.dense_shape, DstT=dtypes.int32)


def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: str | None = None) -> None:
    """Raises TypeError unless `tensor` has this dtype."""
    if (dtype := as_graph_value(tensor).dtype) != tf_type:
        raise TypeError(_prefixed(message, f"The tensor must be {dtypes.as_dtype(tf_type).name}, not {dtype.name}"))


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> None:
    """Raises TypeError unless `x` has an integer dtype."""
    if not (dtype := as_graph_value(x).dtype).is_integer:
        raise TypeError(_prefixed(message, f"The tensor must have an integer dtype, not {dtype.name}"))


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: Any = None) -> dtypes.DType:
    """The one floating dtype that the tensors and `dtype` share; float32 if there is neither."""
    found = {tensor.dtype for tensor in tensors or () if tensor is not None}
    found = found | {dtypes.as_dtype(dtype)} if dtype is not None else found or {dtypes.float32}
    if len(found) != 1 or not next(iter(found)).is_floating:
        raise ValueError(f"Expected one floating dtype, got {sorted(each.name for each in found)}")
    return found.pop()


def assert_proper_iterable(values: Any) -> None:
    """Raises TypeError unless `values` is an iterable other than a tensor, an array or text."""
    if isinstance(values, (Tensor, CompositeTensor, np.ndarray, str, bytes)) or not isinstance(values, Iterable):
        raise TypeError(f"Expected an iterable such as a list, got a {type(values).__name__}")


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether `tensor` is a dense tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype.is_numeric
