"""Activations, convolutions and pooling."""

from draw import FLOATS, Trial

TOLERANCES = {"float16": (5e-3, 2e-2), "float32": (1e-5, 1e-5), "float64": (1e-7, 1e-7)}


def _images(draw, dtype, dimensions=2):
    shape = [draw.randint(1, 2), *(draw.randint(5, 30) for _ in range(dimensions)), draw.randint(1, 4)]
    return draw.array(shape, dtype, -1, 1)


def _padding(draw):
    return draw.choice(["SAME", "VALID", [[0, 0], [draw.randint(0, 1), 1], [1, draw.randint(0, 1)], [0, 0]]])


def activations(tf, draw):
    name = draw.choice(["relu", "relu6", "elu", "selu", "leaky_relu", "gelu", "silu", "crelu", "l2_loss"])
    dtype = draw.choice(FLOATS)
    return Trial(getattr(tf.nn, name), [draw.array(draw.shape(1), dtype, -8, 8)], name, TOLERANCES[dtype])


def softmax(tf, draw):
    dtype, shape = draw.choice(FLOATS), draw.shape(1)
    axis = draw.choice([None, draw.axis(len(shape))])
    x = draw.array(shape, dtype)
    return Trial(lambda x: (tf.nn.softmax(x, axis), tf.nn.log_softmax(x, axis)), [x], f"{axis}", TOLERANCES[dtype])


def statistics(tf, draw):
    shape, keepdims = draw.shape(2, 4, empty=False), draw.flag()
    axes = draw.sample(range(len(shape)), draw.randint(1, len(shape)))

    def compute(x, row):
        moments = tf.nn.moments(x, axes, keepdims=keepdims), tf.nn.weighted_moments(x, axes, row, keepdims)
        looked_up = tf.nn.embedding_lookup(x, [0, 0], 1.5)
        return moments, tf.nn.bias_add(x, row), tf.nn.batch_normalization(x, row, row, None, row, 1e-3), looked_up

    inputs = [draw.array(shape, "float32", -2, 2), draw.array(shape[-1:], "float32", 1, 2)]
    return Trial(compute, inputs, f"{axes} {keepdims}", TOLERANCES["float32"])


def conv1d(tf, draw):
    x, options = _images(draw, "float32", 1), (draw.randint(1, 3), draw.choice(["SAME", "VALID"]))
    filters = draw.array([draw.randint(1, 5), x.shape[-1], draw.randint(1, 3)], "float32", -1, 1)
    return Trial(lambda x, f: tf.nn.conv1d(x, f, *options), [x, filters], f"{options}", TOLERANCES["float32"])


def conv2d(tf, draw):
    name, dtype = draw.choice(["conv2d", "depthwise_conv2d"]), draw.choice(FLOATS)
    x, stride = _images(draw, dtype), draw.randint(1, 3)
    filters = draw.array([draw.randint(1, 3), draw.randint(1, 3), x.shape[-1], draw.randint(1, 3)], dtype, -1, 1)
    dilations = [draw.randint(1, 2), draw.randint(1, 2)] if stride == 1 else None
    options = [1, stride, stride, 1], _padding(draw), "NHWC", dilations
    function = getattr(tf.nn, name)
    return Trial(lambda x: function(x, filters, *options), [x], f"{name} {options}", TOLERANCES[dtype])


def pooling(tf, draw):
    name, dimensions = draw.choice(["max_pool", "avg_pool"]), draw.randint(1, 2)
    name += draw.choice(["", f"{dimensions}d"])
    padding = _padding(draw) if name == "max_pool2d" else draw.choice(["SAME", "VALID"])
    options = [draw.randint(2, 4) for _ in range(dimensions)], draw.randint(1, 3), padding
    x = _images(draw, "float32", dimensions)
    return Trial(lambda x: getattr(tf.nn, name)(x, *options), [x], f"{name} {options}", TOLERANCES["float32"])


def morphology(tf, draw):
    name, x = draw.choice(["dilation2d", "erosion2d"]), _images(draw, "float32")
    filters = draw.array([draw.randint(1, 3), draw.randint(1, 3), x.shape[-1]], "float32", -1, 1)
    options = [1, draw.randint(1, 2), 2, 1], draw.choice(["SAME", "VALID"]), "NHWC", [1, 1, draw.randint(1, 2), 1]
    return Trial(lambda x: getattr(tf.nn, name)(x, filters, *options), [x], f"{name} {options}")


def volumes(tf, draw):
    name, padding = draw.choice(["conv3d", "max_pool3d", "avg_pool3d"]), draw.choice(["SAME", "VALID"])
    x = draw.array([2, *(draw.randint(4, 7) for _ in range(3)), 2], "float32", -1, 1)
    window = [draw.randint(1, 3) for _ in range(3)]
    # With longer strides, TensorFlow's conv3d places "SAME" windows in one way with oneDNN, and another without.
    strides = [draw.randint(1, size + 1) for size in window]
    first = draw.array([*window, 2, 3], "float32", -1, 1) if name == "conv3d" else window
    function = getattr(tf.nn, name)
    note = f"{name} {window} {strides} {padding}"
    return Trial(lambda x: function(x, first, [1, *strides, 1], padding), [x], note, TOLERANCES["float32"])


def grouped(tf, draw):
    groups, stride, padding = draw.randint(2, 3), draw.randint(1, 2), draw.choice(["SAME", "VALID"])
    x = draw.array([2, 6, 7, 2 * groups], "float32", -1, 1)
    filters = draw.array([2, 3, 2, draw.randint(1, 2) * groups], "float32", -1, 1)

    def compute(x):
        return tf.nn.conv2d(tf.ensure_shape(x, [None, None, None, 2 * groups]), filters, stride, padding)

    return Trial(compute, [x], f"{groups} {stride} {padding}", TOLERANCES["float32"])


def transposed(tf, draw):
    rank, padding = draw.randint(1, 3), draw.choice(["SAME", "VALID"])
    sizes, window, strides = ([draw.randint(*ends) for _ in range(rank)] for ends in ((4, 8), (1, 4), (1, 3)))
    counts = [(n - (1 if padding == "SAME" else k)) // s + 1 for n, k, s in zip(sizes, window, strides)]
    x, filters = draw.array([2, *counts, 3], "float32", -1, 1), draw.array([*window, 2, 3], "float32", -1, 1)
    function = getattr(tf.nn, draw.choice(["conv_transpose", f"conv{rank}d_transpose"]))
    options = [2, *sizes, 2], strides, padding
    return Trial(lambda x: function(x, filters, *options), [x], f"{window} {options}", TOLERANCES["float32"])


def cross_entropies(tf, draw):
    shape = [draw.randint(1, 3) for _ in range(draw.randint(1, 2))] + [4]
    axis = draw.randint(-1, len(shape) - 1)

    def compute(labels, logits):
        labels, logits = (tf.ensure_shape(each, [None] * len(shape)) for each in (labels, logits))
        return (
            tf.nn.sigmoid_cross_entropy_with_logits(labels, logits),
            tf.nn.softmax_cross_entropy_with_logits(labels, logits, axis),
            tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(labels, -1), logits),
        )

    inputs = [draw.array(shape, "float32", 0, 1), draw.array(shape, "float32", -90, 90)]
    return Trial(compute, inputs, f"{axis}", TOLERANCES["float32"])


def ctc(tf, draw):
    blank, merges = draw.choice([0, 4, -1]), draw.flag()
    labels = [[draw.randint(1, 3) for _ in range(3)] for _ in range(2)]
    counts, durations = ([draw.randint(*ends) for _ in range(2)] for ends in ((0, 3), (5, 8)))

    def compute(logits):
        (decoded,), scores = tf.nn.ctc_greedy_decoder(logits, durations, merges, blank)
        dense = tf.nn.ctc_loss(tf.constant(labels), logits, counts, durations, blank_index=blank)
        sparse = tf.nn.ctc_loss(tf.sparse.from_dense(labels), logits, None, durations, blank_index=blank)
        return tf.sparse.to_dense(decoded, -1), scores, dense, sparse

    return Trial(compute, [draw.array([8, 2, 5], "float32", -3, 3)], f"{blank} {merges}", TOLERANCES["float32"])


def sparse_embeddings(tf, draw):
    options = {"combiner": draw.choice(["sum", "mean", "sqrtn"]), "max_norm": draw.choice([None, 1.0])}
    default, is_weighted = draw.choice([None, 2]), draw.flag()
    rows = [[draw.choice([0, 0, 0, -1, 1, 2, 3]) for _ in range(3)] for _ in range(4)]
    rows[1][1] = 1

    def compute(table):
        table, ids = tf.ensure_shape(table, [4, 3]), tf.sparse.from_dense(tf.constant(rows, tf.int64))
        weights = ids.with_values(2.5 - tf.cast(ids.values, tf.float32)) if is_weighted else None
        return (
            tf.nn.embedding_lookup_sparse(table, ids.with_values(abs(ids.values)), weights, **options),
            tf.nn.safe_embedding_lookup_sparse(table, ids, weights, default_id=default, **options),
        )

    return Trial(compute, [draw.array([4, 3], "float32", -2, 2)], f"{rows} {options}", TOLERANCES["float32"])
