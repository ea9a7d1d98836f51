"""What runs in the cluster. No actor knows what has been delivered: only a trainer can."""

from __future__ import annotations

import pickle
import time
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from headrace import _core
from headrace._data import sharding
from headrace._data.dataset import Dataset
from headrace._framework import errors, nest
from headrace._framework.specs import TensorSpec
from headrace._integrations.ray.dispatcher import Dispatcher, Position

# A call costs about a millisecond, so elements travel in chunks of about this size or age.
_CHUNK_BYTES = 4 << 20
_CHUNK_SECONDS = 0.1


class Job(NamedTuple):
    importers: list[Any]  # If headrace stands in for TensorFlow, unpickling these first makes it do so in the worker.
    dataset: Dataset
    num_splits: int
    seed: int


class Chunk(NamedTuple):
    results: list[Any]  # Elements and OpErrors.
    after: Position | None  # None if the split has ended.


def _size(leaf: Any) -> int:
    if isinstance(leaf, bytes):
        return len(leaf)
    if getattr(leaf, "dtype", None) == "O":
        return sum(map(len, leaf.flat))
    return getattr(leaf, "nbytes", 0)


class _Split:
    """Reads on from a position. Any process gets the same results."""

    def __init__(self, job: Job, position: Position) -> None:
        share = sharding.share(
            job.dataset, 0, 1, worker=position.split, workers=job.num_splits, seed=job.seed, own_caches=False
        )
        dataset, spec = sharding.in_epoch(share, position.epoch), job.dataset.element_spec
        self._is_dense = all(isinstance(leaf, TensorSpec) for leaf in nest.general.flatten(spec))
        iterator: Any = dataset.as_numpy_iterator() if self._is_dense else iter(dataset)
        self._iterator = iterator
        self._position, self._can_save = position, True
        if position.state is not None:
            self._iterator.restore(position.state)
        for _ in range(position.skip):
            self._next()

    def _next(self) -> Any:
        try:
            return next(self._iterator)
        except errors.OpError as error:
            return error

    def _advance(self, count: int) -> Position:
        self._position = self._position.advanced(count)
        if self._can_save:
            try:
                self._position = self._position._replace(state=self._iterator.save(), skip=0)
            except errors.OpError:
                self._can_save = False  # As with a generator. A replay then counts from the last checkpoint.
        return self._position

    def read(self) -> Chunk:
        results: list[Any] = []
        size, deadline = 0, time.monotonic() + _CHUNK_SECONDS
        while size < _CHUNK_BYTES and (not results or time.monotonic() < deadline):
            if self._position.before + len(results) == self._position.end:
                return Chunk(results, None)
            try:
                results.append(result := self._next())
            except StopIteration:
                return Chunk(results, None)
            if self._is_dense:
                size += sum(map(_size, nest.general.flatten(result)))
        return Chunk(results, self._advance(len(results)))


class Worker:
    """Reads one split at a time for each of its trainer's passes. Ray runs a caller's calls in order."""

    def __init__(self) -> None:
        self._job: Job | None = None
        self._splits: dict[int, _Split] = {}
        _core.set_op_determinism(True)  # Or a replay would not give what came before.

    def load(self, job: bytes) -> None:
        if self._job is None:
            self._job = pickle.loads(job)

    def read(self, pass_id: int, start: Position | None) -> Chunk | None:
        """The next chunk of the split that the last `start` named, or None after its last."""
        if start is not None:
            assert self._job is not None
            self.stop(pass_id)
            self._splits[pass_id] = _Split(self._job, start)
        if pass_id not in self._splits:
            return None
        chunk = self._splits[pass_id].read()
        if chunk.after is None:
            self.stop(pass_id)
        return chunk

    def stop(self, pass_id: int) -> None:
        self._splits.pop(pass_id, None)


def start_dispatcher(num_splits: int, num_trainers: int) -> Any:
    # It dies with the process that makes it anyway, so no other node's loss should take it. Ray places an actor
    # that asks for no resources at random unless its affinity is hard.
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.remote(Dispatcher).options(num_cpus=0, scheduling_strategy=here).remote(num_splits, num_trainers)


def start_worker(options: dict[str, Any]) -> Any:
    # With no strategy named, a placement group that captures its children takes the worker. Such a group, as Ray Tune
    # makes one, usually has room for the trainer alone.
    if options.get("scheduling_strategy") is None and "placement_group" not in options:
        options = {**options, "scheduling_strategy": "DEFAULT"}
    return ray.remote(Worker).options(**options).remote()
