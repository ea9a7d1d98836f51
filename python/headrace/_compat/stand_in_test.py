"""Standing in changes the whole process, so each test has one of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

import headrace


@pytest.fixture
def python(tmp_path):
    """Writes `script` to main.py, runs Python with the arguments, and returns what it printed."""

    def run(script, *arguments, status=0):
        (tmp_path / "main.py").write_text(textwrap.dedent(script))
        path = os.pathsep.join([os.path.dirname(os.path.dirname(headrace.__file__)), *sys.path])
        done = subprocess.run(
            [sys.executable, *(arguments or ["main.py"])],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).strip()

    return run


def test_every_spelling_gives_the_same_modules(python):
    python("""
        import importlib, importlib.util, sys
        import headrace
        own = headrace.__version__
        headrace.stand_in()
        headrace.stand_in()
        assert "tensorflow" not in sys.modules and importlib.util.find_spec("tensorflow")

        import tensorflow.compat.v2 as v2
        import tensorflow.compat.v1 as v1
        import tensorflow.compat.v2.io.gfile as deep
        import tensorflow.data.experimental
        import tensorflow as tf
        import tensorflow_datasets as tfds
        from tensorflow.io import gfile
        from tensorflow.io.gfile import GFile
        from tensorflow.compat.v1.image import random_crop
        from tensorflow.version import VERSION
        from tensorflow_datasets.core import DatasetBuilder
        from tensorflow import *

        assert tf.Tensor is v1.Tensor is v2.Tensor is Tensor is headrace.Tensor
        assert gfile is deep is tf.io.gfile is headrace.io.gfile and GFile is gfile.GFile
        assert tfds is headrace.tfds and DatasetBuilder is tfds.core.DatasetBuilder
        assert importlib.import_module("tensorflow.errors") is headrace.errors
        assert tf.__version__ == v1.__version__ == v2.__version__ == v2.version.VERSION == VERSION == "2.22.0"
        assert headrace.__version__ == own
        assert importlib.util.find_spec("tensorflow") and importlib.util.find_spec("tensorflow.image")
        assert not any(map(importlib.util.find_spec, ["tensorflow.absent", "tensorflow.io.absent"]))
        for name, module in list(sys.modules.items()):
            if name.startswith(("headrace", "tensorflow.")) and getattr(module, "__file__", None):
                assert module.__name__.startswith("headrace") and module.__spec__.name == module.__name__, name
    """)


def test_importing_headrace_changes_nothing(python):
    python("""
        import os, sys
        import numpy
        before = list(sys.meta_path), list(sys.path), dict(os.environ)
        import headrace
        assert before == (sys.meta_path, sys.path, dict(os.environ)) and "tensorflow" not in sys.modules
    """)


@pytest.mark.parametrize("library", ["tensorflow", "tensorflow_datasets", "tensorflow_text"])
def test_is_refused_once_the_real_one_is_loaded(python, tmp_path, library):
    (tmp_path / f"{library}.py").write_text("")
    said = python(f"import {library}, headrace; headrace.stand_in()", status=1)
    assert f"cannot stand in for {library}, which is already imported" in said


EXEC = "-m", "headrace", "exec"


@pytest.mark.parametrize("program", [["main.py"], ["-m", "main"]])
def test_exec_runs_a_program_as_python_does(python, tmp_path, program):
    (tmp_path / "beside.py").write_text("from tensorflow import data")
    script = """
        import os, sys, beside
        os.chdir("/")
        def halve(x):
            if x % 2 == 0:
                x //= 2
            return x
        values = list(map(int, beside.data.Dataset.range(3).map(halve)))
        sys.exit(f"{os.path.basename(sys.argv[0])} {sys.argv[1:]} {__name__} {values}")
    """
    assert python(script, *EXEC, *program, "--help", "-m", status=1) == "main.py ['--help', '-m'] __main__ [0, 1, 1]"


@pytest.mark.parametrize(
    ("arguments", "said"), [([], "needs a script"), (["-m"], "needs a script"), (["no.py"], "cannot open no.py")]
)
def test_exec_says_what_is_wrong(python, arguments, said):
    assert said in python("", *EXEC, *arguments, status=2)


def test_it_holds_in_child_processes(python):
    script = """
        import multiprocessing, subprocess, sys
        import tensorflow as tf

        def square(x):
            return tf.square(x), tf.__version__

        if __name__ == "__main__":
            for method in "fork", "spawn", "forkserver":
                with multiprocessing.get_context(method).Pool(1) as pool:
                    value, version = pool.apply(square, [tf.constant(3)])
                print(int(value), type(value) is tf.Tensor, version)
            code = "import tensorflow_datasets.core as core; print(core.__name__)"
            print(subprocess.check_output([sys.executable, "-c", code], text=True))
    """
    assert python(script, *EXEC, "main.py").splitlines() == ["9 True 2.22.0"] * 3 + ["headrace.tfds.core"]


def test_a_callback_that_uses_it_resumes_in_another_process(python):
    script = """
        import os, pathlib, warnings, numpy as np, tensorflow as tf
        warnings.simplefilter("error")
        saved = pathlib.Path("state")
        if saved.exists():
            import tensorflow.io.gfile, tensorflow_datasets

        def shift(x):
            import tensorflow_datasets as tfds
            return (tf.add(x, len(tfds.Split.TEST)) + OFFSET).numpy()

        OFFSET = %d
        iterator = iter(tf.data.Dataset.range(5).map(lambda x: tf.numpy_function(shift, [x], tf.int64)))
        if saved.exists():
            iterator.restore(saved.read_bytes())
        print(int(next(iterator)))
        saved.write_bytes(iterator.save())
    """
    assert [python(script % 10, *EXEC, "main.py") for _ in range(2)] == ["14", "15"]
    assert "OFFSET" in python(script % 11, *EXEC, "main.py", status=1)
