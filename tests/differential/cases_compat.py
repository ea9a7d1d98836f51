"""The ops of tf.compat.v1 that differ from the present ones."""

import numpy as np
from draw import COMMON, Trial


def where(tf, draw):
    shape = draw.shape(1)
    condition = draw.array(draw.choice([shape, shape[:1], []]), "bool")
    return Trial(tf.compat.v1.where, [condition, draw.array(shape, "int32"), draw.array(shape, "int32")])


def div(tf, draw):
    dtype, shape = draw.choice(COMMON), draw.shape()
    return Trial(tf.compat.v1.div, [draw.array(shape, dtype), draw.array(draw.broadcastable(shape), dtype, 1)])


def setdiff1d(tf, draw):
    dtype = draw.choice(["int32", "int64", "string"])
    return Trial(tf.compat.v1.setdiff1d, [draw.array([draw.randint(0, 8)], dtype, 0, 6) for _ in range(2)])


def batch_gather(tf, draw):
    shape = draw.shape(2, empty=False)
    indices = draw.array([shape[0], 3], "int32", 0, shape[1] - 1)
    return Trial(tf.compat.v1.batch_gather, [draw.array(shape, "float32"), indices])


def sparse_to_dense(tf, draw):
    indices = np.unique(draw.array([3], "int32", 0, 7))
    return Trial(lambda i, value: tf.compat.v1.sparse_to_dense(i, [7], value, -1), [indices, draw.array([], "int32")])


def old_names(tf, draw):
    v1, shape = tf.compat.v1, draw.shape(1, empty=False)
    axis = draw.axis(len(shape))

    def run(x):
        return (
            v1.reduce_max(x, reduction_indices=axis, keep_dims=True),
            v1.argmin(x, dimension=axis),
            v1.count_nonzero(input_tensor=x, reduction_indices=[axis]),
            v1.squeeze(v1.expand_dims(x, dim=0), squeeze_dims=[0]),
            v1.pad(v1.to_int64(x), [[1, 0]] * len(shape), "CONSTANT", "name", 9),
            v1.shape(x, "name", tf.int64),
        )

    return Trial(run, [draw.array(shape, "float32")], str(axis))


def resize_image_with_pad(tf, draw):
    image = draw.array([draw.randint(4, 9), draw.randint(4, 9), 2], "float32")
    arguments = draw.randint(3, 12), draw.randint(3, 12), draw.randrange(4), draw.flag()
    return Trial(lambda x: tf.compat.v1.image.resize_image_with_pad(x, *arguments), [image], str(arguments), (0, 1e-4))
