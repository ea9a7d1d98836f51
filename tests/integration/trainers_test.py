"""Feeding PyTorch, JAX and Keras, on the CPU."""

import copy
import os
import pickle
import subprocess
import sys

import jax
import numpy as np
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


def test_a_torch_dataset_reports_its_latest_pass():
    share = augmented().as_torch_dataset()
    with pytest.raises(RuntimeError, match="has not read"):
        share.report()
    assert len(list(DataLoader(share, batch_size=None))) == share.report().elements == 12
    next(begun := iter(share))
    assert share.report().elements == 1
    del begun
    assert share.report().elements == 1


def test_spawned_workers_get_a_pickle():
    share = Dataset.from_indexable(range(10)).global_shuffle().batch(2).as_torch_dataset()
    loader = DataLoader(share, batch_size=None, num_workers=1, multiprocessing_context="spawn")
    assert sorted(torch.cat(list(loader)).tolist()) == list(range(10))


COPIES = {"copy": copy.copy, "deepcopy": copy.deepcopy, "pickle": lambda value: pickle.loads(pickle.dumps(value))}


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize(("how", "start"), [*((how, "fork") for how in COPIES), ("pickle", "spawn")])
def test_a_copy_counts_its_own_epochs_under_workers(how, start, persistent):
    original = augmented().as_torch_dataset()
    original.set_epoch(5)
    share = COPIES[how](original)
    loader = DataLoader(share, None, num_workers=2, multiprocessing_context=start, persistent_workers=persistent)
    epochs = [pairs(loader), pairs(loader)]
    assert epochs[0] != epochs[1]
    reference = DataLoader(original, None, num_workers=2, multiprocessing_context="fork")
    assert epochs == [pairs(reference), pairs(reference)]
    if persistent or start == "fork":  # Spawning is slow.
        share.set_epoch(5)
        assert pairs(loader) == epochs[0]


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("mode", [lambda: torch.device("meta"), torch.inference_mode], ids=["meta", "inference"])
def test_epochs_count_whatever_mode_torch_was_in(how, mode):
    with mode():
        share = COPIES[how](augmented().as_torch_dataset())
        share.set_epoch(1)
        first = pairs(share)
    loader = DataLoader(share, None, num_workers=1, multiprocessing_context="fork")
    reference = augmented().as_torch_dataset()
    reference.set_epoch(1)
    assert [first, pairs(loader), pairs(loader), pairs(share)] == [pairs(reference) for _ in range(4)]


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
sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "data"), jax.sharding.PartitionSpec("data"))
_, batch = tf.data.Dataset.range(8).batch(4).as_jax_iterator(sharding)
assert [shard.data.tolist() for shard in batch.addressable_shards] == [[4, 5], [6, 7]]
"""
    run(code, XLA_FLAGS="--xla_force_host_platform_device_count=2")


def test_a_batch_that_does_not_fit_a_sharding_fails_in_its_own_place():
    code = """
import jax, pytest, headrace as tf
sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "data"), jax.sharding.PartitionSpec("data"))
dataset = tf.data.Dataset.range(9).batch(4).repeat(2)
iterator = dataset.as_jax_iterator(sharding, resumable=True)
for _ in range(2):
    assert [next(iterator).tolist(), next(iterator).tolist()] == [[0, 1, 2, 3], [4, 5, 6, 7]]
    before = iterator.state_dict()
    with pytest.raises(ValueError, match="drop_remainder"):
        next(iterator)
    from_before, from_after = dataset.as_numpy_iterator(), dataset.as_numpy_iterator()
    from_before.load_state_dict(before)
    from_after.load_state_dict(iterator.state_dict())
    assert [batch.tolist() for batch in from_before] == [[8], *(batch.tolist() for batch in from_after)]
assert list(iterator) == []
"""
    run(code, XLA_FLAGS="--xla_force_host_platform_device_count=2")


@pytest.mark.parametrize(
    "value",
    [np.int64(2**31), np.int64(-(2**31) - 1), np.uint64(2**32), np.float64(-1e39), np.complex128(1 + 1e39j)],
    ids=repr,
)
def test_a_value_that_jax_would_change_fails_in_its_own_place(value):
    rows = np.array([[0, 1], [1, 2], [2, value], [3, 4]], value.dtype)
    dataset = Dataset.from_tensor_slices(({"text": list("abcd"), "id": rows}, np.arange(4)))
    iterator, resumed = dataset.as_jax_iterator(resumable=True), dataset.as_jax_iterator()
    assert [next(iterator)[1], next(iterator)[1]] == [0, 1]
    resumed.load_state_dict(iterator.state_dict())
    for each in (iterator, resumed):
        with pytest.raises(ValueError, match=rf"element\[0\]\['id'\] has the {value.dtype} value .*jax_enable_x64"):
            next(each)
        assert [label for _, label in each] == [3]
    with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True):
        assert [x["id"].tolist() for x, _ in dataset.as_jax_iterator()] == rows.tolist()


def test_values_that_jax_only_rounds_go_through():
    just_over = np.nextafter(float(np.finfo(np.float32).max), np.inf)
    floats = np.float64([0.1, 1e-300, just_over, np.inf, -np.inf, np.nan])
    element = np.int64([-(2**31), 2**31 - 1]), np.uint64(2**32 - 1), np.int64([]), floats
    (got,) = Dataset.from_tensors(element).as_jax_iterator()
    assert [array.tolist() for array in got[:3]] == [array.tolist() for array in element[:3]]
    np.testing.assert_array_equal(got[3], floats.astype(np.float32))
    with pytest.raises(ValueError, match="element has the float64 value 1e\\+39"):
        next(Dataset.from_tensors(np.float64([np.nan, np.inf, 1e39])).as_jax_iterator())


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
np.testing.assert_allclose(model.predict(ordered := rows.batch(32).as_keras_dataset(), verbose=0), y, atol=0.05)
assert ordered.report().elements == 8
"""
    run(code, KERAS_BACKEND=backend)


@pytest.mark.parametrize("backend", ["jax", "torch", "tensorflow"])
def test_keras_treats_the_arguments_of_fit_as_for_a_tf_data_dataset(backend):
    code = """
import warnings
import keras, numpy as np, pytest, tensorflow, headrace as tf

def model_of(loss):
    model = keras.Sequential([keras.layers.Dense(3, kernel_initializer=keras.initializers.RandomNormal(seed=1))])
    model.compile(keras.optimizers.SGD(0.1), loss, run_eagerly=keras.backend.backend() != "jax")
    return model

rng = np.random.default_rng(0)
x, labels = rng.normal(size=(10, 4, 2)).astype("float32"), rng.integers(3, size=(10, 4))
sparse = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
cases = {
    "labels": (x[:, 0], labels[:, 0], sparse),
    "a column of floats": (x[:, 0], labels[:, :1].astype("float32"), sparse),
    "one-hot sequences": (x, np.eye(3, dtype="float32")[labels], keras.losses.CategoricalCrossentropy(True)),
    "ignored labels": (x[:, 0], labels[:, 0] - 1, keras.losses.SparseCategoricalCrossentropy(True, ignore_class=-1)),
}
if keras.__version__.startswith("3.7."):
    del cases["ignored labels"]  # It fails there for tf.data itself.
for name, (inputs, y, loss) in cases.items():
    ours = tf.data.Dataset.from_tensor_slices((inputs, y)).batch(4).as_keras_dataset()
    theirs = tensorflow.data.Dataset.from_tensor_slices((inputs, y)).batch(4)
    got, wanted = (
        model_of(loss).fit(data, validation_data=data, class_weight=weights, epochs=2, verbose=0).history
        for data, weights in [(ours, {"1": 9}), (theirs, {0: 1, 1: 9, 2: 1})]
    )
    assert got.keys() == wanted.keys() and all(got[key] == pytest.approx(wanted[key]) for key in got), name
    assert model_of(loss).fit(ours, verbose=0).history["loss"][0] < got["loss"][0] / 1.5, name

model, inputs, y = model_of(sparse), x[:, 0], labels[:, 0]

def batches(*arrays):
    return tf.data.Dataset.from_tensor_slices(arrays).batch(4).as_keras_dataset()

for arguments in ({"y": y}, {"sample_weight": y}, {"validation_split": 0.5}):
    with pytest.raises(ValueError, match=f"`{next(iter(arguments))}`"):
        model.fit(batches(inputs, y), **arguments)
with pytest.raises(ValueError, match="`y` should not be passed"):
    model.evaluate(batches(inputs), y)
for arrays, message in [((inputs, y, y), "already"), ((inputs, (y, y)), "single output"), ((inputs,), "needs batches")]:
    with pytest.raises(ValueError, match=message):
        model.fit(batches(*arrays), class_weight={0: 2})
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    model.fit(batches(inputs, y), shuffle=False, verbose=0)
    model.fit(batches(inputs, y), batch_size=2, verbose=0)
said = [str(warning.message).split()[0] for warning in caught if "no effect" in str(warning.message)]
assert said == ["`shuffle=True`", "`batch_size=2`"], said
"""
    run(code, KERAS_BACKEND=backend)


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_keras_gets_no_value_that_it_would_wrap(backend):
    code = """
import keras, numpy as np, pytest, headrace as tf
ids = np.int64([[1], [2**40 + 5]])
dataset = tf.data.Dataset.from_tensor_slices(ids).batch(1).as_keras_dataset()

def predict(**arguments):
    return keras.Sequential([keras.Input([1], dtype="int64"), keras.layers.Identity()]).predict(dataset, **arguments)

if hasattr(keras.config, "set_x64_mode"):
    assert predict(steps=1).tolist() == [[1]]
    with pytest.raises(ValueError, match="element has the int64 value 1099511627781.*explicit_x64"):
        predict()
    keras.config.set_x64_mode("explicit_x64")
elif keras.backend.backend() == "jax":
    pytest.raises(ValueError, predict).match("1099511627781.*jax_enable_x64")
    raise SystemExit
assert predict().tolist() == ids.tolist()
"""
    run(code, KERAS_BACKEND=backend)


def test_importing_headrace_imports_none_of_them():
    code = """
import sys, headrace.tfds
assert not {"cloudpickle", "jax", "keras", "pyarrow", "ray", "tensorflow", "torch"} & sys.modules.keys()
"""
    run(code)
