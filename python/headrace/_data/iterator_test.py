import threading

import pytest

import headrace as tf

Dataset = tf.data.Dataset


def test_get_next_and_its_optional_form():
    iterator = Dataset.range(2).make_one_shot_iterator()
    assert iterator.get_next() == 0
    assert iterator.get_next_as_optional().get_value() == 1
    missing = iterator.get_next_as_optional()
    assert not missing.has_value()
    assert missing.element_spec == iterator.element_spec == tf.data.IteratorSpec.from_value(iterator).element_spec
    with pytest.raises(tf.errors.InvalidArgumentError, match="no value"):
        missing.get_value()
    with pytest.raises(tf.errors.OutOfRangeError):
        iterator.get_next()


def test_an_iterator_goes_on_after_an_error():
    iterator = Dataset.range(3).map(lambda x: 2 // x).as_numpy_iterator()
    with pytest.raises(tf.errors.InvalidArgumentError, match="iterator_test.py"):
        next(iterator)
    assert list(iterator) == [2, 1]


def test_threads_may_share_an_iterator():
    iterator, seen = Dataset.range(2000).prefetch(4).as_numpy_iterator(), []
    threads = [threading.Thread(target=lambda: seen.extend(list(iterator))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == list(range(2000))


def test_optionals_are_elements():
    optionals = Dataset.range(2).map(lambda x: tf.experimental.Optional.from_value({"x": x}))
    assert optionals.element_spec == tf.OptionalSpec({"x": tf.TensorSpec([], tf.int64)})
    assert list(optionals.map(lambda each: each.get_value()["x"]).as_numpy_iterator()) == [0, 1]


def test_an_iterator_made_in_a_function_reads_one_shuffle():
    def two_and_no_more(n):
        iterator = iter(Dataset.range(n, n + 2).shuffle(2))
        return next(iterator) + iterator.get_next(), iterator.get_next_as_optional().has_value()

    assert list(Dataset.range(20).map(two_and_no_more).as_numpy_iterator()) == [(2 * n + 1, False) for n in range(20)]


def test_what_a_traced_function_cannot_do_with_iterators():
    outer = iter(Dataset.range(3))
    with pytest.raises(RuntimeError, match="made outside"):
        Dataset.range(1).map(lambda _: next(outer))
    with pytest.raises(RuntimeError, match="1000 times"):
        Dataset.range(1).map(lambda n: list(Dataset.range(n)))

    def in_a_branch(n):
        iterator = iter(Dataset.range(3))
        return tf.cond(n > 0, iterator.get_next, lambda: n)

    with pytest.raises(RuntimeError, match="branch"):
        Dataset.range(1).map(in_a_branch)
