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
