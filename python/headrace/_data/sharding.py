"""Dividing a dataset among ranks and their workers. docs/ranks.md has the rules."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from headrace import _core
from headrace._data import graphs
from headrace._data.base import rewritten
from headrace._data.options import AutoShardPolicy
from headrace._framework import context, ops

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset


def _value(dataset: Dataset) -> _core.Value:
    if not context.executing_eagerly():
        raise RuntimeError("A dataset cannot be divided among ranks within a traced function. Use shard() there")
    return ops.value_of(dataset._variant_tensor)


def _has_own_policy(dataset: Dataset) -> bool:
    return dataset.options().experimental_distribute.auto_shard_policy not in (None, AutoShardPolicy.AUTO)


def for_rank(self: Dataset, rank: int, world_size: int, lanes: int | None = None, seed: int = 0) -> Dataset:
    """One rank's share. Together the ranks' shares have each example once in an epoch.

    The pipeline is divided into `lanes` parts, among which a rank takes turns. `world_size` must divide that number,
    and is its default. A job may resume on any other number of ranks that does. `seed` must be the same on all ranks,
    and decides the draws of Keras's layers and of the ops that have no seed. Each new iterator over the result is the
    next epoch, and each call of `for_rank` starts at the first.

    Example:
        share = tf.data.Dataset.range(64).shuffle(16).batch(8).for_rank(rank=1, world_size=2)
        assert len(share) == 4
    """
    return share(self, rank, world_size, lanes=lanes, seed=seed)


def share(
    dataset: Dataset,
    rank: int,
    world_size: int,
    *,
    worker: int = 0,
    workers: int = 1,
    lanes: int | None = None,
    seed: int = 0,
    own_caches: bool = True,
) -> Dataset:
    """The share of one worker of one rank. Without `own_caches`, it is read only once."""
    rank, world_size, seed = operator.index(rank), operator.index(world_size), operator.index(seed) % 2**64
    lanes = None if lanes is None else operator.index(lanes)
    if not 0 <= rank < world_size:
        raise ValueError(f"There is no rank {rank} with a world_size of {world_size}")
    count = world_size * workers
    if lanes is not None and (lanes < 1 or lanes % count):
        of_what = "world_size" if workers == 1 else "world_size times the number of workers"
        raise ValueError(f"lanes must be a multiple of {count}, which is {of_what}, not {lanes}")
    if _has_own_policy(dataset):
        if lanes is not None:
            raise ValueError("lanes cannot be used with an auto_shard_policy other than AUTO")
        if graphs.is_divided(dataset, world_size, rank):
            rank, world_size = 0, 1
        dataset = graphs.by_policy(dataset, world_size * workers, rank + world_size * worker)
        rank, world_size, worker, workers = 0, 1, 0, 1
    value = _core.share(_value(dataset), rank, world_size, worker, workers, lanes, seed, own_caches)
    if step := dataset._variant_tensor._step:
        step.check_common(_core.seeds_before_cuts(value))
    return rewritten(dataset, value)


def in_epoch(share: Dataset, epoch: int) -> Dataset:
    """A result of `share` whose every iterator is the pass with this number. The two have the same caches."""
    return rewritten(share, _core.in_epoch(_value(share), epoch))


def count_parts(dataset: Dataset) -> int:
    """The number of files or elements where the dataset is best divided, or one of the special cardinalities."""
    return _core.count_parts(_value(dataset))


def format_1_share(dataset: Dataset, count: int, index: int) -> Dataset:
    """The pipeline whose state as_torch_dataset saved when checkpoints had format 1."""
    if _has_own_policy(dataset):
        return graphs.by_policy(dataset, count, index)
    return rewritten(dataset, _core.format_1_share(_value(dataset), count, index))


def keep_format_1(dataset: Dataset) -> None:
    """Gives the dataset the orders and draws that it has after a checkpoint of format 1."""
    _core.keep_format_1(_value(dataset))


def has_format_1(dataset: Dataset) -> bool:
    return _core.has_format_1(_value(dataset))


def fixed_seeds(dataset: Dataset) -> list[int]:
    """What decides the dataset's fixed orders, besides the seeds that the user gave."""
    return _core.fixed_seeds(_value(dataset))


def restored_seeds(dataset: Dataset) -> list[tuple[int, int]]:
    """What `rounds.catch_up` takes."""
    return _core.restored_seeds(_value(dataset))
