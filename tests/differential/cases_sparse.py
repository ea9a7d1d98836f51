"""Sparse tensors. Each is passed as a dense one with many zeros."""

from draw import Trial


def _dense(draw, shape, dtype="int32"):
    return (draw.array(shape, dtype) * draw.array(shape, "bool")).astype(dtype)


def _trial(tf, inputs, function, note=""):
    return Trial(lambda *dense: function(*map(tf.sparse.from_dense, dense)), inputs, str(note))


def _any(draw, min_rank=1, max_rank=3, dtype="int32"):
    return _dense(draw, draw.shape(min_rank, max_rank, empty=False), dtype)


def conversions(tf, draw):
    def convert(s):
        return s, tf.sparse.to_dense(s, 5), tf.sparse.to_indicator(tf.abs(s), 21), tf.shape(s), tf.size(s), tf.rank(s)

    return _trial(tf, [_any(draw)], convert)


def layout(tf, draw):
    x = _any(draw)
    perm, axis = draw.choice([None, draw.sample(range(x.ndim), x.ndim)]), draw.axis(x.ndim + 1)

    def move(s):
        moved = tf.sparse.transpose(s, perm), tf.sparse.expand_dims(s, axis), tf.sparse.reshape(s, [1, -1])
        return *moved, tf.sparse.reset_shape(s), tf.sparse.retain(s, s.values > 0)

    return _trial(tf, [x], move, (perm, axis))


def slice_block(tf, draw):
    x = _any(draw)
    start, size = ([draw.randint(0, 4) for _ in x.shape] for _ in range(2))
    return _trial(tf, [x], lambda s: tf.sparse.slice(s, start, size), (start, size))


def split(tf, draw):
    x = _any(draw)
    count, axis = draw.randint(1, 3), draw.axis(x.ndim)
    return _trial(tf, [x], lambda s: tf.sparse.split(s, count, axis), (count, axis))


def concat(tf, draw):
    x = _any(draw)
    y, axis, expand = draw.choice([x, _any(draw, x.ndim, x.ndim)]), draw.axis(x.ndim), draw.flag()
    return _trial(tf, [x, y], lambda a, b: tf.sparse.concat(axis, [a, b, a], expand), (axis, expand))


def fill_empty_rows(tf, draw):
    return _trial(tf, [_any(draw, 2, 2)], lambda s: tf.sparse.fill_empty_rows(s, 9))


def arithmetic(tf, draw):
    x, threshold = _any(draw), draw.choice([0, 8])

    def combine(a, b):
        sums = tf.sparse.add(a, b, threshold), tf.sparse.add(tf.sparse.to_dense(a), b), a * tf.sparse.to_dense(b)
        return *sums, tf.sparse.maximum(a, b), tf.sparse.minimum(a, b), tf.sparse.map_values(tf.add, a, a)

    return _trial(tf, [x, _dense(draw, x.shape)], combine, threshold)


def reductions(tf, draw):
    x, name = _any(draw), draw.choice(["reduce_sum", "reduce_max"])
    options = draw.choice([None, draw.axis(x.ndim), [0, -1]]), draw.flag(), draw.flag()
    return _trial(tf, [x], lambda s: getattr(tf.sparse, name)(s, *options), (name, options))


def products(tf, draw):
    x = _any(draw, 2, 2, "float64")
    y = draw.array([3, x.shape[1]], "float64")

    def multiply(s):
        matmul = tf.sparse.sparse_dense_matmul
        return matmul(s, y, adjoint_b=True), matmul(y, s, adjoint_b=True), tf.sparse.softmax(s), tf.sparse.eye(2, 3)

    return _trial(tf, [x], multiply)


def segments(tf, draw):
    name, count = draw.choice(["segment_sum", "segment_mean", "segment_sqrt_n"]), draw.choice([None, 5])
    indices, ids = draw.array([4], "int32", 0, 2), sorted(draw.array([4], "int32", 0, 3).tolist())
    return Trial(lambda x: getattr(tf.sparse, name)(x, indices, ids, count), [draw.array([3, 2], "float64")], name)


def crosses(tf, draw):
    def cross(s):
        return tf.sparse.cross([s, s], separator="/"), tf.sparse.cross_hashed([s, tf.as_string(tf.sparse.to_dense(s))])

    return _trial(tf, [_any(draw, 2, 2, "int64")], cross)


def bincount(tf, draw):
    options = {name: draw.choice([None, 5, 30]) for name in ("minlength", "maxlength")}
    options |= {"axis": draw.choice([0, -1]), "binary_output": draw.flag()}
    return _trial(tf, [abs(_any(draw, 1, 2))], lambda s: tf.sparse.bincount(s, **options), options)


def sets(tf, draw):
    outer, dtype = draw.shape(1, 2, 3, empty=False), draw.choice(["int8", "int64", "string"])

    def combine(a, b):
        sparse = tf.sparse.from_dense(b)
        differences = tf.sets.difference(a, b), tf.sets.difference(a, sparse, aminusb=False)
        return *differences, tf.sets.union(a, b), tf.sets.intersection(sparse, a), tf.sets.size(sparse)

    return Trial(combine, [draw.array([*outer, draw.randint(1, 5)], dtype, -2, 3) for _ in range(2)])
