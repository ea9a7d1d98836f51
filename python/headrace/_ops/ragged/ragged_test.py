import numpy as np
import pytest

import headrace as tf

ROWS = [[1, 2, 3], [], [4], [5, 6]]
NESTED = [[[1], [2, 3]], [], [[], [4, 5, 6]]]


@pytest.fixture
def rows():
    return tf.ragged.constant(ROWS)


def test_constant_makes_what_is_asked_for():
    assert tf.ragged.constant(NESTED).shape == [3, None, None]
    assert tf.ragged.constant([[[1, 2]], []], ragged_rank=1).shape == [2, None, 2]
    assert tf.ragged.constant([[], []], tf.int32, 1, (3,)).flat_values.shape == [0, 3]
    assert tf.ragged.constant([np.arange(2), np.arange(1)]).dtype == tf.int64
    assert isinstance(tf.ragged.constant([]), tf.Tensor)
    with pytest.raises(ValueError, match="equally deeply"):
        tf.ragged.constant([[1], 2])


@pytest.mark.parametrize("outer", [np.s_[:], np.s_[1:3], np.s_[3:1], np.s_[::-2]])
@pytest.mark.parametrize("inner", [np.s_[:2], np.s_[-2:], np.s_[::-1], np.s_[1:-9:-1], np.s_[9:]])
def test_slices_are_pythons(rows, outer, inner):
    assert rows[outer, inner].to_list() == [row[inner] for row in ROWS[outer]]


def test_a_strided_slice_keeps_its_static_row_count(rows):
    assert tf.data.Dataset.from_tensors(rows).map(lambda r: r[::-1]).element_spec.shape == [4, None]


def test_reshape_takes_the_flat_values(rows):
    assert tf.reshape(rows, [2, -1]).numpy().tolist() == [[1, 2, 3], [4, 5, 6]]


def test_dense_coordinates_of_values_give_a_dense_result(rows):
    assert isinstance(picked := tf.gather_nd(rows, [[[0, 1]], [[3, 0]]]), tf.Tensor)
    assert picked.numpy().tolist() == [[2], [5]]


def test_bad_indices(rows):
    with pytest.raises(IndexError):
        rows[4]
    with pytest.raises(ValueError, match="ragged dimension"):
        rows[:, 0]
    with pytest.raises(tf.errors.InvalidArgumentError, match="within rows"):
        tf.gather(rows, [[0], [0], [0], [0]], batch_dims=1)


def test_joins(rows):
    assert tf.concat([rows, [[7]]], 0).to_list() == [*ROWS, [7]]
    assert tf.concat([tf.fill([4, 1], 0), rows], 1).to_list() == [[0, *row] for row in ROWS]
    assert tf.stack([rows, rows], 1).to_list() == [[row, row] for row in ROWS]
    assert tf.tile(rows, [2, 2]).to_list() == [row * 2 for row in ROWS] * 2
    assert [part.to_list() for part in tf.split(rows, [1, -1])] == [ROWS[:1], ROWS[1:]]


def test_stacked_vectors_have_int32_splits_as_in_tensorflow():
    assert tf.ragged.stack([[1], [2, 3]]).row_splits.dtype == tf.int32


def test_rows_that_differ_are_refused(rows):
    with pytest.raises(tf.errors.InvalidArgumentError):
        rows + rows[::-1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="same rows"):
        tf.ragged.map_flat_values(tf.add, rows, rows[::-1])


def test_reductions(rows):
    assert tf.reduce_sum(rows, 1).numpy().tolist() == [6, 0, 4, 11]
    assert tf.reduce_max(rows, 0).numpy().tolist() == [5, 6, 3]
    assert tf.reduce_sum(tf.ragged.constant(NESTED), 1).to_list() == [[3, 3], [], [4, 5, 6]]
    assert tf.cumsum(rows, 1).to_list() == [[1, 3, 6], [], [4], [5, 11]]


def test_batches_and_unbatches():
    slices = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(NESTED))
    assert [batch.to_list() for batch in slices.batch(2)] == [NESTED[:2], NESTED[2:]]
    assert [row.to_list() for row in slices.batch(2).unbatch()] == NESTED


def test_crosses():
    inputs = [tf.ragged.constant([["a", "b"], []]), tf.constant([[1], [2]], tf.int64)]
    assert tf.ragged.cross(inputs).to_list() == [[b"a_X_1", b"b_X_1"], []]
    assert tf.ragged.cross_hashed(inputs).to_list() == [[2928842892298887678, 5354134812324246176], []]
