"""Dataset.distribute."""

from __future__ import annotations

import operator
import os
import pickle
import sys
from collections.abc import Mapping
from typing import Any

from headrace._data import sharding
from headrace._data.base import INFINITE_CARDINALITY, DatasetSpec
from headrace._data.dataset import Dataset
from headrace._data.generators import from_generator
from headrace._data.options import Options
from headrace._framework import extras, structure

# More splits balance the end of a pass better, and each costs the start of a pipeline.
_SPLITS_PER_WORKER = 4


def distribute(
    self: Dataset,
    num_workers: int,
    *,
    num_trainers: int | None = None,
    num_splits: int | None = None,
    cpus_per_worker: int = 1,
    seed: int | None = None,
    actor_options: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Any:
    """Runs the pipeline so far on `num_workers` Ray actors. Its elements arrive once each, in no fixed order.

    The input is cut into `num_splits`, which workers take as they become free. Each split is shuffled and batched
    on its own. With `num_trainers`, the result is a list of that many datasets, which share the splits and divide
    the workers. `seed` decides the draws of unseeded ops. `actor_options` are Ray's, such as `resources`.

    Example:
        def on_the_cluster(batches):
            return batches.distribute(num_workers=8, cpus_per_worker=4).prefetch(2)
    """
    counts = {
        "num_workers": num_workers,
        "num_trainers": num_trainers,
        "num_splits": num_splits,
        "cpus_per_worker": cpus_per_worker,
    }
    for argument, count in counts.items():
        if count is not None and operator.index(count) < 1:
            raise ValueError(f"{argument} must be at least 1, not {count}")
    if num_trainers is not None and num_trainers > num_workers:
        raise ValueError(f"Each trainer needs a worker, but there are {num_trainers} and {num_workers}")
    if reserved := {"num_cpus", "max_restarts", "max_task_retries", "max_concurrency", "name", "lifetime"}.intersection(
        actor_options or ()
    ):
        raise ValueError(f"distribute decides {sorted(reserved)}, so actor_options cannot")
    if any(isinstance(leaf, DatasetSpec) for leaf in structure.leaf_specs(self.element_spec)):
        raise TypeError("The elements of this dataset are datasets, which cannot be sent. Use flat_map first")
    parts = sharding.count_parts(self)
    if parts == INFINITE_CARDINALITY:
        raise ValueError("The splits of an endless dataset would never end. Call repeat() after distribute()")
    if num_splits is None:
        num_splits = _SPLITS_PER_WORKER * num_workers
        if parts >= 0:
            num_splits = max(min(num_splits, parts), num_workers)
    # What cannot be divided is refused here, rather than in a worker.
    sharding.share(self, 0, 1, workers=num_splits, own_caches=False)

    ray = extras.require("ray", "ray", "distribute")
    if not ray.is_initialized():
        # Ray would start a cluster with its default settings.
        raise RuntimeError("Call ray.init() before distribute()")
    from headrace._integrations.ray import actors, trainer

    budget = Options()
    budget.autotune.cpu_budget = budget.threading.private_threadpool_size = cpus_per_worker
    seed = int.from_bytes(os.urandom(8)) if seed is None else operator.index(seed) % 2**64
    importers = [finder for finder in sys.meta_path if type(finder).__module__ == "headrace._compat.stand_in"]
    pipeline = self.with_options(budget)
    pipeline._variant_tensor._with_reads({})  # The trainers check them. A worker may be too far away to ask.
    job = pickle.dumps(actors.Job(importers, pipeline, num_splits, seed))
    options = {**(actor_options or {}), "num_cpus": cpus_per_worker}

    def dataset_of(dispatcher: Any, index: int, count: int) -> Dataset:
        source = trainer.Trainer(job, options, len(range(index, num_workers, count)), dispatcher, index)
        dataset = from_generator(source.start_pass, output_signature=self.element_spec, name=name)
        dataset._variant_tensor._with_reads(self._variant_tensor._reads)
        return dataset

    dispatcher = actors.start_dispatcher(num_splits, num_trainers or 1)
    if num_trainers is None:
        return dataset_of(dispatcher, 0, 1)
    return [dataset_of(dispatcher, index, num_trainers) for index in range(num_trainers)]
