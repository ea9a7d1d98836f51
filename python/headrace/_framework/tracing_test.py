import threading

import numpy as np
import pytest

import headrace as tf


def traced(function):
    return tf.data.Dataset.range(3).map(function)


@pytest.mark.parametrize(
    "function, error, message",
    [
        (lambda x: x + 1.5, TypeError, "1.5.*int64"),
        (lambda x: x + tf.constant(1), TypeError, "AddV2.*int32.*int64"),
        (lambda x: tf.reshape(x, [2]), ValueError, "Reshape"),
        (lambda x: x.numpy(), AttributeError, "numpy_function"),
        (lambda x: np.sqrt(x), NotImplementedError, "numpy_function"),
        (lambda x: [1, 2][x], TypeError, "Python index"),
        (lambda x: x.__bool__(), TypeError, "Python bool"),
        (lambda x: tf.range(x).__len__(), TypeError, r"tf.shape\(x\)\[0\]"),
        (lambda x: object(), TypeError, "object"),
        (lambda x, y: x, TypeError, "argument"),
    ],
)
def test_mistakes_are_reported_while_tracing(function, error, message):
    with pytest.raises(error, match=message):
        traced(function)
    assert tf.executing_eagerly()


def test_a_tensor_cannot_leave_its_function():
    leaked = []
    traced(lambda x: leaked.extend([x, x + 1]) or x)
    for tensor in leaked:
        with pytest.raises(TypeError, match="no value outside"):
            tensor + 1
        with pytest.raises(TypeError, match="has ended"):
            traced(lambda x, tensor=tensor: x + tensor)


def test_captures_eager_and_outer_tensors():
    scale = tf.constant(10, tf.int64)
    dataset = tf.data.Dataset.range(3).flat_map(lambda n: tf.data.Dataset.range(n).map(lambda i: n * scale + i))
    assert list(dataset.as_numpy_iterator()) == [10, 20, 21]


def test_static_sizes_pass_through_shape():
    def check(x):
        shape = tf.shape(tf.zeros([x, 3]))
        assert tf.get_static_value(shape) is None and tf.get_static_value(shape[1] * 2) == 6
        assert tf.get_static_value(shape, partial=True).tolist() == [None, 3]
        return tf.ones(shape)

    assert traced(check).element_spec.shape == [None, 3]


def test_set_shape_is_checked_when_the_function_runs():
    def narrow(x):
        values = tf.range(x)
        values.set_shape([0])
        return values

    iterator = iter(traced(narrow))
    assert iterator.element_spec.shape == next(iterator).shape == [0]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[1\]"):
        next(iterator)


def test_other_threads_stay_eager():
    seen = []

    def function(x):
        thread = threading.Thread(target=lambda: seen.append((tf.constant(1) + 1).numpy()))
        thread.start()
        thread.join()
        return x

    traced(function)
    assert seen == [2]
