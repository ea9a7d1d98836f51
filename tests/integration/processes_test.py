"""Python functions in worker processes, and pickles that hold them."""

import ctypes
import gc
import importlib
import os
import pickle
import random
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import torch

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


def test_the_report_counts_the_workers_cpu_time():
    def spin(x):
        end = time.process_time() + 0.02
        while time.process_time() < end:
            pass
        return x

    list(iterator := Dataset.range(20).map_in_processes(spin, NUMBER, 2).as_numpy_iterator())
    assert max(stage.cpu_nanos for stage in iterator.report().stages) >= 18e6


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


# For each kind, how to make one from a seed or None, and how to draw from it. Some keep half of a normal pair.
GENERATORS = {
    "Generator": (np.random.default_rng, lambda held: held.integers(2**62)),
    "spawning": (np.random.default_rng, lambda held: held.spawn(1)[0].integers(2**62)),
    "RandomState": (np.random.RandomState, lambda held: int(held.normal() * 2**50)),
    "BitGenerator": (np.random.Philox, lambda held: held.random_raw() >> 2),
    "bound_method": (lambda seed: np.random.default_rng(seed).integers, lambda held: held(2**62)),
    "Random": (random.Random, lambda held: int(held.gauss() * 2**50)),
    "torch": (
        lambda seed: torch.Generator().manual_seed(seed),
        lambda held: int(torch.randint(2**62, [], generator=held)),
    ),
}


def drawing(generators, draw, num_processes):
    """A row for each of 12 items, with a draw from each generator."""

    class Source:
        def __init__(self):
            self.deep = {"transforms": [np.array([(generators,), None], object)]}

        def __len__(self):
            return 12

        def __getitem__(self, _):
            return np.array([draw(held) for held in self.deep["transforms"][0][0][0]])

    signature = tf.TensorSpec([None], tf.int64)
    return Dataset.from_indexable(Source(), signature, num_processes=num_processes, seed=1)


@pytest.mark.parametrize("kind", GENERATORS)
def test_held_generators_draw_by_their_seed_and_the_position(kind):
    make, draw = GENERATORS[kind]
    first = drawing([make(1), make(2), make(1)], draw, 2).as_numpy_iterator()
    seen = [next(first) for _ in range(5)]
    resumed = drawing([make(1), make(2), make(1)], draw, 1).as_numpy_iterator()
    resumed.restore(first.save())
    rows = np.array(seen + list(first))
    np.testing.assert_array_equal(list(resumed), rows[5:])
    np.testing.assert_array_equal(rows[:, 0], rows[:, 2])
    assert len({*rows[:, 0], *rows[:, 1], *np.ravel(read(drawing([make(3)], draw, 1)))}) == 36


@pytest.mark.parametrize("kind", ["Generator", "RandomState"])
def test_unseeded_generators_are_independent_and_draw_alike_in_each_run(kind):
    make, draw = GENERATORS[kind]
    first, second = (read(drawing([make(None), make(None)], draw, count)) for count in (1, 2))
    np.testing.assert_array_equal(first, second)
    assert len(np.unique(first)) == 24


def test_copies_of_the_global_generators_draw_alike_in_each_run():
    def run(count):
        assert random.random() != np.random.random()  # The program draws too.
        return read(drawing([random.random, np.random.random], lambda held: int(held() * 2**50), count))

    first = run(1)
    np.testing.assert_array_equal(first, run(2))
    assert len(np.unique(first)) == 24


AUGMENTATION = """
import random
import numpy as np
import shared_state

SEEDED, UNSEEDED = np.random.default_rng(0), random.Random()

def helper(default=np.random.RandomState(0)):
    return [SEEDED.integers(2**62), UNSEEDED.getrandbits(62), default.randint(2**62)]

class Augment:
    of_class = np.random.default_rng()

    def __getstate__(self):
        return {"seed": 5}

    def __setstate__(self, state):
        self.rebuilt = np.random.default_rng(state["seed"])

    def __call__(self, _):
        return np.array(helper() + [held.integers(2**62) for held in (self.of_class, self.rebuilt, shared_state.RNG)])
"""


def test_generators_that_the_worker_makes_by_importing_or_unpickling_are_seeded(tmp_path, monkeypatch):
    (tmp_path / "augmentation.py").write_text(AUGMENTATION)
    (tmp_path / "shared_state.py").write_text("import numpy as np\nRNG = np.random.default_rng(1)\n")
    monkeypatch.syspath_prepend(tmp_path)
    augment, spec = importlib.import_module("augmentation").Augment(), tf.TensorSpec([6], tf.int64)

    def draws(count, skipped):
        dataset = Dataset.range(12).map_in_processes(augment, spec, count, seed=1)
        return read(dataset.global_shuffle(1).skip(skipped))

    whole = draws(2, 0)
    assert len(np.unique(whole)) == 72
    np.testing.assert_array_equal(draws(1, 5), whole[5:])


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
