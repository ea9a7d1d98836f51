"""A dataset as a PyTorch IterableDataset."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch

from headrace._data import sharding
from headrace._data.dataset import Dataset
from headrace._data.report import Report
from headrace._framework import errors, nest, rounds
from headrace._trainers.devices import require_dense
from headrace._trainers.latest_pass import LatestPass
from headrace._trainers.torch_transfer import to_torch

_MAX_WORKERS = 1024
# Of a pass's state. Format 1 has no number.
_FORMAT = 2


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

    def __init__(
        self, dataset: Dataset, rank: int | None, world_size: int | None, lanes: int | None, seed: int, num_workers: int
    ) -> None:
        require_dense(dataset.element_spec)
        self._dataset, self._seed, self._num_workers = dataset, operator.index(seed), max(num_workers, 1)
        self._rank, self._world_size = _place(rank, world_size)
        self._lanes, self._latest = lanes, LatestPass()
        # By worker and number of workers. They are kept for their caches.
        self._shares: dict[tuple[int, int], Dataset] = {}
        self._share(0, self._num_workers)  # Refusals and warnings come at the user's line, and not from each worker.
        # The next epoch of each worker, then the seeds that a state has brought, and last whether it has brought the
        # draws of format 1. Workers come and go with copies of this object, so it is shared memory.
        seeds = sharding.restored_seeds(dataset)
        numbers = [0] * _MAX_WORKERS + [restored for _, restored in seeds] + [0]
        self._epochs = torch.tensor(numbers, dtype=torch.int64, device="cpu").share_memory_()
        self._written_seeds = [written for written, _ in seeds]
        self._follow_workers()

    def _follow_workers(self) -> None:
        """A worker's restore must move on the Keras layers of this process, which the next pipeline is built with."""
        written, restored = self._written_seeds, self._restored_seeds
        rounds.follow(self, lambda: list(zip(written, restored.tolist())))

    @property
    def _restored_seeds(self) -> np.ndarray:
        return self._epochs.numpy()[_MAX_WORKERS:-1]  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_shares": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A spawned worker gets the shared memory itself. Any other pickle or deep copy has the numbers in private
        # memory, where what its forked workers count would be lost.
        self.__dict__.update(state, _latest=LatestPass())
        self._epochs.share_memory_()
        self._follow_workers()

    def __copy__(self) -> Self:
        """A copy counts its own epochs, from where this one is."""
        copy = type(self).__new__(type(self))
        copy.__setstate__(self.__getstate__() | {"_epochs": self._epochs.clone()})
        return copy

    @property
    def _next_epochs(self) -> np.ndarray:
        # PyTorch itself refuses to write to a tensor outside the inference mode that it was made in.
        return self._epochs.numpy()[:_MAX_WORKERS]  # type: ignore[no-any-return]

    def set_epoch(self, epoch: int) -> None:
        """Sets the number of the next pass, which decides its random draws. Otherwise passes count up from 0."""
        if operator.index(epoch) < 0:
            raise ValueError(f"epoch must be at least 0, not {epoch}")
        self._next_epochs[:] = epoch

    def report(self) -> Report:
        """Where the time of this process's latest pass went. See NumpyIterator.report."""
        return self._latest.report()

    def _share(self, worker: int, workers: int) -> Dataset:
        if (worker, workers) not in self._shares:
            place = self._dataset, self._rank, self._world_size
            share = sharding.share(*place, worker=worker, workers=workers, lanes=self._lanes, seed=self._seed)
            self._shares[worker, workers] = share
        return self._shares[worker, workers]

    def _begin(self, worker: int, workers: int, epoch: int) -> None:
        self._next_epochs[worker] = epoch + 1
        if worker == 0:
            self._next_epochs[workers:] = epoch + 1  # For a later loader with more workers.

    def __iter__(self) -> _Pass:
        info = torch.utils.data.get_worker_info()
        worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
        if workers > _MAX_WORKERS:
            raise ValueError(f"There are {workers} workers, and the limit is {_MAX_WORKERS}")
        if self._epochs.numpy()[-1]:
            sharding.keep_format_1(self._dataset)
        return _Pass(self, worker, workers, int(self._next_epochs[worker]))

    def __len__(self) -> int:
        return sum(len(self._share(worker, self._num_workers)) for worker in range(self._num_workers))


class _Pass:
    """One worker's pass over its share. StatefulDataLoader saves and loads its state."""

    def __init__(self, dataset: TorchDataset, worker: int, workers: int, epoch: int) -> None:
        self._dataset, self._worker, self._epoch = dataset, (worker, workers), epoch
        self._place = {"rank": dataset._rank, "world_size": dataset._world_size, "worker": worker, "workers": workers}
        # One rank may look at a batch, and must stay in the others' epoch. A worker cannot tell, since it reads ahead.
        self._looks_left = 1
        self._format = _FORMAT
        if torch.utils.data.get_worker_info() is None:
            self._elements = self._start(_FORMAT)
            return
        self._count()
        # An error here would kill a persistent worker. From `__next__`, which tries again, it reaches the trainer.
        with contextlib.suppress(errors.FailedPreconditionError):
            self._elements = self._start(_FORMAT)

    @functools.cached_property
    def _elements(self) -> Any:
        return self._start(_FORMAT)

    def _start(self, form: int) -> Any:
        dataset, (worker, workers) = self._dataset, self._worker
        if form == 1:
            count, index = dataset._world_size * workers, dataset._rank + dataset._world_size * worker
            elements = sharding.format_1_share(dataset._dataset, count, index).as_numpy_iterator()
        else:
            elements = sharding.in_epoch(dataset._share(worker, workers), self._epoch).as_numpy_iterator()
        dataset._latest.watch(elements, owner=self)
        return elements

    def __iter__(self) -> Self:
        return self

    def _count(self) -> None:
        if self._looks_left >= 0:
            self._looks_left = -1
            self._dataset._begin(*self._worker, self._epoch)

    def __next__(self) -> Any:
        if self._looks_left == 0:
            self._count()
        try:
            element = next(self._elements)
        except StopIteration:
            self._count()
            raise
        self._looks_left = min(self._looks_left, 0)
        return nest.general.map_structure(to_torch, element)

    def state_dict(self) -> dict[str, Any]:
        self._count()
        return {**self._place, "format": self._format, "epoch": self._epoch, **self._elements.state_dict()}

    def load_state_dict(self, state_dict: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Takes this pass's own state, or the list of all the ranks' and workers' states."""
        states = [state_dict] if isinstance(state_dict, Mapping) else list(state_dict)
        places = [{key: state.get(key) for key in self._place} for state in states]
        if self._dataset._lanes is None and len(places) == 1 and places != [self._place]:
            raise ValueError(f"The state is that of {places[0]}, but this is {self._place}")
        versions = {(state.get("format", 1), state["epoch"]) for state in states}
        if len(versions) != 1:
            raise ValueError(f"Expected states of one format and epoch, not of {sorted(versions, key=str)}")
        ((form, epoch),) = versions
        if form > _FORMAT:
            raise ValueError(f"The state has format {form}, and this release reads up to {_FORMAT}")
        elements = self._elements if form == self._format else self._start(form)
        orders = sharding.fixed_seeds(self._dataset._dataset)
        elements.load_state_dict(states)
        if torch.utils.data.get_worker_info() is not None and orders != sharding.fixed_seeds(self._dataset._dataset):
            raise ValueError(
                "The state has another fixed order than this process drew, and a worker cannot pass it on to later "
                "epochs or to the other parts of a split. Give each shuffle with reshuffle_each_iteration=False a seed"
            )
        self._dataset._restored_seeds[:] = [seed for _, seed in sharding.restored_seeds(self._dataset._dataset)]
        self._dataset._epochs.numpy()[-1] |= sharding.has_format_1(self._dataset._dataset)
        self._elements, self._format, self._epoch = elements, form, epoch
        self._dataset._begin(*self._worker, epoch)
