"""Branches, loops, TensorArray, assertions and callbacks."""

from __future__ import annotations

import numpy as np
from draw import ALL, COMMON, Trial


def cond(tf, draw):
    dtype = draw.choice(ALL)
    a, b = draw.array(draw.shape(), dtype), draw.array(draw.shape(), dtype)
    return Trial(lambda p, a, b: tf.cond(p, lambda: {"v": a}, lambda: {"v": b}), [np.array(draw.flag()), a, b])


def switch_case(tf, draw):
    values = [draw.array(draw.shape(1, 2), "int32") for _ in range(3)]
    with_default = draw.flag()

    def choose(index, a, b, c):
        return tf.switch_case(index, [lambda: a, lambda: b], (lambda: c) if with_default else None)

    return Trial(choose, [np.int32(draw.randint(-1, 3)), *values], f"{with_default=}")


def case(tf, draw):
    p, q, with_default = draw.flag(), draw.flag(), draw.flag()
    exclusive = draw.flag() and not (p and q)  # TensorFlow checks that only when it traces.

    def choose(p, q, x):
        return tf.case([(p, lambda: [x + 1]), (q, lambda: [x + 2])], (lambda: [x]) if with_default else None, exclusive)

    inputs = [np.array(p), np.array(q), draw.array(draw.shape(), "int64")]
    return Trial(choose, inputs, f"{exclusive=} {with_default=}")


def while_loop(tf, draw):
    limit = draw.choice([None, 0, 2])
    x = draw.array(draw.shape(1), draw.choice(COMMON))

    def grow(count, x):
        invariants = [tf.TensorShape([]), tf.TensorShape([None]).concatenate(x.shape[1:])]

        def step(i, rows):
            return [i + 1, tf.concat([rows, x], 0)]

        return tf.while_loop(lambda i, _: i < count, step, [0, x], invariants, maximum_iterations=limit)

    return Trial(grow, [np.int32(draw.randint(-1, 4)), x], f"{limit=}")


def map_fn(tf, draw):
    x = draw.array(draw.shape(1, empty=False), draw.choice(COMMON))
    return Trial(lambda x: tf.map_fn(lambda r: (r * 2, tf.size(r)), x, fn_output_signature=(x.dtype, tf.int32)), [x])


def vectorized_map(tf, draw):
    shape = draw.shape(1, empty=False)
    inputs = [draw.array(shape, "int32"), draw.array([draw.choice([1, shape[0]]), *shape[1:]], "int32")]
    return Trial(lambda a, b: tf.vectorized_map(lambda pair: pair[0] - pair[1], (a, b)), inputs)


def scan_and_folds(tf, draw):
    x = draw.array(draw.shape(1, empty=False), "int64")
    reverse, initialized = draw.flag(), draw.flag()

    def accumulate(x):
        def step(value, row):
            return value * 2 - row

        first = x[0] + 1 if initialized else None
        return tf.scan(step, x, first, reverse=reverse), tf.foldl(step, x, first), tf.foldr(step, x, first)

    return Trial(accumulate, [x], f"{reverse=} {initialized=}")


def tensor_array(tf, draw):
    x = draw.array(draw.shape(2, empty=False), draw.choice(ALL))
    dynamic = draw.flag()
    size = draw.choice([0, len(x)]) if dynamic else len(x)
    order = draw.sample(range(len(x)), len(x))

    def shuffle(x, order):
        def new():
            return tf.TensorArray(x.dtype, size, dynamic_size=dynamic, clear_after_read=False)

        array = new().scatter(order, x)
        return array.stack(), array.concat(), array.size(), array.gather(order), new().unstack(x).read(order[0])

    return Trial(shuffle, [x, np.int32(order)], f"{dynamic=} {size=}")


def python_statements(tf, draw):
    x = draw.array(draw.shape(1, 1), "int32")
    stop = draw.randint(0, 20)

    @tf.function
    def collect(x):
        kept, total = tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[]), 0
        for value in x:
            if value < 0 and total > 0 or value == 3:
                continue
            if value > stop:
                break
            kept, total = kept.write(kept.size(), value), total + value
        if total < 0:
            return x, -total
        return kept.stack(), total

    return Trial(collect, [x], f"{stop=}")


def assertions(tf, draw):
    binary = ["equal", "none_equal", "less", "less_equal", "greater", "greater_equal", "near"]
    name = draw.choice([*binary, "positive", "negative", "non_positive", "non_negative"])
    dtype = "float32" if name == "near" else draw.choice(COMMON)
    shape = draw.shape(max_size=2)
    inputs = [draw.array(each, dtype, -1, 1) for each in (shape, draw.broadcastable(shape))][: 1 + (name in binary)]

    def check(*operands):
        getattr(tf.debugging, f"assert_{name}")(*operands)
        return operands[0]

    return Trial(check, inputs, name)


def assert_shapes(tf, draw):
    inputs = [draw.array(draw.shape(max_rank=2, max_size=2, empty=False), "int32") for _ in range(2)]
    shapes = [[...] * draw.flag() + draw.choices(["N", "M", None, 1, 2], k=draw.randint(1, 2)) for _ in inputs]

    def check(*tensors):
        tf.debugging.assert_shapes(list(zip(tensors, shapes)))
        return tensors[0]

    return Trial(check, inputs, str(shapes))


def callbacks(tf, draw):
    name = draw.choice(["numpy_function", "py_function"])
    x = draw.array(draw.shape(), draw.choice(ALL))
    return Trial(lambda x: getattr(tf, name)(lambda a: (a, a), [x], [x.dtype, x.dtype]), [x], name)
