import collections

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset


def values(dataset):
    return [tf.nest.map_structure(lambda x: np.asarray(x).tolist(), each) for each in dataset.as_numpy_iterator()]


def test_from_tensors_keeps_the_structure():
    Point = collections.namedtuple("Point", "y x")
    dataset = Dataset.from_tensors({"b": Point(1, [2.5]), "a": "text"})
    assert dataset.element_spec == {
        "a": tf.TensorSpec([], tf.string),
        "b": Point(tf.TensorSpec([], tf.int32), tf.TensorSpec([1])),
    }
    assert values(dataset) == [{"a": b"text", "b": Point(1, [2.5])}]


def test_from_tensor_slices_copies_arrays():
    array = np.arange(3)
    dataset = Dataset.from_tensor_slices(array)
    array[:] = 9
    assert values(dataset) == [0, 1, 2]


@pytest.mark.parametrize(
    "tensors, message",
    [(3, "scalar"), (([1], [1, 2]), "equally many"), ((), "no tensors"), ([[1], [1, 2]], "rectangular")],
)
def test_from_tensor_slices_rejects(tensors, message):
    with pytest.raises(ValueError, match=message):
        Dataset.from_tensor_slices(tensors)


def test_from_list_relaxes_shapes():
    dataset = tf.data.experimental.from_list([([1], "a"), ([2, 3], "b")])
    assert dataset.element_spec[0].shape == [None]
    assert values(dataset) == [([1], b"a"), ([2, 3], b"b")]
    with pytest.raises(ValueError, match="empty"):
        tf.data.experimental.from_list([])
    with pytest.raises(TypeError, match="different types"):
        tf.data.experimental.from_list([1, "a"])


def test_range():
    assert values(Dataset.range(5, 0, -2, output_type=tf.float32)) == [5.0, 3.0, 1.0]
    with pytest.raises(ValueError, match="1 to 3"):
        Dataset.range(1, 2, 3, 4)
    with pytest.raises(tf.errors.InvalidArgumentError, match="step"):
        Dataset.range(0, 5, 0)


def test_counter_takes_a_step_that_is_not_known_when_tracing():
    assert Dataset.counter().cardinality() == tf.data.INFINITE_CARDINALITY
    steps = Dataset.from_tensor_slices([2, -2])
    assert values(steps.flat_map(lambda step: Dataset.counter(1, step).take(2))) == [1, 3, 1, -1]


def test_random_repeats_itself_unless_rerandomized():
    same = Dataset.random().take(4)
    assert values(same) == values(same) != values(Dataset.random().take(4))
    fresh = Dataset.random(seed=1, rerandomize_each_iteration=True).take(4)
    assert values(fresh) != values(fresh)


def test_list_files(tmp_path):
    for name in "bac":
        (tmp_path / name).touch()
    names = [bytes(tmp_path / name) for name in "abc"]
    assert values(Dataset.list_files(tmp_path / "*", shuffle=False)) == names
    assert sorted(values(Dataset.list_files(str(tmp_path / "*")))) == names
    with pytest.raises(tf.errors.InvalidArgumentError, match="No files match"):
        Dataset.list_files(str(tmp_path / "*.txt"))
