"""A callback's identity, where it holds the objects of real libraries."""

import datasets
import h5py
import jax
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
import torchvision

from headrace._ops.control.identity import Identity


def parts(held):
    identity = Identity(("numpy_function", lambda index: held[index]))
    assert identity.doubt == ""
    return identity.parts


def model(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.ReLU())


HELD = {
    "tensor": lambda n: torch.full([3], n, dtype=torch.bfloat16),
    "model": model,
    "generator": lambda n: torch.Generator().manual_seed(n),
    "subset": lambda n: torch.utils.data.Subset(torch.utils.data.TensorDataset(torch.arange(9)), [n]),
    "transforms": lambda n: torchvision.transforms.Compose([torchvision.transforms.Resize(n)]),
    "jax_array": lambda n: jax.numpy.full([3], n),
    "jax_key": jax.random.key,
    "jit": lambda n: jax.jit(lambda x: x * n),
    "frame": lambda n: pd.DataFrame({"a": [1.0, None], "b": ["x", str(n)], "c": pd.Categorical(["u", "v"])}),
    "table": lambda n: pa.table({"a": [[1, None], [n]], "b": ["x", None]}),
    "hugging_face": lambda n: datasets.Dataset.from_dict({"a": [1, 2, 3]}).select([n, 0]),
}


@pytest.mark.parametrize("name", HELD)
def test_an_object_counts_by_its_data(name):
    assert parts(HELD[name](1)) == parts(HELD[name](1)) != parts(HELD[name](2))


def hdf5(folder, rows):
    with h5py.File(folder / "rows.h5", "w") as file:
        file["rows"] = rows
    return h5py.File(folder / "rows.h5")["rows"]


def hugging_face(folder, rows):
    datasets.Dataset.from_dict({"rows": rows}).save_to_disk(folder)
    return datasets.load_from_disk(folder)


def mapped_tensor(folder, rows):
    rows.tofile(folder / "rows.bin")
    return torch.from_file(str(folder / "rows.bin"), size=len(rows), dtype=torch.int64)


@pytest.mark.parametrize("store", [hdf5, hugging_face, mapped_tensor])
def test_stored_data_counts_by_its_file_and_may_move(store, tmp_path):
    def changed(name, start):
        (tmp_path / name).mkdir()
        return parts(store(tmp_path / name, np.arange(start, start + 100)))

    first, moved, other = changed("a", 0), changed("b", 0), changed("c", 1)
    assert [label for label, _ in set(first) - set(moved)] == ["the path in the closure variable held"]
    assert "the closure variable held" in dict(set(first) - set(other))
