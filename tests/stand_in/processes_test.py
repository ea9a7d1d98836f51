"""Workers that start afresh import this module, and with it `tensorflow`, before they run any code of headrace's."""

import os
import subprocess
import sys

import cloudpickle
import pytest
import tensorflow as tf
import torch.utils.data


class Squares:
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return int(tf.square(index)), os.getpid()


def check(rows):
    squares, processes = zip(*((int(square), int(process)) for square, process in rows))
    assert squares == (0, 1, 4, 9) and os.getpid() not in processes


def test_spawned_dataloader_workers():
    check(torch.utils.data.DataLoader(Squares(), num_workers=1, multiprocessing_context="spawn"))


def with_variable():
    offset = tf.Variable(1.0, name="offset")
    return lambda x: x + offset, lambda: offset.assign(2.0)


def with_weight():
    dense = tf.keras.layers.Dense(1, kernel_initializer="ones", bias_initializer="ones")
    return dense, lambda: dense.bias.assign([2.0])


def with_statistics():
    normalize = tf.keras.layers.Normalization()
    normalize.adapt(tf.constant([[-2.0], [0.0]]))
    return normalize, lambda: normalize.adapt(tf.constant([[5.0], [7.0]]))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    ("start", "make"),
    [("fork", with_variable), ("fork", with_weight), ("fork", with_statistics), ("spawn", with_weight)],
)
def test_a_persistent_worker_refuses_to_run_with_an_old_value(start, make):
    function, change = make()
    dataset = tf.data.Dataset.from_tensor_slices([[[0.0]], [[1.0]]]).map(function).as_torch_dataset()
    loader = torch.utils.data.DataLoader(
        dataset, None, num_workers=1, persistent_workers=True, multiprocessing_context=start
    )
    assert [x.item() for _ in range(2) for x in loader] == [1, 2, 1, 2]
    change()
    with pytest.raises(RuntimeError, match="has changed since a function of this dataset read it"):
        next(iter(loader))


def test_headraces_own_workers():
    check(tf.data.Dataset.from_indexable(Squares(), num_processes=1))


def test_a_pickled_function_brings_the_stand_in_along():
    path = os.pathsep.join(each for each in sys.path if not each.endswith("for_children"))
    done = subprocess.run(
        [sys.executable, "-c", "import pickle, sys; print(pickle.load(sys.stdin.buffer)(3))"],
        input=cloudpickle.dumps(lambda x: (int(tf.square(x)), tf.__version__)),
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert done.stdout.strip() == b"(9, '2.22.0')"


def test_a_child_may_import_keras_first_and_keeps_its_own_start_up_code(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.is_customized = True")
    code = """
import sys
assert sys.is_customized and "headrace" not in sys.modules
import keras, tensorflow as tf
(value,) = tf.data.Dataset.from_tensors([2.0]).map(keras.layers.Rescaling(3))
print(keras.backend.backend(), value.numpy())
"""
    environment = os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{tmp_path}"}
    del environment["KERAS_BACKEND"]
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "jax [6.]"
