"""Shapes, slices, joins, gathers and pads."""

import numpy as np
from draw import ALL, COMMON, REALS, Trial

_TILED = [dtype for dtype in ALL if dtype != "uint16"]  # TensorFlow has no kernel for that one.


def _any(draw, min_rank=0, max_rank=4, **options):
    return draw.array(draw.shape(min_rank, max_rank, **options), draw.choice(ALL))


def _bound(draw):
    return draw.choice([None, draw.randint(-6, 6)])


def getitem(tf, draw):
    x = _any(draw)
    step = draw.choice([None, 1, 2, -1, -3])
    choices = [lambda: draw.randint(-2, 2), lambda: None, lambda: ..., lambda: slice(_bound(draw), _bound(draw), step)]
    key = tuple(draw.choices(choices, [2, 1, 0.5, 5])[0]() for _ in range(draw.randint(0, x.ndim + 1)))
    return Trial(lambda x: x[key], [x], repr(key))


def getitem_by_tensor(tf, draw):
    keys = [
        lambda i: i,
        lambda i: np.s_[:2, i],
        lambda i: np.s_[i:, :],
        lambda i: np.s_[..., :i],
        lambda i: np.s_[::i],
        lambda i: np.s_[None, i : i + 2],
    ]
    form = draw.randrange(len(keys))
    i = draw.array([], draw.choice(["int32", "int64"]), -2, 3)
    return Trial(lambda x, i: x[keys[form](i)], [_any(draw, 2), i], f"form {form}")


def slice_block(tf, draw):
    x = _any(draw)
    begin = [draw.randint(0, size) for size in x.shape]
    size = [draw.randint(-1, size - first + (draw.random() < 0.05)) for size, first in zip(x.shape, begin)]
    return Trial(lambda x: tf.slice(x, np.int32(begin), np.int32(size)), [x], f"{begin} {size}")


def shapes(tf, draw):
    return Trial(lambda x: (tf.shape(x), tf.size(x, tf.int64), tf.rank(x), tf.zeros(tf.shape(x)[1:])), [_any(draw)])


def reshape(tf, draw):
    x = _any(draw)
    sizes = [*draw.sample(x.shape, x.ndim), 1]
    sizes[draw.randrange(len(sizes))] = draw.choice([-1, -1, 2])
    return Trial(lambda x: tf.reshape(x, sizes), [x], str(sizes))


def expand_and_squeeze(tf, draw):
    x = _any(draw, max_size=2)
    axis, squeezed = draw.axis(x.ndim + 1), draw.choice([None, draw.axis(x.ndim + 1)])
    return Trial(lambda x: tf.squeeze(tf.expand_dims(x, axis), squeezed), [x], f"{axis} {squeezed}")


def stack_and_unstack(tf, draw):
    x = _any(draw)
    axis, other = draw.axis(x.ndim + 1), draw.axis(x.ndim + 1)
    return Trial(lambda x: [x, *tf.unstack(tf.stack([x, x], axis), axis=other)], [x], f"{axis} {other}")


def concat(tf, draw):
    x = _any(draw, 1)
    axis, shape = draw.axis(x.ndim), list(x.shape)
    shape[axis] = draw.randint(0, 3)
    y = draw.array(shape, "string" if x.dtype == object else x.dtype.name)
    return Trial(lambda x, y: tf.concat([x, y, x], axis), [x, y], str(axis))


def split(tf, draw):
    x = _any(draw, 1, max_size=6)
    axis, parts = draw.axis(x.ndim), draw.choice([1, 2, 3, [1, -1], [-1, 0, 2], [2, 2]])
    return Trial(lambda x: tf.split(x, parts, axis), [x], f"{parts} {axis}")


def transpose(tf, draw):
    x = _any(draw, 0, 3, max_size=40) if draw.random() < 0.1 else _any(draw, 0, 5)
    perm, conjugate = draw.choice([None, draw.sample(range(x.ndim), x.ndim) or None]), draw.flag()
    return Trial(lambda x: tf.transpose(x, perm, conjugate), [x], f"{perm} {conjugate}")


def pixels(tf, draw):
    def rearrange(x):
        planes = tf.transpose(x, [2, 0, 1])
        mirrored = x[:, ::-1], x[..., ::-1], x[::-1, ::-1, ::-1], tf.pad(x, [[0, 0], [30, 30], [0, 0]], "SYMMETRIC")
        return planes, tf.transpose(planes[::-1], [1, 2, 0]), tf.tile(x[..., :1], [1, 1, 3]), mirrored

    shape = [draw.randint(1, 3), draw.randint(30, 70), draw.randint(2, 5)]
    return Trial(rearrange, [draw.array(shape, draw.choice(["uint8", "float32", "int16"]), 0, 255)])


def reverse_and_roll(tf, draw):
    x = _any(draw, 1)
    axes = [draw.axis(x.ndim) for _ in range(draw.randint(1, 2))]
    shifts = [draw.randint(-9, 9) for _ in axes]
    return Trial(lambda x: (tf.reverse(x, axes[:1]), tf.roll(x, shifts, axes)), [x], f"{axes} {shifts}")


def reverse_sequence(tf, draw):
    x = _any(draw, 2)
    sequence, batch = draw.sample(range(x.ndim), 2)
    lengths = draw.array([x.shape[batch]], "int64", 0, x.shape[sequence])
    return Trial(lambda x, n: tf.reverse_sequence(x, n, sequence, batch), [x, lengths], f"{sequence} {batch}")


def tile(tf, draw):
    x = draw.array(draw.shape(1, 4), draw.choice(_TILED))
    multiples = [draw.choice([0, 1, 1, 2, 2, 3]) for _ in x.shape]
    return Trial(lambda x: tf.tile(x, multiples), [x], str(multiples))


def broadcast_to(tf, draw):
    shape = draw.shape(1, 4)
    return Trial(
        lambda x: tf.broadcast_to(x, shape), [draw.array(draw.broadcastable(shape), draw.choice(ALL))], str(shape)
    )


def repeat(tf, draw):
    x = draw.array(draw.shape(1, 3, empty=False), draw.choice(_TILED))
    axis = draw.choice([None, draw.axis(x.ndim)])
    repeats = draw.array(draw.choice([[], [1], [x.size if axis is None else x.shape[axis]]]), "int32", 0, 3)
    if draw.flag():
        return Trial(lambda x: tf.repeat(x, repeats.tolist(), axis), [x], f"{repeats} {axis}")
    return Trial(lambda x, repeats: tf.repeat(x, repeats, axis), [x, repeats], str(axis))


def pad(tf, draw):
    x = _any(draw, 1, empty=False)
    mode = draw.choice(["CONSTANT", "reflect", "SYMMETRIC"])
    paddings = [[draw.randint(0, min(size, 2)) for _ in range(2)] for size in x.shape]
    value = draw.array([], "string" if x.dtype == object else x.dtype.name)
    return Trial(lambda x, value: tf.pad(x, paddings, mode, value), [x, value], f"{paddings} {mode}")


def pad_by_tensor(tf, draw):
    x = draw.array(draw.shape(2, 2), draw.choice(ALL))
    return Trial(lambda x, n: tf.pad(x, [[0, n], [1, 0]]), [x, draw.array([], "int32", -1, 5)])


def gather(tf, draw):
    x = _any(draw, 1, empty=False)
    axis = draw.randrange(x.ndim)
    batch = draw.randint(0, axis)
    indices = draw.array([*x.shape[:batch], *draw.shape(0, 2)], "int64", 0, x.shape[axis] - (draw.random() < 0.9))
    axis -= x.ndim * draw.flag()
    return Trial(lambda x, i: tf.gather(x, i, axis=axis, batch_dims=batch), [x, indices], f"{axis} {batch}")


def _coordinates(draw, outer, sizes):
    return np.stack([draw.array(outer, "int32", 0, size - (draw.random() < 0.95)) for size in sizes], -1)


def gather_nd(tf, draw):
    x = _any(draw, 1, empty=False)
    batch = draw.randrange(x.ndim)
    indices = _coordinates(draw, [*x.shape[:batch], *draw.shape(0, 2)], x.shape[batch : draw.randint(batch + 1, 4)])
    return Trial(lambda x, i: tf.gather_nd(x, i, batch), [x, indices], str(batch))


def scatter(tf, draw):
    dtype, shape, outer = draw.choice(COMMON), draw.shape(1, 3, empty=False), draw.shape(1, 2)
    depth, kind = draw.randint(1, len(shape)), draw.choice(["update", "add", "sub", "min", "max"])
    inputs = (
        draw.array(shape, dtype),
        _coordinates(draw, outer, shape[:depth]),
        draw.array(outer + shape[depth:], dtype),
    )
    op = getattr(tf, f"tensor_scatter_nd_{kind}")
    return Trial(lambda x, i, updates: (op(x, i, updates), tf.scatter_nd(i, updates, shape)), inputs, kind)


def where(tf, draw):
    shape, dtype = draw.shape(), draw.choice(ALL)
    return Trial(tf.where, [draw.array(draw.broadcastable(shape), kind) for kind in ("bool", dtype, dtype)])


def where_true(tf, draw):
    return Trial(tf.where, [draw.array(draw.shape(1), draw.choice(["bool", *COMMON]), 0, 1, extremes=True)])


def boolean_mask(tf, draw):
    x = _any(draw, 1)
    axis = draw.randrange(x.ndim)
    mask = draw.array(x.shape[axis : draw.randint(axis + 1, 4)], "bool")
    return Trial(lambda x, mask: tf.boolean_mask(x, mask, axis), [x, mask], str(axis))


def filled(tf, draw):
    dtype = draw.choice(REALS + ("bool",))
    return Trial(lambda x: (tf.zeros_like(x), tf.ones_like(x, dtype), tf.ones(tf.shape(x), dtype)), [_any(draw)], dtype)


def count(tf, draw):
    bounds = [draw.array([], draw.choice(COMMON), *limits) for limits in ((-9, 2), (-2, 20), (-1, 3))]
    return Trial(tf.range, bounds[: draw.randint(1, 3)], tolerance=(1e-5, 1e-5))


def linspace(tf, draw):
    shape, dtype, num = draw.shape(0, 2, empty=False), draw.choice(COMMON), draw.randint(0, 6)
    axis = draw.axis(len(shape) + 1)
    ends = draw.array(shape, dtype), draw.array(draw.broadcastable(shape), dtype)
    return Trial(lambda a, b: tf.linspace(a, b, num, axis=axis), ends, f"{num} {axis}", (1e-5, 1e-5))


def eye(tf, draw):
    options = draw.choice([None, 0, 3]), draw.choice([None, [2]]), draw.choice(["bool", *COMMON])
    return Trial(lambda n: (tf.eye(n, *options), tf.eye(2, *options)), [draw.array([], "int32", 0, 4)], str(options))


def one_hot(tf, draw):
    indices = draw.array(draw.shape(), draw.choice(["uint8", "int32", "int64"]), -1, 5)
    on, off = draw.choice([(None, None), (5, None), (None, 0.5), ("a", "b"), (True, False)])
    options = draw.randint(0, 4), on, off, draw.randint(-1, indices.ndim), draw.choice([None, None, "float64"])
    return Trial(lambda i: tf.one_hot(i, *options), [indices], str(options))


def sequence_mask(tf, draw):
    options = draw.choice([None, 0, 3]), draw.choice([tf.bool, tf.float32])
    return Trial(lambda n: tf.sequence_mask(n, *options), [draw.array(draw.shape(), "int64", -1, 5)], str(options))


def meshgrid(tf, draw):
    vectors, indexing = [draw.array(draw.shape(1, 1), "int32") for _ in range(draw.randint(1, 3))], draw.choice("xi")
    return Trial(lambda *v: tf.meshgrid(*v, indexing={"x": "xy", "i": "ij"}[indexing]), vectors, indexing)


def unique(tf, draw):
    x = draw.array(draw.shape(1, 1, 20), draw.choice([*COMMON, "string", "bool", "uint8"]), 0, 5, extremes=True)
    return Trial(lambda x: tf.unique_with_counts(x, tf.int64), [x])


def bitcast(tf, draw):
    dtype = draw.choice(["uint8", "int16", "uint32", "int64"])
    return Trial(lambda x: tf.bitcast(x, dtype), [draw.array(draw.shape(max_size=4), draw.choice(REALS))], dtype)


def partition_and_stitch(tf, draw):
    def regroup(x, parts):
        pieces = tf.dynamic_partition(x, parts, 3)
        return pieces, tf.dynamic_stitch(tf.dynamic_partition(tf.range(tf.size(parts))[::-1], parts, 3), pieces)

    x = draw.array(draw.shape(1, 3), draw.choice([*COMMON, "string"]))
    return Trial(regroup, [x, draw.array(x.shape[:1], "int32", 0, 2)])


def unravel_index(tf, draw):
    dims = draw.shape(1, 3, empty=False)
    return Trial(
        lambda i: tf.unravel_index(i, dims),
        [draw.array(draw.shape(0, 1, empty=False), "int32", 0, np.prod(dims))],
        str(dims),
    )


def depth_and_space(tf, draw):
    x = draw.array([2, draw.choice([2, 4, 5]), 6, draw.choice([4, 8])], "float32")
    return Trial(lambda x: (tf.nn.space_to_depth(x, 2), tf.nn.depth_to_space(x, 2)), [x])


def batch_and_space(tf, draw):
    x = draw.array(draw.shape(3, 4, empty=False), "int32")
    blocks = [draw.randint(1, 3) for _ in range(draw.randint(1, 2))]

    def there_and_back(x):
        paddings, crops = tf.required_space_to_batch_paddings(tf.shape(x)[1 : 1 + len(blocks)], blocks)
        batched = tf.space_to_batch(x, blocks, paddings)
        return [tf.reshape(y, [-1]) for y in (batched, tf.shape(batched), tf.batch_to_space(batched, blocks, crops))]

    return Trial(there_and_back, [x], str(blocks))
