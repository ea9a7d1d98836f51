import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
LISTS = [[1, 2], [3], [], [4, 5, 6]]


def values(dataset):
    return [tf.nest.map_structure(lambda x: np.asarray(x).tolist(), each) for each in dataset.as_numpy_iterator()]


def vectors():
    return tf.data.experimental.from_list([np.array(each, np.int32) for each in LISTS])


def test_batch_knows_its_size_only_without_a_remainder():
    assert Dataset.range(3).batch(2).element_spec.shape == [None]
    assert Dataset.range(3).batch(2, True, num_parallel_calls=2).element_spec.shape == [2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="padded_batch"):
        values(vectors().batch(2))


@pytest.mark.parametrize("shape", [[3], (3,), 3, tf.TensorShape([3]), np.array([3]), tf.constant([3])])
def test_padded_batch_takes_any_form_of_shape(shape):
    padded = vectors().padded_batch(2, shape, -1, drop_remainder=True)
    assert padded.element_spec.shape == [2, 3]
    assert values(padded) == [[[1, 2, -1], [3, -1, -1]], [[-1, -1, -1], [4, 5, 6]]]


def test_padded_batch_has_a_default_value_for_each_dtype():
    mixed = vectors().take(2).map(lambda v: {"b": v > 0, "f": tf.cast(v, tf.float16), "s": tf.strings.as_string(v)})
    (batch,) = values(mixed.padded_batch(2, padding_values={"b": None, "f": 0.5, "s": None}))
    assert {key: rows[1] for key, rows in batch.items()} == {"b": [True, False], "f": [3, 0.5], "s": [b"3", b""]}


def test_padded_batch_takes_minus_one_for_a_known_size():
    assert values(Dataset.from_tensors([1, 2]).padded_batch(1, [-1])) == [[[1, 2]]]


@pytest.mark.parametrize(
    "make, error, message",
    [
        (lambda ds: ds.padded_batch(2, [None, None]), ValueError, "cannot be padded"),
        (lambda ds: ds.padded_batch(2, [1.5]), TypeError, "integers"),
        (lambda ds: ds.padded_batch(2, [[1]]), ValueError, "vector"),
        (lambda ds: ds.padded_batch(2, [-2]), ValueError, "-2"),
        (lambda ds: ds.padded_batch(2, padding_values=0.5), TypeError, "float32"),
        (lambda ds: ds.padded_batch(2, padding_values=[0]), ValueError, "scalar"),
        (lambda ds: ds.enumerate().padded_batch(2, ([],)), ValueError, "structures"),
        (lambda ds: ds.ragged_batch(2).padded_batch(2), TypeError, "dense"),
        (lambda ds: ds.concatenate(Dataset.from_tensors(1)).padded_batch(2), ValueError, "rank"),
        (lambda ds: ds.enumerate().sparse_batch(2, [3]), TypeError, "single"),
        (lambda ds: list(ds.sparse_batch(2, [2])), tf.errors.InvalidArgumentError, "row_shape"),
        (lambda ds: ds.enumerate().unbatch(), ValueError, "scalar"),
        (lambda ds: ds.map(lambda v: ([1], [1, 2], v)).unbatch(), ValueError, "equally many"),
        (lambda ds: ds.rebatch([[2]]), ValueError, "vector"),
        (lambda ds: ds.rebatch(0), tf.errors.InvalidArgumentError, "greater than zero"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make(vectors())


def test_ragged_batch_leaves_known_shapes_dense():
    rows, sizes = vectors().map(lambda v: (v, tf.size(v))).ragged_batch(4).get_single_element()
    assert rows.to_list() == LISTS
    assert sizes.numpy().tolist() == [2, 1, 0, 3]


def test_ragged_batch_has_int32_splits_at_every_level():
    batch = vectors().map(lambda v: v[None]).ragged_batch(4, row_splits_dtype=tf.int32).get_single_element()
    assert batch.to_list() == [[each] for each in LISTS]
    assert [splits.dtype for splits in batch.nested_row_splits] == [tf.int32] * 2


def test_sparse_batch_keeps_zeros_and_finds_open_sizes():
    batch = vectors().map(lambda v: v - 1).sparse_batch(4, [None]).get_single_element()
    assert batch.values.numpy().tolist() == [0, 1, 2, 3, 4, 5]
    assert batch.dense_shape.numpy().tolist() == [4, 3]


def test_composites_are_split_by_rows():
    ragged = vectors().ragged_batch(3)
    assert values(ragged.unbatch()) == LISTS
    assert [batch.to_list() for batch in ragged.rebatch(2)] == [LISTS[:2], LISTS[2:]]
    assert [row.values.numpy().tolist() for row in vectors().sparse_batch(3, [3]).unbatch()] == LISTS


def test_none_and_datasets_are_batched_and_split():
    nested = Dataset.range(3).map(lambda n: (Dataset.range(n), None)).batch(2).unbatch()
    assert [(values(inner), nothing) for inner, nothing in nested] == [([], None), ([0], None), ([0, 1], None)]


def test_rebatch_knows_a_size_that_divides_the_inputs():
    batches = Dataset.range(8).batch(4, drop_remainder=True)
    assert [batches.rebatch(size).element_spec.shape[0] for size in (2, 3, [2, 2], [1, 2])] == [2, None, 2, None]
    assert values(batches.rebatch([3, 2])) == [[0, 1, 2], [3, 4], [5, 6, 7]]
