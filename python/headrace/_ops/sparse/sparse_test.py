import numpy as np
import pytest
from numpy.testing import assert_array_equal

import headrace as tf

DENSE = np.array([[0, 2, -3], [0, 0, 0], [4, 0, 5]], np.int32)


@pytest.fixture
def sparse():
    return tf.sparse.from_dense(DENSE)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (tf.sparse.transpose, DENSE.T),
        (lambda s: tf.sparse.reshape(s, [-1]), DENSE.ravel()),
        (lambda s: tf.sparse.expand_dims(s, 1), DENSE[:, None]),
        (lambda s: tf.sparse.slice(s, [1, 1], [5, 1]), DENSE[1:, 1:2]),
        (lambda s: tf.sparse.split(s, 2, -1)[1], DENSE[:, 2:]),
        (lambda s: tf.sparse.concat(1, [s, s]), np.hstack([DENSE, DENSE])),
        (lambda s: tf.sparse.add(s, tf.sparse.transpose(s)), DENSE + DENSE.T),
        (lambda s: tf.sparse.maximum(s, tf.sparse.transpose(s)), np.maximum(DENSE, DENSE.T)),
        (lambda s: tf.sparse.reduce_sum(s, 0, output_is_sparse=True), DENSE.sum(0)),
        (lambda s: tf.sparse.fill_empty_rows(s, 7)[0], [DENSE[0], [7, 0, 0], DENSE[2]]),
    ],
)
def test_ops_agree_with_dense_ones(sparse, function, expected):
    assert_array_equal(tf.sparse.to_dense(function(sparse)), expected)


def test_static_shapes_survive(sparse):
    dataset = tf.data.Dataset.from_tensors(sparse).map(
        lambda s: (tf.sparse.reshape(s, [1, -1]), tf.sparse.concat(0, [s, s]))
    )
    assert [spec.shape for spec in dataset.element_spec] == [[1, 9], [6, 3]]


def test_shapes_that_differ_are_refused(sparse):
    with pytest.raises(tf.errors.InvalidArgumentError, match="Cannot join"):
        tf.sparse.concat(0, [sparse, tf.sparse.from_dense([[1]])])


def test_batches_and_unbatches(sparse):
    batches = tf.data.Dataset.from_tensor_slices(sparse).batch(2)
    assert_array_equal(list(batches.unbatch().map(tf.sparse.to_dense).as_numpy_iterator()), DENSE)


def test_counts_have_the_dtype_of_the_values():
    assert_array_equal(tf.sparse.to_dense(tf.sparse.bincount([2, 0, 2])), np.int32([1, 0, 2]), strict=True)


def test_sets():
    a, b = [[3, 1, 1], [2, 2, 2]], [[1, 5], [0, 0]]
    assert_array_equal(tf.sparse.to_dense(tf.sets.union(a, b), -1), [[1, 3, 5], [0, 2, -1]])
    assert_array_equal(tf.sparse.to_dense(tf.sets.intersection(a, b), -1), [[1], [-1]])
    assert_array_equal(tf.sets.size(tf.sets.difference(a, b)), [1, 1])
