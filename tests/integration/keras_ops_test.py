"""keras.ops and keras.random in a map, against the same on TensorFlow. keras_ops_cases.py has the cases."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

# By the function and the number of its case.
REFUSED = {("convert_to_numpy", 0), ("ctc_decode", 2), ("eig", 0), ("grad", 0), ("jvp", 0), ("vectorize", 0)}


def outcomes(folder, library, backend):
    script = Path(__file__).with_name("keras_ops_cases.py")
    # TensorFlow's transposed convolutions dilate only with oneDNN, which it turns on by itself only for some CPUs.
    environment = os.environ | {"KERAS_BACKEND": backend, "TF_ENABLE_ONEDNN_OPTS": "1"}
    subprocess.run([sys.executable, script, library, folder / backend], env=environment, check=True)
    return pickle.loads((folder / backend).read_bytes())


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return outcomes(tmp_path_factory.mktemp("ops"), "tensorflow", "tensorflow")


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_every_function_gives_tensorflows_values_or_is_refused_by_name(reference, backend, tmp_path):
    results = outcomes(tmp_path, "headrace", backend)
    assert len({name for name, _, _ in reference}) > 350
    for case, theirs in reference.items():
        (name, number, batch), ours = case, results[case]
        if (name, number) in REFUSED:
            assert isinstance(ours, str) and name in ours, case
        elif isinstance(theirs, str):
            assert batch == "unknown", f"{case} needs arguments that TensorFlow takes: {theirs}"
        else:
            assert not isinstance(ours, str), (case, ours)
            for mine, expected in zip(ours, theirs, strict=True):
                if expected.dtype.kind in "fc":
                    np.testing.assert_allclose(mine, expected, 1e-4, 2e-5, err_msg=str(case), strict=True)
                else:
                    np.testing.assert_array_equal(mine, expected, err_msg=str(case), strict=True)
