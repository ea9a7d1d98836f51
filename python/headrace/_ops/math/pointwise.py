"""Functions of each element. Those of several tensors broadcast them as NumPy does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Protocol

from headrace._framework import composite, dtypes
from headrace._framework.composite import elementwise
from headrace._framework.convert import convert_to_tensor, convert_together
from headrace._framework.ops import apply
from headrace._framework.tensor_shape import TensorShape
from headrace._ops.math.casts import cast


class _Unary(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Any: ...


class _Binary(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Any: ...


def _unary(python_name: str, op: str, doc: str) -> _Unary:
    def function(x: Any, name: str | None = None) -> Any:
        return apply(op, x)

    function.__name__, function.__qualname__, function.__doc__ = python_name, python_name, doc
    return function


def _binary(python_name: str, op: str, doc: str) -> _Binary:
    def function(x: Any, y: Any, name: str | None = None) -> Any:
        return apply(op, x, y)

    function.__name__, function.__qualname__, function.__doc__ = python_name, python_name, doc
    return function


acos = _unary("acos", "Acos", "The inverse cosine.")
acosh = _unary("acosh", "Acosh", "The inverse hyperbolic cosine.")
asin = _unary("asin", "Asin", "The inverse sine.")
asinh = _unary("asinh", "Asinh", "The inverse hyperbolic sine.")
atan = _unary("atan", "Atan", "The inverse tangent.")
atanh = _unary("atanh", "Atanh", "The inverse hyperbolic tangent.")
bessel_i0 = _unary("bessel_i0", "BesselI0", "The modified Bessel function of order 0.")
bessel_i0e = _unary("bessel_i0e", "BesselI0e", "exp(-abs(x)) * bessel_i0(x).")
bessel_i1 = _unary("bessel_i1", "BesselI1", "The modified Bessel function of order 1.")
bessel_i1e = _unary("bessel_i1e", "BesselI1e", "exp(-abs(x)) * bessel_i1(x).")
ceil = _unary("ceil", "Ceil", "Rounds up.")
cos = _unary("cos", "Cos", "The cosine.")
cosh = _unary("cosh", "Cosh", "The hyperbolic cosine.")
digamma = _unary("digamma", "Digamma", "The derivative of `lgamma`.")
erf = _unary("erf", "Erf", "The error function.")
erfc = _unary("erfc", "Erfc", "1 - erf(x).")
erfinv = _unary("erfinv", "Erfinv", "The inverse of `erf`.")
exp = _unary("exp", "Exp", "e to the power x.")
expm1 = _unary("expm1", "Expm1", "exp(x) - 1, accurate near 0.")
floor = _unary("floor", "Floor", "Rounds down.")
invert = _unary("invert", "Invert", "Flips every bit.")
is_finite = _unary("is_finite", "IsFinite", "Whether x is neither infinite nor NaN.")
is_inf = _unary("is_inf", "IsInf", "Whether x is infinite.")
is_nan = _unary("is_nan", "IsNan", "Whether x is NaN.")
lgamma = _unary("lgamma", "Lgamma", "The logarithm of the gamma function's magnitude.")
log = _unary("log", "Log", "The natural logarithm.")
log1p = _unary("log1p", "Log1p", "log(1 + x), accurate near 0.")
logical_not = _unary("logical_not", "LogicalNot", "Not x.")
ndtri = _unary("ndtri", "Ndtri", "The quantile of the standard normal distribution.")
negative = _unary("negative", "Neg", "-x.")
reciprocal = _unary("reciprocal", "Reciprocal", "1 / x.")
rint = _unary("rint", "Rint", "Rounds a float to the nearest integer, and halves to the even one.")
round = _unary("round", "Round", "Rounds to the nearest integer, and halves to the even one.")
rsqrt = _unary("rsqrt", "Rsqrt", "1 / sqrt(x).")
sigmoid = _unary("sigmoid", "Sigmoid", "1 / (1 + exp(-x)).")
sign = _unary("sign", "Sign", "x / abs(x), or 0 for 0.")
sin = _unary("sin", "Sin", "The sine.")
sinh = _unary("sinh", "Sinh", "The hyperbolic sine.")
sqrt = _unary("sqrt", "Sqrt", "The square root.")
square = _unary("square", "Square", "x * x.")
tan = _unary("tan", "Tan", "The tangent.")
tanh = _unary("tanh", "Tanh", "The hyperbolic tangent.")

add = _binary("add", "AddV2", "x + y, which joins strings.")
bitwise_and = _binary("bitwise_and", "BitwiseAnd", "The bits set in both.")
bitwise_or = _binary("bitwise_or", "BitwiseOr", "The bits set in either.")
bitwise_xor = _binary("bitwise_xor", "BitwiseXor", "The bits set in exactly one.")
equal = _binary("equal", "Equal", "x == y.")
floordiv = _binary("floordiv", "FloorDiv", "x / y, rounded down.")
floormod = _binary("floormod", "FloorMod", "The remainder of `floordiv`, which has the sign of y.")
greater = _binary("greater", "Greater", "x > y.")
greater_equal = _binary("greater_equal", "GreaterEqual", "x >= y.")
left_shift = _binary("left_shift", "LeftShift", "x << y.")
less = _binary("less", "Less", "x < y.")
less_equal = _binary("less_equal", "LessEqual", "x <= y.")
logical_and = _binary("logical_and", "LogicalAnd", "x and y.")
logical_or = _binary("logical_or", "LogicalOr", "x or y.")
maximum = _binary("maximum", "Maximum", "The larger, or NaN if either is.")
minimum = _binary("minimum", "Minimum", "The smaller, or NaN if either is.")
multiply = _binary("multiply", "Mul", "x * y.")
multiply_no_nan = _binary("multiply_no_nan", "MulNoNan", "x * y, or 0 where y is 0.")
not_equal = _binary("not_equal", "NotEqual", "x != y.")
pow = _binary("pow", "Pow", "x to the power y.")
realdiv = _binary("realdiv", "RealDiv", "x / y, in the operands' own dtype.")
right_shift = _binary("right_shift", "RightShift", "x >> y, which keeps the sign.")
squared_difference = _binary("squared_difference", "SquaredDifference", "The square of abs(x - y).")
subtract = _binary("subtract", "Sub", "x - y.")
truncatediv = _binary("truncatediv", "TruncateDiv", "x / y, rounded toward zero.")
truncatemod = _binary("truncatemod", "TruncateMod", "The remainder of `truncatediv`, which has the sign of x.")
xdivy = _binary("xdivy", "Xdivy", "x / y, or 0 where x is 0.")
xlog1py = _binary("xlog1py", "Xlog1py", "x * log1p(y), or 0 where x is 0.")
xlogy = _binary("xlogy", "Xlogy", "x * log(y), or 0 where x is 0.")


@elementwise(1)
def abs(x: Any, name: str | None = None) -> Any:
    """The magnitude, which is real."""
    x = convert_to_tensor(x)
    return apply("ComplexAbs", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else apply("Abs", x)


@elementwise(1)
def angle(input: Any, name: str | None = None) -> Any:
    """The argument of a complex number, in [-pi, pi]."""
    x = convert_to_tensor(input)
    return apply("Angle", x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else cast(x < 0, x.dtype) * math.pi


@elementwise(1)
def conj(x: Any, name: str | None = None) -> Any:
    """The complex conjugate."""
    x = convert_to_tensor(x)
    if not x.dtype.is_numeric:
        raise TypeError(f"Expected a tensor of numbers, got one of dtype {x.dtype.name}")
    return apply("Conj", x) if x.dtype.is_complex else x


def atan2(y: Any, x: Any, name: str | None = None) -> Any:
    """The angle of the point (x, y), in [-pi, pi]."""
    return apply("Atan2", y, x)


def igamma(a: Any, x: Any, name: str | None = None) -> Any:
    """The regularized lower incomplete gamma function."""
    return apply("Igamma", a, x)


def igammac(a: Any, x: Any, name: str | None = None) -> Any:
    """1 - igamma(a, x)."""
    return apply("Igammac", a, x)


def nextafter(x1: Any, x2: Any, name: str | None = None) -> Any:
    """The float next to x1 in the direction of x2."""
    return apply("NextAfter", x1, x2)


def _as_inexact(x: Any, y: Any) -> list[Any]:
    x, y = convert_together([x, y])
    if x.dtype is not y.dtype:
        raise TypeError(f"Cannot divide {x.dtype.name} by {y.dtype.name}; cast one of them")
    if not x.dtype.is_integer:
        return [x, y]
    return [cast(operand, dtypes.float32 if x.dtype.size <= 2 else dtypes.float64) for operand in (x, y)]


@elementwise(2)
def truediv(x: Any, y: Any, name: str | None = None) -> Any:
    """x / y. Integers of up to 16 bits give float32, and wider ones float64."""
    return apply("RealDiv", *_as_inexact(x, y))


@elementwise(2)
def divide_no_nan(x: Any, y: Any, name: str | None = None) -> Any:
    """x / y, or 0 where y is 0."""
    return apply("DivNoNan", *_as_inexact(x, y))


def reciprocal_no_nan(x: Any, name: str | None = None) -> Any:
    """1 / x, or 0 where x is 0."""
    return apply("DivNoNan", 1, x)


@elementwise(2)
def logical_xor(x: Any, y: Any, name: str = "LogicalXor") -> Any:
    """Whether exactly one of the two is true."""
    return not_equal(convert_to_tensor(x, dtypes.bool), convert_to_tensor(y, dtypes.bool))


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    """scalar * x, where the first is checked to be a scalar."""
    if (shape := convert_to_tensor(scalar).shape).rank != 0:
        raise ValueError(f"Expected a scalar, got a tensor of shape {shape}")
    return multiply(scalar, x)


def softplus(features: Any, name: str | None = None) -> Any:
    """log(1 + exp(x))."""
    return apply("Softplus", features)


def softsign(features: Any, name: str | None = None) -> Any:
    """x / (1 + abs(x))."""
    return apply("Softsign", features)


def log_sigmoid(x: Any, name: str | None = None) -> Any:
    """log(sigmoid(x)), without overflow."""
    return -softplus(negative(x))


@elementwise(1)
def erfcinv(x: Any, name: str | None = None) -> Any:
    """The inverse of `erfc`."""
    return ndtri(convert_to_tensor(x) * 0.5) * -math.sqrt(0.5)


def add_n(inputs: Sequence[Any], name: str | None = None) -> Any:
    """The sum of tensors of one shape and dtype."""
    inputs = list(inputs)
    if not inputs:
        raise ValueError("Expected at least one tensor to add")
    if (found := composite.find(inputs)) is not None:
        return found._map_elementwise(lambda *flat: apply("AddN", flat), inputs)
    return apply("AddN", inputs)


def accumulate_n(inputs: Sequence[Any], shape: Any = None, tensor_dtype: Any = None, name: str | None = None) -> Any:
    """`add_n`, with a check of the result's shape and dtype."""
    total = add_n(inputs)
    if tensor_dtype is not None and total.dtype != tensor_dtype:
        raise TypeError(f"Expected tensors of dtype {dtypes.as_dtype(tensor_dtype).name}, got {total.dtype.name}")
    total.set_shape(TensorShape(shape))
    return total


def polyval(coeffs: Sequence[Any], x: Any, name: str | None = None) -> Any:
    """The polynomial at x whose coefficients are listed from the highest power down."""
    if not isinstance(coeffs, list):
        raise ValueError(f"Expected a list of coefficients, got a {type(coeffs).__name__}")
    x, *terms = convert_together([x, *coeffs])
    result = terms[0] if terms else apply("ZerosLike", x)
    for term in terms[1:]:
        result = term + result * x
    return result


@elementwise(1)
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """Limits each element to a range, whose ends broadcast to the shape of `t`."""
    t = convert_to_tensor(t)
    clipped = maximum(minimum(t, clip_value_max), clip_value_min)
    if not t.shape.is_compatible_with(clipped.shape):
        raise ValueError(f"The limits must broadcast to shape {t.shape}, but they make it {clipped.shape}")
    return clipped
