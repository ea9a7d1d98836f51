"""Python functions in worker processes, and pickles that hold them."""

import ctypes
import gc
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import psutil
import pytest

import headrace as tf

Dataset = tf.data.Dataset
NUMBER = tf.TensorSpec([], tf.int64)


def read(dataset):
    return list(dataset.as_numpy_iterator())


def test_workers_take_and_return_arrays_and_end_with_the_dataset():
    spec = {"pid": NUMBER, "big": tf.TensorSpec([None, 1000], tf.float32), "text": tf.TensorSpec([], tf.string)}
    inputs = Dataset.range(12).map(lambda i: (tf.ones([100 * i, 1000]), tf.strings.as_string(i)))
    rows = read(inputs.map_in_processes(lambda x, s: {"pid": os.getpid(), "big": x + int(s), "text": s * 2}, spec, 2))
    for i, row in enumerate(rows):
        assert row["text"] == b"%d%d" % (i, i)
        np.testing.assert_array_equal(row["big"], np.full((100 * i, 1000), i + 1))
    pids = {int(row["pid"]) for row in rows}
    assert os.getpid() not in pids and len(pids) <= 2
    gc.collect()
    assert not any(map(psutil.pid_exists, pids))


def test_random_draws_depend_only_on_the_position():
    def draws(count):
        def draw(_):
            return random.getrandbits(30) + np.random.randint(2**30)

        return Dataset.range(20).map_in_processes(draw, NUMBER, count, seed=1)

    whole = read(draws(1))
    assert len(set(whole)) == 20
    first, second = draws(2).as_numpy_iterator(), draws(1).as_numpy_iterator()
    seen = [next(first) for _ in range(7)]
    second.restore(first.save())
    assert seen + list(second) == whole


def test_an_exception_or_a_crash_costs_one_element():
    def work(i):
        if i == 3:
            os._exit(7)
        return 12 // (int(i) - 1)

    iterator = Dataset.range(5).map_in_processes(work, NUMBER, 1).as_numpy_iterator()
    assert next(iterator) == -12
    with pytest.raises(tf.errors.UnknownError, match="ZeroDivisionError"):
        next(iterator)
    assert next(iterator) == 12
    with pytest.raises(tf.errors.AbortedError, match="exited with status 7"):
        next(iterator)
    assert list(iterator) == [4]


def test_workers_need_no_memfd(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda _: None)
    squares = Dataset.range(4).batch(4).map_in_processes(np.square, tf.TensorSpec([4], tf.int64), 1)
    assert read(squares.unbatch()) == [0, 1, 4, 9]


def test_items_can_be_read_in_processes():
    dataset = Dataset.from_indexable(range(0, 40, 2), num_processes=2)
    assert read(dataset.global_shuffle(1)) == read(Dataset.range(0, 40, 2).global_shuffle(1))


def test_a_pickle_with_lambdas_runs_in_a_new_interpreter():
    dataset = Dataset.from_generator(lambda: range(3), output_signature=NUMBER)
    dataset = dataset.map(lambda i: tf.ensure_shape(tf.numpy_function(lambda x: x + 1, [i], tf.int64), []))
    dataset = dataset.map_in_processes(lambda i: i * i, NUMBER, 1)
    code = "import pickle, sys; print(*pickle.load(sys.stdin.buffer).as_numpy_iterator())"
    assert subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(dataset), timeout=120) == b"1 4 9\n"
