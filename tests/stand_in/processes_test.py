"""Workers that start afresh import this module, and with it `tensorflow`, before they run any code of headrace's."""

import os
import subprocess
import sys

import cloudpickle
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
