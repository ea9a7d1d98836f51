import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset


def values(dataset):
    return [each.tolist() for each in dataset.as_numpy_iterator()]


def runs(*lengths):
    return Dataset.from_tensor_slices(list(lengths)).map(lambda n: tf.fill([n], n))


def test_windows_outlive_their_iterator():
    windows = list(Dataset.range(3).map(lambda x: {"x": x, "none": None}).window(2, shift=1))
    assert [(values(each["x"]), each["none"]) for each in windows] == [([0, 1], None), ([1, 2], None), ([2], None)]
    assert len(windows[0]["x"]) == 2


def test_windows_of_windows():
    nested = Dataset.range(5).window(2).window(2)
    assert values(nested.flat_map(lambda outer: outer.flat_map(lambda inner: inner.batch(2)))) == [[0, 1], [2, 3], [4]]
    assert [values(outer.flat_map(lambda inner: inner)) for outer in nested] == [[0, 1, 2, 3], [4]]


def test_windows_have_no_numpy_form():
    with pytest.raises(TypeError, match="flat_map"):
        Dataset.range(3).window(2).as_numpy_iterator()


def test_group_by_window_captures_tensors_in_each_function():
    def groups(n):
        return Dataset.range(6).group_by_window(
            lambda x: x % n, lambda _, w: w.map(lambda x: x * n).batch(9), window_size_func=lambda _: n
        )

    assert values(Dataset.range(2, 3).flat_map(groups)) == [[0, 4], [2, 6], [8], [10]]


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ((lambda x: x, lambda k, w: w), ValueError, "either"),
        ((lambda x: x, lambda k, w: w, 2, lambda k: 2), ValueError, "either"),
        ((lambda x: tf.cast(x, tf.int32), lambda k, w: w, 2), ValueError, "key_func"),
        ((lambda x: x, lambda k, w: k, 2), TypeError, "Dataset"),
        ((lambda x: x, lambda k, w: w, 1.5), ValueError, "int64"),
    ],
)
def test_group_by_window_rejects(arguments, error, message):
    with pytest.raises(error, match=message):
        Dataset.range(3).group_by_window(*arguments)


def test_a_boundary_belongs_to_the_bucket_above():
    buckets = runs(1, 3, 2, 4).bucket_by_sequence_length(tf.size, np.array([3]), [2, 2])
    assert values(buckets) == [[[1, 0], [2, 2]], [[3, 3, 3, 0], [4, 4, 4, 4]]]


def test_buckets_without_boundaries_or_padding():
    assert values(runs(1, 1).bucket_by_sequence_length(tf.size, [], [2], no_padding=True)) == [[[1], [1]]]


def test_padding_to_the_boundary_needs_one():
    buckets = runs(1, 3).bucket_by_sequence_length(tf.size, [3], [1, 1], pad_to_bucket_boundary=True)
    iterator = buckets.as_numpy_iterator()
    assert next(iterator).tolist() == [[1, 0]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="pad_to_bucket_boundary"):
        next(iterator)


@pytest.mark.parametrize("boundaries, message", [([2], "3 batch sizes"), ([3, 2], "increasing")])
def test_bad_boundaries(boundaries, message):
    with pytest.raises(ValueError, match=message):
        runs(1).bucket_by_sequence_length(tf.size, boundaries, [1, 1, 1])
