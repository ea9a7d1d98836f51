"""The methods of Dataset that feed a trainer."""

from __future__ import annotations

from typing import Any

from headrace._data.dataset import Dataset
from headrace._framework import extras
from headrace._trainers.devices import DeviceIterator


def as_jax_iterator(self: Dataset, device: Any = None, buffer_size: int = 2, resumable: bool = False) -> DeviceIterator:
    """An iterator over JAX arrays, with `buffer_size` elements on their way to a device or a Sharding.

    If the sharding spans processes, each one's element is its part of a global array. `state_dict()` needs
    `resumable`, which saves the position before each element. A 64-bit value that JAX would wrap is a ValueError.

    Example:
        for batch in tf.data.Dataset.range(8).batch(4).as_jax_iterator():
            assert batch.shape == (4,)
    """
    extras.require("jax", "jax", "as_jax_iterator")
    from headrace._trainers.jax_transfer import range_check, transfer_to

    return DeviceIterator(self, transfer_to(device), buffer_size, resumable, range_check(self.element_spec))


def as_torch_iterator(
    self: Dataset, device: Any = None, buffer_size: int = 2, resumable: bool = False
) -> DeviceIterator:
    """An iterator over PyTorch tensors on a device. See `as_jax_iterator`. It does not divide the dataset.

    Example:
        for batch in tf.data.Dataset.range(8).batch(4).as_torch_iterator("cpu"):
            assert batch.shape == (4,)
    """
    extras.require("torch", "torch", "as_torch_iterator")
    from headrace._trainers.torch_transfer import transfer_to

    return DeviceIterator(self, transfer_to(device), buffer_size, resumable)


def as_torch_dataset(
    self: Dataset,
    *,
    rank: int | None = None,
    world_size: int | None = None,
    lanes: int | None = None,
    seed: int = 0,
    num_workers: int = 0,
) -> Any:
    """An IterableDataset that gives each rank and each DataLoader worker its own share.

    The rank is by default that of `torch.distributed` now. `lanes` and `seed` are as for `for_rank`, with each
    worker counting as a rank. `num_workers` is the loader's; it serves only to make len() exact.

    Example:
        share = tf.data.Dataset.range(16).batch(4).as_torch_dataset(rank=0, world_size=2)
        assert len(list(share)) == 2
    """
    extras.require("torch", "torch", "as_torch_dataset")
    from headrace._trainers.torch_dataset import TorchDataset

    return TorchDataset(self, rank, world_size, lanes, seed, num_workers)


def as_keras_dataset(self: Dataset, *, seed: int | None = None) -> Any:
    """Input for Keras 3's `fit`, `evaluate` and `predict`, from batches of x, (x, y) or (x, y, sample_weight).

    Under a distribution with several processes, each gets its share as from `for_rank`. `seed` decides the draws of the
    ops that have none. By default it is 0 there, and otherwise they differ from run to run.

    Example:
        def train(model, batches):
            model.fit(batches.as_keras_dataset(), epochs=3, shuffle=False)
    """
    extras.require("keras", "keras", "as_keras_dataset")
    from headrace._trainers.keras_adapter import KerasDataset

    return KerasDataset(self, seed)
