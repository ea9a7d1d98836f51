"""A dataset as a PyTorch IterableDataset."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch

from headrace import _core
from headrace._data import graphs
from headrace._data.base import wrap
from headrace._data.dataset import Dataset
from headrace._data.options import AutoShardPolicy
from headrace._framework import nest, ops
from headrace._framework.tensor import Tensor
from headrace._trainers.devices import require_dense
from headrace._trainers.torch_transfer import to_torch

_MAX_WORKERS = 1024


def _place(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if rank is None and world_size is None:
        distributed = torch.distributed
        is_distributed = distributed.is_available() and distributed.is_initialized()
        return (distributed.get_rank(), distributed.get_world_size()) if is_distributed else (0, 1)
    if rank is None or world_size is None or not 0 <= operator.index(rank) < operator.index(world_size):
        raise ValueError(f"Give both rank and world_size, with 0 <= rank < world_size, not {rank} and {world_size}")
    return rank, world_size


class TorchDataset(torch.utils.data.IterableDataset):
    """See Dataset.as_torch_dataset."""

    def __init__(self, dataset: Dataset, rank: int | None, world_size: int | None, seed: int, num_workers: int) -> None:
        require_dense(dataset.element_spec)
        self._dataset, self._seed, self._num_workers = dataset, operator.index(seed) % 2**64, max(num_workers, 1)
        self._rank, self._world_size = _place(rank, world_size)
        # The next epoch of each worker. Workers come and go with copies of this object, so it is shared memory.
        self._epochs = torch.zeros(_MAX_WORKERS, dtype=torch.int64, device="cpu").share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A spawned worker gets the shared memory itself. Any other pickle or deep copy has the numbers in private
        # memory, where what its forked workers count would be lost.
        self.__dict__.update(state)
        self._epochs.share_memory_()

    def __copy__(self) -> Self:
        """A copy counts its own epochs, from where this one is."""
        copy = type(self).__new__(type(self))
        copy.__setstate__(self.__dict__ | {"_epochs": self._epochs.clone()})
        return copy

    @property
    def _next_epochs(self) -> np.ndarray:
        # PyTorch itself refuses to write to a tensor outside the inference mode that it was made in.
        return self._epochs.numpy()  # type: ignore[no-any-return]

    def set_epoch(self, epoch: int) -> None:
        """Sets the number of the next pass, which decides its random draws. Otherwise passes count up from 0."""
        if operator.index(epoch) < 0:
            raise ValueError(f"epoch must be at least 0, not {epoch}")
        self._next_epochs[:] = epoch

    def _share(self, worker: int, workers: int) -> Dataset:
        # With any number of workers, a rank's elements are then those numbered `rank` modulo the world's size.
        count, index = self._world_size * workers, self._rank + self._world_size * worker
        dataset = self._dataset
        if dataset.options().experimental_distribute.auto_shard_policy not in (None, AutoShardPolicy.AUTO):
            return graphs.auto_shard(dataset, count, index)
        return wrap(Tensor(_core.share(ops.value_of(dataset._variant_tensor), count, index)), dataset.element_spec)

    def _begin(self, worker: int, workers: int, epoch: int) -> None:
        self._next_epochs[worker] = epoch + 1
        if worker == 0:
            self._next_epochs[workers:] = epoch + 1  # For a later loader with more workers.

    def _elements(self, worker: int, workers: int, epoch: int) -> Any:
        share, index = self._share(worker, workers), self._rank + self._world_size * worker
        keyed = _core.keyed(ops.value_of(share._variant_tensor), self._seed, epoch, index)
        return wrap(Tensor(keyed), share.element_spec).as_numpy_iterator()

    def __iter__(self) -> _Pass:
        info = torch.utils.data.get_worker_info()
        worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
        if workers > _MAX_WORKERS:
            raise ValueError(f"There are {workers} workers, and the limit is {_MAX_WORKERS}")
        return _Pass(self, worker, workers, int(self._next_epochs[worker]))

    def __len__(self) -> int:
        return sum(len(self._share(worker, self._num_workers)) for worker in range(self._num_workers))


class _Pass:
    """One worker's pass over its share. StatefulDataLoader saves and loads its state."""

    def __init__(self, dataset: TorchDataset, worker: int, workers: int, epoch: int) -> None:
        self._dataset, self._worker, self._epoch = dataset, (worker, workers), epoch
        self._place = {"rank": dataset._rank, "world_size": dataset._world_size, "worker": worker, "workers": workers}
        dataset._begin(worker, workers, epoch)
        self._elements = dataset._elements(worker, workers, epoch)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return nest.general.map_structure(to_torch, next(self._elements))

    def state_dict(self) -> dict[str, Any]:
        return {**self._place, "epoch": self._epoch, **self._elements.state_dict()}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if (saved := {key: state_dict.get(key) for key in self._place}) != self._place:
            raise ValueError(f"The state is that of {saved}, but this is {self._place}")
        self._elements.load_state_dict(state_dict)
        self._epoch = state_dict["epoch"]
        self._dataset._begin(*self._worker, self._epoch)
