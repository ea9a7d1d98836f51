"""Feeding PyTorch, JAX and Keras, on the CPU."""

import os
import subprocess
import sys

import jax
import pytest
import torch
import tqdm
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import headrace as tf

Dataset = tf.data.Dataset
pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|worker processes in total|set_vital)")


def run(code, *arguments, **environment):
    subprocess.run([sys.executable, "-c", code, *arguments], env=os.environ | environment, check=True, timeout=600)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "bfloat16", "float32", "complex64"])
def test_dlpack_copies_nothing(dtype):
    tensor = next(iter(Dataset.range(2**17).batch(2**16).map(lambda x: tf.cast(x % 2, dtype))))
    in_torch, in_jax = torch.from_dlpack(tensor), jax.dlpack.from_dlpack(tensor)
    assert str(in_torch.dtype) == f"torch.{dtype}" and in_jax.dtype.name == dtype
    assert in_torch.tolist() == in_jax.tolist() == [0, 1] * 2**15
    assert in_torch.data_ptr() == in_jax.unsafe_buffer_pointer()


def augmented():
    return Dataset.range(48).shuffle(16).map(lambda i: {"id": i, "noise": tf.random.uniform([])}).batch(4)


def pairs(batches):
    return [pair for batch in batches for pair in zip(batch["id"].tolist(), batch["noise"].tolist())]


@pytest.mark.parametrize("workers", [0, 2])
def test_ranks_and_workers_have_each_example_once_in_every_epoch(workers):
    shares = [augmented().as_torch_dataset(rank=rank, world_size=2, num_workers=workers) for rank in range(2)]
    loaders = [DataLoader(share, batch_size=None, num_workers=workers) for share in shares]
    assert [len(loader) for loader in loaders] == [6, 6]
    epochs = [[pair for loader in loaders for pair in pairs(loader)] for _ in range(2)]
    for epoch in epochs:
        assert sorted(i for i, _ in epoch) == list(range(48))
    assert len({noise for epoch in epochs for _, noise in epoch}) == 96
    shares[0].set_epoch(0)
    assert pairs(loaders[0]) == epochs[0][:24]


def test_spawned_workers_get_a_pickle():
    share = Dataset.from_indexable(range(10)).global_shuffle().batch(2).as_torch_dataset()
    loader = DataLoader(share, batch_size=None, num_workers=1, multiprocessing_context="spawn")
    assert sorted(torch.cat(list(loader)).tolist()) == list(range(10))


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_resumes_within_an_epoch_and_goes_on_to_the_next(workers):
    def loader():
        return StatefulDataLoader(augmented().as_torch_dataset(), batch_size=None, num_workers=workers)

    first = loader()
    list(first)
    batches = iter(first)
    for _ in range(5):
        next(batches)
    state = first.state_dict()
    second = loader()
    second.load_state_dict(state)
    assert pairs(second) == pairs(batches)
    assert pairs(second) == pairs(first)


def test_the_rank_comes_from_torch_distributed(tmp_path):
    code = """
import sys, torch, headrace as tf
import torch.distributed as dist
import torch.multiprocessing as mp

def main(rank):
    dist.init_process_group("gloo", "file://" + sys.argv[1], rank=rank, world_size=2)
    counts = torch.zeros(10)
    for i in tf.data.Dataset.range(10).shuffle(10).take(10).as_torch_dataset():
        counts[i] += 1
    assert counts.sum() == 5
    dist.all_reduce(counts)
    assert counts.tolist() == [1] * 10
    dist.destroy_process_group()

mp.start_processes(main, nprocs=2, start_method="fork")
"""
    run(code, str(tmp_path / "store"))


@pytest.mark.parametrize(("method", "kind"), [("as_jax_iterator", jax.Array), ("as_torch_iterator", torch.Tensor)])
def test_device_iterators_keep_order_errors_and_position(method, kind):
    texts = ["0", "1", "x", "3", "4", "5"]
    dataset = Dataset.from_tensor_slices(texts).map(lambda s: {"text": s, "x": tf.strings.to_number(s)})
    iterator, resumed = getattr(dataset, method)(resumable=True), getattr(dataset, method)()
    first = next(iterator)
    assert isinstance(first["x"], kind) and first["text"] == b"0"
    resumed.load_state_dict(iterator.state_dict())
    for each in (iterator, resumed):
        assert next(each)["x"] == 1
        with pytest.raises(tf.errors.InvalidArgumentError):
            next(each)
        assert [row["x"] for row in each] == [3, 4, 5]
    with pytest.raises(ValueError, match="resumable=True"):
        resumed.state_dict()


def test_torch_tensors_go_to_the_device_that_is_named():
    assert next(Dataset.range(4).batch(2).as_torch_iterator("meta")).device.type == "meta"


def test_jax_arrays_take_a_sharding():
    code = """
import jax, numpy as np, headrace as tf
sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "data"), jax.P("data"))
_, batch = tf.data.Dataset.range(8).batch(4).as_jax_iterator(sharding)
assert [shard.data.tolist() for shard in batch.addressable_shards] == [[4, 5], [6, 7]]
"""
    run(code, JAX_NUM_CPU_DEVICES="2")


def test_ragged_elements_are_refused():
    with pytest.raises(TypeError, match="Only dense tensors"):
        Dataset.range(4).map(tf.range).ragged_batch(2).as_torch_dataset()


def test_progress_bars_know_the_length():
    assert tqdm.tqdm(Dataset.range(10).batch(3), disable=True).total == 4


@pytest.mark.parametrize("backend", ["jax", "torch", "tensorflow"])
def test_keras_fits(backend):
    code = """
import keras, numpy as np, headrace as tf
keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(250, 2)).astype("float32")
y = x @ np.float32([[2], [-1]])
rows = tf.data.Dataset.from_tensor_slices((x, y))
model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(0.1), "mse")
unknown_length = rows.filter(lambda x, y: True).batch(32).as_keras_dataset()
shuffled = rows.shuffle(250, 1).batch(32).as_keras_dataset()
history = model.fit(shuffled, validation_data=unknown_length, epochs=5, verbose=0).history
assert int(model.optimizer.iterations.numpy()) == 40
assert history["val_loss"][-1] < 1e-3, history
np.testing.assert_allclose(model.predict(rows.batch(32).as_keras_dataset(), verbose=0), y, atol=0.05)
"""
    run(code, KERAS_BACKEND=backend)


def test_importing_headrace_imports_none_of_them():
    code = """
import sys, headrace.tfds
assert not {"cloudpickle", "jax", "keras", "pyarrow", "ray", "tensorflow", "torch"} & sys.modules.keys()
"""
    run(code)
