"""Ragged tensors. Each is passed as its flat values and the lengths of its rows."""

import numpy as np
from draw import Trial


def _parts(draw, dtype="int32", levels=None, inner=None, shortest=0):
    lengths = [draw.array([draw.randint(0, 4)], "int64", shortest, 3)]
    for _ in range((levels or draw.randint(1, 2)) - 1):
        lengths.append(draw.array([lengths[-1].sum()], "int64", shortest, 3))
    inner = draw.shape(0, 1, 3, empty=False) if inner is None else inner
    return [draw.array([lengths[-1].sum(), *inner], dtype), *lengths]


def _rank(parts):
    return parts[0].ndim + len(parts) - 1


def _trial(tf, parts, function, note="", **options):
    def run(values, *lengths):
        return function(tf.RaggedTensor.from_nested_row_lengths(values, lengths))

    return Trial(run, parts, str(note), **options)


def accessors(tf, draw):
    parts = _parts(draw)
    axis = draw.axis(_rank(parts))

    def read(r):
        sizes = r.bounding_shape(), r.row_lengths(axis), r.nrows(), tf.size(r), tf.rank(r), tf.shape(r)[0]
        return *sizes, r.value_rowids(), r.row_starts(), r.to_sparse()

    return _trial(tf, parts, read, axis)


def to_tensor(tf, draw):
    parts = _parts(draw)
    shape = draw.choice([None, [*(draw.choice([None, 0, 2, 5]) for _ in parts), *parts[0].shape[1:]]])
    return _trial(tf, parts, lambda r: r.to_tensor(7, shape=shape), shape)


def from_tensor(tf, draw):
    x = draw.array(draw.shape(2, 3), "int32", 0, 1)
    lengths = draw.array(x.shape[:1], "int64", -1, 6)
    options = draw.choice([{}, {"lengths": lengths}, {"padding": 0, "ragged_rank": x.ndim - 1}])
    return Trial(lambda x: tf.RaggedTensor.from_tensor(x, **options), [x], str(options))


def constant(tf, draw):
    def nested(depth):
        return [nested(depth - 1) for _ in range(draw.randint(0, 2))] if depth else draw.randint(0, 9)

    pylist, options = (
        nested(draw.randint(0, 3)),
        draw.choice([{}, {}, {"ragged_rank": 1}, {"ragged_rank": 1, "inner_shape": (2,)}]),
    )
    return Trial(lambda: tf.size(tf.ragged.constant(pylist, **options)), [], f"{pylist} {options}")


def getitem(tf, draw):
    def part():
        bounds = [draw.choice([None, draw.randint(-3, 3)]) for _ in range(2)]
        return draw.choices([slice(*bounds, draw.choice([None, 2, -1])), draw.randint(-1, 1), None, ...], [6, 2, 1, 1])[
            0
        ]

    parts = _parts(draw)
    key = tuple(part() for _ in range(draw.randint(1, _rank(parts))))
    if any(isinstance(part, int) for part in key):  # TensorFlow cannot add an axis to a dense result.
        key = tuple(part for part in key if part is not None)
    return _trial(tf, parts, lambda r: r[key], key)


def merge_dims(tf, draw):
    parts = _parts(draw)
    axes = sorted(draw.randrange(_rank(parts)) for _ in range(2))
    return _trial(tf, parts, lambda r: r.merge_dims(*axes), axes)


def join(tf, draw):
    parts = _parts(draw)
    name, axis = draw.choice(["concat", "stack"]), draw.axis(_rank(parts))
    return _trial(tf, parts, lambda r: getattr(tf, name)([r, r[::-1] if axis in (0, 1) else r, -r], axis), (name, axis))


def stack_dense(tf, draw):
    rank, axis = draw.randint(1, 3), draw.randint(0, 1)
    inputs = [draw.array([size, *[2] * (rank - 1)], "int32") for size in (2, draw.randint(1, 2))]
    return Trial(lambda *x: tf.ragged.stack(x, axis), inputs, str(axis))


def tile_and_reverse(tf, draw):
    parts = _parts(draw)
    multiples, axis = [draw.randint(1, 2) for _ in range(_rank(parts))], draw.axis(_rank(parts))
    return _trial(tf, parts, lambda r: (tf.tile(r, multiples), tf.reverse(r, [axis])), (multiples, axis))


def expand_and_squeeze(tf, draw):
    parts = _parts(draw)
    axis = draw.axis(_rank(parts) + 1)
    return _trial(tf, parts, lambda r: (tf.expand_dims(r, axis), tf.squeeze(tf.expand_dims(r, axis), [axis])), axis)


def gather(tf, draw):
    parts = _parts(draw, shortest=2)  # TensorFlow reads past the end of a short row, into the next.
    indices, axis = draw.array(draw.shape(0, 2, 2), "int32", 0, 1), draw.choice([0, 0, 0, 1, -1])
    return _trial(tf, parts, lambda r: tf.gather(r, indices, axis=axis), (indices, axis))


def gather_in_batches(tf, draw):
    def pick(r):
        backwards = tf.ragged.range(r.row_lengths())[:, ::-1]
        return tf.gather(r, backwards, batch_dims=1), tf.gather(tf.range(5), backwards)

    return _trial(tf, _parts(draw), pick)


def gather_nd(tf, draw):
    indices = draw.array([*draw.shape(1, 2, 2, empty=False), draw.randint(1, 2)], "int32", 0, 1)
    return _trial(tf, _parts(draw, shortest=2), lambda r: tf.gather_nd(r, indices), indices)


def masks(tf, draw):
    def choose(r):
        by_row = tf.ragged.boolean_mask(r, r.row_lengths() > 1)
        return tf.ragged.boolean_mask(r, r > 0), by_row, tf.where(r > 0), tf.where(r > 0, r, -r), tf.where(r > 0, r, 1)

    return _trial(tf, _parts(draw, inner=[]), choose)


def partitions(tf, draw):
    def group(r):
        return tf.ragged.stack_dynamic_partitions(r, tf.cast(r.row_lengths() % 3, tf.int32), 3)

    return _trial(tf, _parts(draw), group)


def broadcasting(tf, draw):
    parts = _parts(draw)
    other = draw.array(draw.broadcastable([len(parts[1]), *[1] * (len(parts) - 1), *parts[0].shape[1:]]), "int32")
    return _trial(tf, parts, lambda r: (r + other, r * r[::-1][::-1]), other)


def reductions(tf, draw):
    name = draw.choice(["sum", "prod", "min", "max", "mean", "variance", "std", "all", "any"])
    parts = _parts(draw, "bool" if name in ("all", "any") else draw.choice(["int32", "float64"]))
    axis, keepdims = draw.choice([None, draw.axis(_rank(parts)), draw.axis(_rank(parts)), [0, 1]]), draw.flag()
    keepdims &= axis is not None  # There TensorFlow can give a dimension too many.
    reduce = getattr(tf.math, f"reduce_{name}")
    return _trial(tf, parts, lambda r: reduce(r, axis, keepdims), (name, axis, keepdims), tolerance=(1e-6, 1e-6))


def segments(tf, draw):
    parts, name = _parts(draw, "float64"), draw.choice(["sum", "prod", "min", "max", "mean", "sqrt_n"])
    op = getattr(tf.math, f"unsorted_segment_{name}")
    return _trial(tf, parts, lambda r: op(r, r.row_lengths() % 2, 3), name)


def cumsum(tf, draw):
    parts = _parts(draw)
    options = draw.axis(_rank(parts)), draw.flag(), draw.flag()
    return _trial(tf, parts, lambda r: tf.cumsum(r, *options), options)


def per_value(tf, draw):
    def compute(r):
        floats = tf.cast(r, tf.float64)
        return tf.one_hot(r, 3), tf.zeros_like(r), tf.ragged.map_flat_values(tf.add, r, -r), tf.nn.softmax(floats)

    return _trial(tf, _parts(draw), compute)


def bincount(tf, draw):
    options = {"axis": draw.choice([None, -1]), "maxlength": draw.choice([None, 5]), "binary_output": draw.flag()}
    return _trial(tf, _parts(draw, levels=1, inner=[]), lambda r: tf.math.bincount(abs(r), **options), options)


def crosses(tf, draw):
    parts, buckets, key = _parts(draw, "string", 1, []), draw.choice([0, 1000]), draw.choice([None, 12345])
    dense = np.arange(2 * len(parts[1])).reshape(-1, 2) - 2

    def cross(r):
        inputs = [r, tf.constant(dense), r[::-1].to_sparse()]
        return tf.ragged.cross(inputs), tf.ragged.cross_hashed(inputs, buckets, key)

    return _trial(tf, parts, cross, (buckets, key))


def ranges(tf, draw):
    size = draw.randint(0, 4)
    return Trial(tf.ragged.range, [draw.array(draw.choice([[], [size]]), "int32", -3, 6) for _ in range(3)])
