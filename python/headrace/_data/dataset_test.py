import itertools

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset


def values(dataset):
    return [tf.nest.map_structure(lambda x: np.asarray(x).tolist(), each) for each in dataset.as_numpy_iterator()]


def test_map_spreads_only_a_plain_tuple():
    assert values(Dataset.range(2).enumerate(5).map(lambda i, x: {"sum": i + x}).map(lambda e: e["sum"])) == [5, 7]
    assert values(Dataset.range(1).map(lambda x: [x, [x, x]])) == [(0, [0, 0])]


def test_interleave_has_one_order():
    def run(parallelism):
        return values(Dataset.range(1, 4).interleave(lambda n: Dataset.range(n), 2, num_parallel_calls=parallelism))

    assert run(None) == run(2) == [0, 0, 1, 0, 1, 2]


def test_selecting_methods():
    numbers = Dataset.range(10).skip(1).shard(2, 0).filter(lambda x: x != 3).take(3).repeat(2).prefetch(None)
    assert values(numbers) == [1, 5, 7] * 2
    assert values(numbers.unique()) == [1, 5, 7]
    assert values(numbers.take_while(lambda x: x < 7)) == [1, 5]


def test_shuffle_differs_between_iterations_unless_told_not_to():
    fresh, same = (Dataset.range(30).shuffle(30, 1, reshuffle_each_iteration=flag) for flag in (True, False))
    assert values(fresh) != values(fresh)
    assert values(same) == values(same) != sorted(values(same)) == list(range(30))


@pytest.mark.parametrize(
    "make, error, message",
    [
        (lambda ds: ds.map(lambda x: object()), TypeError, "no tensor"),
        (lambda ds: ds.map(lambda x: x, 2, synchronous=True), ValueError, "synchronous"),
        (lambda ds: ds.map(lambda x: x, 0), tf.errors.InvalidArgumentError, "num_parallel_calls"),
        (lambda ds: ds.filter(lambda x: x), ValueError, "scalar bool"),
        (lambda ds: ds.take_while(lambda x: (x > 0, x > 1)), ValueError, "scalar bool"),
        (lambda ds: ds.flat_map(lambda x: x), TypeError, "must return a Dataset"),
        (lambda ds: ds.interleave(Dataset.range, 0), tf.errors.InvalidArgumentError, "cycle_length"),
        (lambda ds: ds.shuffle(0), tf.errors.InvalidArgumentError, "buffer_size"),
        (lambda ds: ds.shard(2, 2), tf.errors.InvalidArgumentError, "index"),
        (lambda ds: ds.take([1, 2]), tf.errors.InvalidArgumentError, "scalar"),
        (lambda ds: ds.take(1.5), TypeError, "int64"),
        (lambda ds: ds.enumerate().unique(), TypeError, "single"),
        (lambda ds: ds.apply(lambda _: None), TypeError, "must be a Dataset"),
    ],
)
def test_bad_arguments(make, error, message):
    with pytest.raises(error, match=message):
        make(Dataset.range(3))


def test_ignore_errors_logs_only_if_asked(capfd):
    failing = Dataset.range(3).map(lambda x: 2 // x)
    assert values(failing.ignore_errors()) == [2, 1]
    assert not capfd.readouterr().err
    assert values(failing.ignore_errors(log_warning=True)) == [2, 1]
    assert "FloorDiv" in capfd.readouterr().err


def test_cache_reads_its_input_once():
    calls = itertools.count()
    cached = Dataset.range(3).map(lambda x: tf.numpy_function(lambda: np.int64(next(calls)), [], tf.int64)).cache()
    assert values(cached.repeat(2)) == [0, 1, 2] * 2
    assert values(cached) == values(Dataset.range(1).flat_map(lambda _: cached)) == [0, 1, 2]


def test_cache_is_not_changed_through_what_it_yields():
    cached = Dataset.range(40).batch(40).cache()
    for dataset in cached, cached, cached.map(lambda x: x + 1):
        next(dataset.as_numpy_iterator())[:] = -1
    assert values(cached) == [list(range(40))]


def test_length_and_truth():
    assert len(Dataset.range(5).batch(2)) == 3
    assert Dataset.range(0)
    with pytest.raises(TypeError, match="infinite"):
        len(Dataset.range(1).repeat())
    with pytest.raises(TypeError, match="unknown"):
        len(Dataset.range(1).unique())
    with pytest.raises(TypeError, match="cardinality"):
        Dataset.range(1).map(lambda n: Dataset.range(n).__len__())


def test_tensorflow_1_properties():
    dataset = Dataset.from_tensors({"x": [1.5]})
    assert dataset.output_types == {"x": tf.float32}
    assert dataset.output_shapes == {"x": [1]}
    assert dataset.output_classes == {"x": tf.Tensor}


def test_subclass_that_wraps_another_dataset():
    class Squares(Dataset):
        def __init__(self, count):
            self._inner = Dataset.range(count).map(lambda x: x * x)
            super().__init__(self._inner._variant_tensor)

        @property
        def element_spec(self):
            return self._inner.element_spec

    assert values(Squares(3).batch(3)) == [[0, 1, 4]]
    assert values(Dataset.range(4).flat_map(Squares)) == [0, 0, 1, 0, 1, 4]


def test_subclass_that_is_a_factory():
    class Twice(Dataset):
        def __new__(cls, value):
            return Dataset.from_tensors(value).repeat(2)

    assert values(Dataset.range(2).interleave(Twice, 2)) == [0, 1, 0, 1]
