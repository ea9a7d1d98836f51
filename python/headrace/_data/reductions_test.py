import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset


def values(dataset):
    return [each.tolist() for each in dataset.as_numpy_iterator()]


def test_scan_loosens_the_shape_of_a_state_that_grows():
    prefixes = Dataset.range(3).scan(np.zeros(0, np.int64), lambda seen, x: (tf.concat([seen, [x]], 0), seen))
    assert prefixes.element_spec.shape == [None]
    assert values(prefixes.repeat(2)) == [[], [0], [0, 1]] * 2


def test_the_initial_state_is_not_overwritten():
    initial = tf.zeros([40], tf.int64)
    assert Dataset.range(4).reduce(initial, lambda total, x: total + x).numpy().tolist() == [6] * 40
    assert len(values(Dataset.range(4).scan(initial, lambda total, x: (total + x, x)))) == 4
    assert not initial.numpy().any()


@pytest.mark.parametrize(
    "step, message",
    [
        (lambda state, x: state, "pair"),
        (lambda state, x: (x, x), "dtypes of the initial state"),
        (lambda state, x: ((state, state), x), "structure"),
    ],
)
def test_scan_rejects(step, message):
    with pytest.raises(TypeError, match=message):
        Dataset.range(3).scan(0, step)


def test_reduce_to_a_dataset():
    joined = Dataset.range(4).reduce(Dataset.range(0), lambda so_far, n: so_far.concatenate(Dataset.range(n)))
    assert values(joined) == [0, 0, 1, 0, 1, 2]


def test_reduce_in_a_function_captures_and_draws_for_each_element():
    sums = Dataset.range(4).map(lambda n: Dataset.range(n).reduce(n, lambda total, x: total + x * n))
    assert values(sums) == [0, 1, 4, 12]
    firsts = Dataset.range(9).map(lambda _: Dataset.range(1000).shuffle(1000).take(1).get_single_element())
    assert len(set(values(firsts))) > 1


def test_reduce_raises_the_first_error():
    with pytest.raises(tf.errors.InvalidArgumentError, match="FloorDiv"):
        Dataset.range(3).reduce(np.int64(0), lambda total, x: total // x)


def test_get_single_element():
    assert Dataset.from_tensors({"a": 1, "b": None}).get_single_element() == {"a": 1, "b": None}
    for count, message in (0, "empty"), (2, "more than one"):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            Dataset.range(count).get_single_element()


def test_group_by_reducer_with_a_state_that_grows():
    gather = tf.data.experimental.Reducer(
        lambda key: key[None], lambda seen, x: tf.concat([seen, [x]], 0), lambda seen: seen[1:]
    )
    assert values(Dataset.range(5).apply(tf.data.experimental.group_by_reducer(lambda x: -(x % 2), gather))) == [
        [1, 3],
        [0, 2, 4],
    ]
