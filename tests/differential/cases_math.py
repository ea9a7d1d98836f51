"""Elementwise ops, reductions, sorting, segments and products."""

import numpy as np
from draw import ALL, COMMON, FLOATS, INTEGERS, NUMBERS, REALS, SIGNED, Trial

INEXACT = (*FLOATS, "complex64", "complex128")


def _tolerance(dtype, slack=1):
    """For results that round more than once. A sum's error is relative to its terms, hence `slack`."""
    unit = {"float16": 4e-3, "float32": 2e-6, "complex64": 4e-6, "float64": 1e-12, "complex128": 1e-12}.get(dtype)
    return None if unit is None else (unit, unit * slack)


def _function(tf, name):
    return getattr(tf.math, name, None) or getattr(tf.bitwise, name, None) or getattr(tf, name)


def _pair(draw, dtype, **options):
    shape = draw.shape()
    return [draw.array(draw.broadcastable(shape), dtype, **options) for _ in range(2)]


def _axes(draw, rank):
    if rank == 0 or draw.random() < 0.25:
        return None
    if draw.flag():
        return draw.axis(rank)
    return [axis - rank * draw.flag() for axis in draw.sample(range(rank), draw.randint(0, rank))]


def exact_unary(tf, draw):
    name, dtypes = draw.choice(
        [(name, FLOATS) for name in ("ceil", "floor", "rint", "is_nan", "is_inf", "is_finite")]
        + [(name, SIGNED + FLOATS) for name in ("abs", "negative", "sign", "square")]
        + [("round", COMMON), ("invert", INTEGERS), ("logical_not", ["bool"])]
    )
    return Trial(_function(tf, name), [draw.array(draw.shape(), draw.choice(dtypes), extremes=True)], name)


def transcendental(tf, draw):
    name = draw.choice(
        [
            "acos",
            "acosh",
            "asin",
            "asinh",
            "atan",
            "atanh",
            "bessel_i0",
            "bessel_i0e",
            "bessel_i1",
            "bessel_i1e",
            "cos",
            "cosh",
            "digamma",
            "erf",
            "erfc",
            "erfcinv",
            "erfinv",
            "exp",
            "expm1",
            "lgamma",
            "log",
            "log1p",
            "log_sigmoid",
            "ndtri",
            "reciprocal",
            "reciprocal_no_nan",
            "rsqrt",
            "sigmoid",
            "sin",
            "sinh",
            "softplus",
            "softsign",
            "sqrt",
            "tan",
            "tanh",
        ]
    )
    dtype, limit = draw.choice(FLOATS), draw.choice([1, 8])
    x = draw.array(draw.shape(), dtype, -limit, limit)
    x.flat[:1] = draw.choice([0, 0.5, np.nan])
    return Trial(getattr(tf.math, name), [x], name, _tolerance(dtype, 10))


def complex_unary(tf, draw):
    name = draw.choice(
        [
            "abs",
            "angle",
            "conj",
            "cos",
            "exp",
            "imag",
            "log",
            "negative",
            "real",
            "reciprocal",
            "sign",
            "sqrt",
            "square",
            "tanh",
        ]
    )
    dtype = draw.choice(INEXACT[1:])
    return Trial(getattr(tf.math, name), [draw.array(draw.shape(), dtype, -3, 3)], name, _tolerance(dtype))


def arithmetic(tf, draw):
    name = draw.choice(
        [
            "add",
            "subtract",
            "multiply",
            "divide",
            "floordiv",
            "floormod",
            "truncatediv",
            "truncatemod",
            "minimum",
            "maximum",
            "squared_difference",
            "divide_no_nan",
            "multiply_no_nan",
            "xdivy",
        ]
    )
    dtype = draw.choice(NUMBERS)
    return Trial(_function(tf, name), _pair(draw, dtype, extremes=draw.flag()), name, _tolerance(dtype, 0))


def binary_functions(tf, draw):
    name = draw.choice(["pow", "atan2", "xlogy", "xlog1py", "nextafter", "igamma", "igammac"])
    dtype = draw.choice(SIGNED + FLOATS if name == "pow" else FLOATS[1:])
    return Trial(getattr(tf.math, name), _pair(draw, dtype, low=-1, high=5), name, _tolerance(dtype))


def comparisons(tf, draw):
    name = draw.choice(["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"])
    dtype = draw.choice(ALL if name in ("equal", "not_equal") else REALS)
    return Trial(getattr(tf, name), _pair(draw, dtype, low=0, high=2, extremes=True), name)


def bits(tf, draw):
    name = draw.choice(["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"])
    return Trial(getattr(tf.bitwise, name), _pair(draw, draw.choice(INTEGERS), extremes=True), name)


def operators_with_python_numbers(tf, draw):
    name = draw.choice(
        ["add", "sub", "mul", "truediv", "floordiv", "mod", "rsub", "rtruediv", "rmod", "lt", "eq", "ne"]
    )
    dtype, other = draw.choice((*COMMON, "uint8", "float16")), draw.choice([2, 3, 0.5, [1], np.float32(2)])
    x = draw.array(draw.shape(), dtype, 1, 20)
    return Trial(lambda x: getattr(x, f"__{name}__")(other), [x], f"{name} {other!r}")


def bfloat16(tf, draw):
    name = draw.choice(["add", "multiply", "divide", "maximum", "less", "floormod"])

    def compute(*operands):
        x, y = (tf.cast(operand, tf.bfloat16) for operand in operands)
        return getattr(tf.math, name)(x, y), tf.abs(x), tf.reduce_max(x), tf.saturate_cast(x, tf.int16)

    return Trial(compute, _pair(draw, "float32", low=-1e5, high=1e5), name)


def cast(tf, draw):
    source, target = (draw.choice((*NUMBERS, "bool")) for _ in range(2))
    # C++ leaves a float that does not fit an integer undefined, and so does TensorFlow.
    fits = source in INEXACT and target in INTEGERS
    x = draw.array(draw.shape(), source, 0 if fits else -100, 100, extremes=not fits)
    return Trial(lambda x: tf.cast(x, target), [x], target)


def saturate_cast(tf, draw):
    # TensorFlow's own limits overflow unless a 64-bit integer meets a narrower one.
    wide, narrow = ["int64", "uint64"], [dtype for dtype in INTEGERS if "64" not in dtype]
    source, target = map(draw.choice, draw.choice([(wide, narrow), (narrow, wide), [[*narrow, *FLOATS]] * 2]))
    x = np.nan_to_num(draw.array(draw.shape(), source, -400, 400, extremes=True), posinf=np.inf, neginf=-np.inf)
    return Trial(lambda x: tf.saturate_cast(x, target), [x], target)


def clipping(tf, draw):
    dtype, shape = draw.choice(FLOATS[1:]), draw.shape(1)
    axes = _axes(draw, len(shape))

    def clip(x, low):
        by_norm = tf.clip_by_norm(x, 9.0, axes), tf.clip_by_global_norm([x, low], 30.0)
        return tf.clip_by_value(x, low, 5), by_norm, tf.math.l2_normalize(x, axes)

    inputs = [draw.array(shape, dtype), draw.array(draw.broadcastable(shape), dtype)]
    return Trial(clip, inputs, f"{axes}", _tolerance(dtype))


def reductions(tf, draw):
    name, dtypes = draw.choice(
        [("reduce_sum", NUMBERS), ("reduce_prod", NUMBERS), ("reduce_mean", NUMBERS), ("count_nonzero", ALL)]
        + [(f"reduce_{name}", REALS) for name in ("min", "max")]
        + [(f"reduce_{name}", ["bool"]) for name in ("all", "any")]
        + [(f"reduce_{name}", INEXACT[1:]) for name in ("std", "variance", "euclidean_norm")]
        + [("reduce_logsumexp", FLOATS)]
    )
    dtype, shape = draw.choice(dtypes), draw.shape(0, 4, 4) if draw.flag() else draw.shape(1, 2, 50)
    axis, keepdims = _axes(draw, len(shape)), draw.flag()
    low, high = (0.9, 1.1) if name == "reduce_prod" and dtype in INEXACT else (-9, 9)
    shape = [min(size, 4) for size in shape] if name == "reduce_prod" or dtype == "float16" else shape
    x = draw.array(shape, dtype, low, high, extremes=name in ("reduce_min", "reduce_max"))
    tolerance = _tolerance(dtype, 100) and tuple(4 * bound for bound in _tolerance(dtype, 100))
    return Trial(lambda x: getattr(tf.math, name)(x, axis, keepdims), [x], f"{name} {axis} {keepdims}", tolerance)


def running_totals(tf, draw):
    name, dtypes = draw.choice([("cumsum", NUMBERS), ("cumprod", NUMBERS), ("cumulative_logsumexp", FLOATS)])
    dtype, shape = draw.choice(dtypes), draw.shape(1)
    options = draw.axis(len(shape)), draw.flag(), draw.flag()
    x = draw.array(shape, dtype, -4, 4)
    return Trial(lambda x: getattr(tf.math, name)(x, *options), [x], f"{name} {options}", _tolerance(dtype, 10))


def arg_extrema(tf, draw):
    function, shape = draw.choice([tf.argmax, tf.argmin]), draw.shape(1)
    axis, dtype = draw.choice([None, draw.axis(len(shape))]), draw.choice([tf.int32, tf.int64])
    x = draw.array(shape, draw.choice((*REALS, "bool")), 0, 3)
    return Trial(lambda x: function(x, axis, dtype), [x], f"{axis}")


def sorting(tf, draw):
    shape = draw.shape(1)
    options = draw.axis(len(shape)), draw.choice(["ASCENDING", "DESCENDING"])
    x = np.nan_to_num(draw.array(shape, draw.choice(REALS), -3, 3, extremes=True))
    return Trial(lambda x: (tf.sort(x, *options), tf.argsort(x, *options, stable=True)), [x], f"{options}")


def top_k(tf, draw):
    x, k = draw.array(draw.shape(1, 3, 7), draw.choice(REALS), -3, 3), draw.randint(0, 4)
    return Trial(lambda x: tuple(tf.math.top_k(x, k)), [x], f"{k}")


def in_top_k(tf, draw):
    rows, k = draw.randint(1, 5), draw.randint(0, 4)
    inputs = [draw.array([rows], "int32", -1, 4), draw.array([rows, 4], "float32", extremes=True)]
    return Trial(lambda targets, scores: tf.math.in_top_k(targets, scores, k), inputs, f"{k}")


def searchsorted(tf, draw):
    batch, dtype, side = draw.shape(0, 2, empty=False), draw.choice(COMMON), draw.choice(["left", "right"])
    inputs = [np.sort(draw.array([*batch, draw.randint(1, 6)], dtype, -3, 3)), draw.array([*batch, 3], dtype, -4, 4)]
    return Trial(lambda rows, values: tf.searchsorted(rows, values, side), inputs, side)


def sorted_segments(tf, draw):
    name, dtype = "segment_" + draw.choice(["sum", "prod", "min", "max", "mean"]), draw.choice(COMMON)
    data = draw.array(draw.shape(1), dtype, -4, 4)
    ids = np.sort(draw.array(data.shape[:1], draw.choice(["int32", "int64"]), 0, 5))
    return Trial(getattr(tf.math, name), [data, ids], name, _tolerance(dtype))


def unsorted_segments(tf, draw):
    name, dtype = draw.choice(["sum", "prod", "min", "max", "mean", "sqrt_n"]), draw.choice((*COMMON, "float16"))
    data = draw.array(draw.shape(1), dtype, -2, 2)
    ids = draw.array(data.shape[: draw.randint(1, data.ndim)], "int32", -1, 3)
    function = getattr(tf.math, "unsorted_segment_" + name)
    return Trial(lambda data, ids: function(data, ids, 4), [data, ids], name, _tolerance(dtype, 4))


def bincount(tf, draw):
    shape, mode = draw.shape(1, 2), draw.choice(["plain", "weighted", "binary"])
    options = {
        "minlength": draw.choice([None, 6]),
        "maxlength": draw.choice([None, 4]),
        "axis": draw.choice([None, -1]),
    }
    inputs = [draw.array(shape, draw.choice(["int32", "int64"]), 0, 7), draw.array(shape, draw.choice(COMMON), 0, 4)]

    def count(x, weights):
        return tf.math.bincount(x, weights if mode == "weighted" else None, binary_output=mode == "binary", **options)

    return Trial(count, inputs, f"{mode} {options}")


def histogram(tf, draw):
    dtype, bins = draw.choice(COMMON), draw.randint(1, 9)
    function = tf.histogram_fixed_width if dtype in INTEGERS or draw.flag() else tf.histogram_fixed_width_bins
    inputs = [draw.array(draw.shape(), dtype), np.array([draw.randint(-15, 0), draw.randint(0, 15)], dtype)]
    return Trial(lambda x, ends: function(x, ends, bins), inputs, f"{bins}")


def small_utilities(tf, draw):
    size = draw.randint(1, 5)

    def compute(order, x):
        m = tf.math
        counts = m.confusion_matrix(order, order[::-1]), m.zero_fraction(order), m.invert_permutation(order)
        return counts, m.is_non_decreasing(x), m.is_strictly_increasing(order), m.polyval([1.0, x, 2.0], x), m.lbeta(x)

    inputs = [np.array(draw.sample(range(size), size), "int32"), draw.array([size], "float32", 1, 3)]
    return Trial(compute, inputs, tolerance=_tolerance("float32", 10))


def matmul(tf, draw):
    dtype, batch = draw.choice(("int32", "int64", *INEXACT)), draw.shape(0, 2, 3)
    rows, depth, columns = draw.shape(3, 3, 20)
    flips = [draw.choice([None, "transpose", "adjoint"]) for _ in range(2)]
    options = {f"{flip}_{operand}": True for flip, operand in zip(flips, "ab") if flip}
    shapes = [pair[:: -1 if flip else 1] for pair, flip in zip(([rows, depth], [depth, columns]), flips)]
    inputs = [draw.array(draw.broadcastable(batch) + shape, dtype, -2, 2) for shape in shapes]
    return Trial(lambda a, b: tf.matmul(a, b, **options), inputs, f"{options}", _tolerance(dtype, 10))


def tensordot(tf, draw):
    shared, dtype = draw.shape(0, 2, 3, empty=False), draw.choice(COMMON)
    a, b = draw.shape(0, 2) + shared, shared + draw.shape(0, 2)
    axes = len(shared) if draw.flag() or not shared else [list(range(-len(shared), 0)), list(range(len(shared)))]
    inputs = [draw.array(shape, dtype, -2, 2) for shape in (a, b)]
    return Trial(lambda a, b: tf.tensordot(a, b, axes), inputs, f"{axes}", _tolerance(dtype, 10))


def einsum(tf, draw):
    sizes = {label: draw.randint(1, 3) for label in "abcdE"}
    terms = ["".join(draw.choices("abcdE", k=draw.randint(0, 3))) for _ in range(draw.randint(1, 3))]
    labels = sorted(set("".join(terms)))
    dots, batch = draw.choice([("", []), ("...", draw.shape(0, 2, 3, empty=False))])
    output = "->" + dots + "".join(draw.sample(labels, draw.randint(0, len(labels)))) if dots or draw.flag() else ""
    equation = ",".join(dots + term for term in terms) + output
    inputs = [draw.array(batch + [sizes[label] for label in term], "float64", -2, 2) for term in terms]
    return Trial(lambda *operands: tf.einsum(equation, *operands), inputs, equation, _tolerance("float64", 10))
