"""Checkpoints and pickles of format 1 stay usable when their pipelines call Python.

testdata/format_1_callbacks.json was made by running this file as a script, with the package of commit 7c26345 and
Python 3.12. No later version can make it again, so neither the fixture nor SCRIPT may change.
"""

import base64
import json
import pickle
import sys
import tempfile
from pathlib import Path

import pytest

import headrace as tf

FIXTURE = Path(__file__).absolute().parent / "testdata" / "format_1_callbacks.json"
# Format 1 counted the name of a function's module and its source, so these get a file and a name of their own.
SCRIPT = """
import functools
import numpy as np
import headrace as tf

calls = []

def scale(x, offset=1):
    calls.append(x)
    return x * SCALE + offset

class Rows:
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return np.int64(index * SCALE)

def calling(function, wrapper=tf.numpy_function):
    return tf.data.Dataset.range(6).map(lambda x: wrapper(function, [x], tf.int64))

PIPELINES = {
    "numpy_function": lambda: calling(scale),
    "py_function": lambda: calling(functools.partial(scale, offset=2), tf.py_function),
    "from_indexable": lambda: tf.data.Dataset.from_indexable(Rows()),
}
"""
NAMES = ["numpy_function", "py_function", "from_indexable"]


def pipelines(folder, scale):
    (path := Path(folder) / "job.py").write_text(SCRIPT)
    module = type(sys)("job")
    module.SCALE = scale
    exec(compile(SCRIPT, path, "exec"), vars(module))
    return module.PIPELINES


def recorded(name):
    return base64.b64decode(json.loads(FIXTURE.read_text())[name])


@pytest.mark.parametrize("name", NAMES)
def test_a_checkpoint_restores_only_with_the_same_callback(name, tmp_path):
    dataset = pipelines(tmp_path, 10)[name]()
    iterator = dataset.as_numpy_iterator()
    iterator.restore(recorded(name))
    assert list(iterator) == list(dataset.as_numpy_iterator())[2:]
    with pytest.raises(tf.errors.FailedPreconditionError):
        pipelines(tmp_path, 11)[name]().as_numpy_iterator().restore(recorded(name))


@pytest.mark.skipif(sys.version_info[:2] != (3, 12), reason="The pickle holds bytecode")
def test_a_pickle_gives_its_elements_and_has_an_identity():
    pytest.importorskip("cloudpickle")
    first, second = (pickle.loads(recorded("pickle")) for _ in range(2))
    assert list(first.as_numpy_iterator()) == [1, 11, 21, 31, 41, 51]
    assert first.fingerprint() == second.fingerprint() == pickle.loads(pickle.dumps(second)).fingerprint()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        makers = pipelines(scratch, 10)
        stored = {"pickle": pickle.dumps(makers["numpy_function"]())}
        for name in NAMES:
            iterator = makers[name]().as_numpy_iterator()
            next(iterator), next(iterator)
            stored[name] = iterator.save()
    FIXTURE.write_text(json.dumps({name: base64.b64encode(data).decode() for name, data in stored.items()}, indent=1))
