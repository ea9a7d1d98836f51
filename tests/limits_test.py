"""Input over a limit is refused, and is read once the limit is raised. Long chains need no deep stack."""

import concurrent.futures
import gzip
import threading

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
from_graph_def, to_graph_def = tf.data.experimental.from_graph_def, tf.data.experimental.to_graph_def


@pytest.fixture(autouse=True)
def restore_limits():
    before = tf.config.get_limits()
    yield
    tf.config.set_limits(**before)


def read_record(path):
    with tf.io.TFRecordWriter(str(path)) as writer:
        writer.write(b"x" * 100)
    return list(tf.data.TFRecordDataset(str(path)))


def read_line(path):
    path.write_bytes(b"x" * 100 + b"\r\n")
    return list(tf.data.TextLineDataset(str(path)))


def nested(depth):
    return Dataset.range(1).flat_map(lambda _: nested(depth - 1)) if depth else Dataset.range(1)


def chain(dataset, extend, length):
    for i in range(length):
        dataset = extend(dataset, i)
    return dataset


def fail_five_times(_):
    return list(Dataset.range(6).filter(lambda x: x >= 0).map(lambda x: 1 // (x // 5)).ignore_errors())


# Each limit, a value that the work just passes or fits within, and the work.
REPEATED_ZERO = b"\x08\x03\x12\x04\x12\x02\x08\x64\x38\x00"  # A TensorProto of 100 int32 with one value.
WORK = {
    "record_bytes": (99, 100, read_record),
    "line_bytes": (99, 100, read_line),
    "inflated_bytes": (99, 100, lambda _: tf.io.decode_compressed(gzip.compress(bytes(100)), "GZIP")),
    "image_samples": (99, 100, lambda _: tf.io.decode_png(tf.io.encode_png(np.zeros((5, 5, 4), np.uint8)))),
    "repeated_bytes": (99, 400, lambda _: tf.io.parse_tensor(REPEATED_ZERO, tf.int32)),
    "graph_bytes": (99, 9999, lambda _: from_graph_def(to_graph_def(Dataset.range(1)))),
    "graph_nodes": (3, 9, lambda _: from_graph_def(to_graph_def(Dataset.range(1)))),
    "function_depth": (3, 9, lambda _: list(nested(5))),
    "pipeline_depth": (9, 99, lambda _: list(chain(Dataset.range(1), lambda d, _: Dataset.zip(d, d.take(1)), 5))),
    "errors_in_a_row": (4, 5, fail_five_times),
}


@pytest.mark.parametrize("name", WORK)
def test_a_limit_refuses_by_name_and_can_be_raised(tmp_path, name):
    too_low, enough, work = WORK[name]
    tf.config.set_limits(**{name: too_low})
    with pytest.raises((tf.errors.InvalidArgumentError, ValueError), match=rf"{name}={too_low}\. To raise it"):
        work(tmp_path / "file")
    tf.config.set_limits(**{name: enough})
    work(tmp_path / "file")


@pytest.mark.parametrize("bad", [{"no_such": 1}, {"record_bytes": 0}, {"record_bytes": 2**70}, {"record_bytes": 1.5}])
def test_a_bad_setting_changes_no_limit(bad):
    before = tf.config.get_limits()
    with pytest.raises((ValueError, TypeError)):
        tf.config.set_limits(line_bytes=5, **bad)
    assert tf.config.get_limits() == before


def test_a_line_that_never_ends_is_refused():
    tf.config.set_limits(line_bytes=1 << 20)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)line_bytes.*/dev/zero"):
        next(iter(tf.data.TextLineDataset("/dev/zero")))


def test_ignore_errors_drops_any_number_from_an_input_of_known_size():
    tf.config.set_limits(errors_in_a_row=2)
    iterator = iter(Dataset.range(6).map(lambda x: 1 // (x // 5)).ignore_errors())
    assert list(iterator) == [1] and iterator.report().skipped_errors == 5


def test_ignore_errors_ends_where_take_would_wait_for_ever():
    tf.config.set_limits(errors_in_a_row=99)
    failing = Dataset.range(1).repeat().map(lambda x: 1 // x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="errors_in_a_row"):
        list(failing.take(5).ignore_errors())


def on_a_small_stack(work):
    before = threading.stack_size(512 << 10)
    try:
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            return thread.submit(work).result()
    finally:
        threading.stack_size(before)


JOINS = {
    "at the end": (lambda d, i: d.concatenate(Dataset.range(i + 1, i + 2)), sorted),
    "at the start": (lambda d, i: Dataset.range(i + 1, i + 2).concatenate(d), lambda r: sorted(r, reverse=True)),
}


@pytest.mark.parametrize("join", JOINS)
def test_thousands_of_concatenations_are_read_stored_resumed_and_dropped(join):
    extend, order = JOINS[join]
    expected = order(range(5001))

    def work():
        dataset = chain(Dataset.range(1), extend, 5000)
        first, second = dataset.as_numpy_iterator(), dataset.as_numpy_iterator()
        head = [next(first) for _ in range(3000)]
        second.restore(first.save())
        assert head + list(second) == expected and len(dataset) == 5001
        assert list(from_graph_def(to_graph_def(dataset)).as_numpy_iterator()) == expected
        assert sorted(dataset.global_shuffle(1).as_numpy_iterator()) == sorted(expected)

    on_a_small_stack(work)


def test_a_function_of_thousands_of_ops():
    def work():
        return list(Dataset.range(2).map(lambda x: chain(x, lambda y, _: y + x, 5000)).as_numpy_iterator())

    assert on_a_small_stack(work) == [0, 5001]
