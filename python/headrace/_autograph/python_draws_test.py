import functools
import importlib
import random
import threading
import warnings

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
GENERATOR = np.random.default_rng(1)


def warnings_of(*functions):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for function in functions:
            list(Dataset.range(3).map(function))
    return caught


@pytest.mark.parametrize(
    "function",
    [
        lambda _: random.random(),
        lambda _: random.choice([1, 2]),
        lambda _: random.Random().gauss(),
        lambda _: np.random.uniform(),
        lambda _: np.random.RandomState().randint(9),
        lambda _: GENERATOR.normal(),
        lambda _: functools.partial(GENERATOR.integers, 9)(),
        lambda _: sum(random.randint(0, 9) for _ in range(3)),
        lambda x: tf.cond(x > 0, lambda: random.random(), lambda: 0.0),
    ],
)
def test_a_draw_is_reported_once_with_its_line_and_the_remedy(function):
    (warning,) = warnings_of(function, function)
    line = function.__code__.co_firstlineno
    assert (warning.filename, warning.lineno) == (__file__, line)
    assert f"{__file__}:{line} draws" in str(warning.message)
    assert "Use tf.random.*, or draw within tf.numpy_function" in str(warning.message)


def test_each_line_of_a_helper_or_a_tf_function_is_reported():
    def helper():
        return np.random.rand()

    @tf.function
    def augment(x):
        if random.random() < 2:
            x = tf.cast(x, tf.float32) * helper()
        return x

    lines = [augment.python_function.__code__.co_firstlineno + 2, helper.__code__.co_firstlineno + 1]
    assert [warning.lineno for warning in warnings_of(augment)] == lines


def test_a_draw_in_an_installed_package_is_reported_at_the_users_call(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "jittering.py").write_text("import random\ndef jitter():\n    return random.random()\n")
    monkeypatch.syspath_prepend(folder)
    jittering = importlib.import_module("jittering")
    assert [warning.filename for warning in warnings_of(lambda _: jittering.jitter())] == [__file__]


def test_other_draws_raise_no_alarm(tmp_path, monkeypatch):
    (tmp_path / "draws_on_import.py").write_text("import random\nvalue = random.random()\n")
    monkeypatch.syspath_prepend(tmp_path)

    def innocent(x):
        importlib.import_module("draws_on_import")
        thread = threading.Thread(target=lambda: np.random.rand() + random.random())
        thread.start()
        thread.join()
        random.setstate(random.getstate())
        with tf.init_scope():
            constant = random.random()
        called = tf.numpy_function(lambda: np.float32(np.random.rand()), [], tf.float32)
        return constant + called + tf.py_function(lambda: random.random(), [], tf.float32) + tf.random.uniform([])

    tf.random.set_seed(1)
    try:
        assert warnings_of(innocent) == []
    finally:
        tf.random.set_seed(None)


def test_a_tf_function_that_runs_eagerly_draws_anew_and_raises_no_alarm():
    draw = tf.function(lambda: np.random.rand())
    with warnings.catch_warnings(action="error"):
        assert draw() != draw()
