"""Keras's layers with headrace standing in, against the same layers on TensorFlow. keras_cases.py has the cases."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import headrace as tf

BACKENDS = "jax", "torch"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """By backend. TensorFlow's is the real one."""
    folder, script = tmp_path_factory.mktemp("keras"), Path(__file__).with_name("keras_cases.py")
    libraries = {"tensorflow": "tensorflow", **dict.fromkeys(BACKENDS, "headrace")}
    running = [
        subprocess.Popen([sys.executable, script, library, folder / name], env=os.environ | {"KERAS_BACKEND": name})
        for name, library in libraries.items()
    ]
    assert [process.wait() for process in running] == [0] * len(running)
    return {backend: pickle.loads((folder / backend).read_bytes()) for backend in libraries}


def pairs(results, backend, kind):
    """Each case's name, with each leaf of our result and of TensorFlow's."""
    for name, theirs in results["tensorflow"].items():
        if name != "layers":
            ours = results[backend][name]
            for side in theirs, ours:
                assert "error" not in side, side["error"]
            yield from ((name, *pair) for pair in zip(ours.get(kind, []), theirs.get(kind, []), strict=True))


def test_every_preprocessing_layer_has_a_case(results):
    exported = set(results["tensorflow"]["layers"])
    assert len(exported) > 40
    assert not exported - {name.split()[0] for name in results["tensorflow"]}


@pytest.mark.parametrize("backend", BACKENDS)
def test_results_are_tensorflows_given_the_same_draws(results, backend):
    for name, ours, theirs in pairs(results, backend, "exact"):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        tolerance = 2e-5 * np.abs(theirs).max() if ours.dtype.kind == "f" else 0
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("backend", BACKENDS)
def test_draws_have_tensorflows_distributions(results, backend):
    for name, ours, theirs in pairs(results, backend, "draws"):
        count = len(ours)
        ours, theirs = (np.round(each.reshape(count, -1).astype(np.float64), 2) for each in (ours, theirs))
        # Kolmogorov and Smirnov's distance for each number of the result, at the deciles.
        levels = np.quantile(theirs, np.arange(1, 10) / 10, axis=0)[:, None] + 0.015
        distance = np.abs((ours <= levels).mean(1) - (theirs <= levels).mean(1)).max()
        assert distance < 2.6 * np.sqrt(2 / count), name


@pytest.mark.parametrize(
    "make",
    [
        lambda: keras.layers.Rescaling(2),
        lambda: keras.Sequential([keras.layers.RandomFlip()]),
        lambda: lambda x: keras.ops.square(x),
        lambda: lambda x: x + keras.random.normal([]),
    ],
)
def test_without_the_stand_in_an_error_names_it(make):
    with pytest.raises(TypeError, match=r"headrace\.stand_in\(\)"):
        tf.data.Dataset.from_tensors(np.ones((2, 2, 3), np.float32)).map(make())
