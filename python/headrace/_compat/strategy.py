"""TensorFlow's default strategy, which has one replica and so distributes nothing."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from headrace._data.input_context import InputContext
from headrace._framework import unsupported
from headrace._ops.math.reductions import reduce_mean, reduce_sum


class ReduceOp(enum.Enum):
    """How the replicas' values are joined."""

    SUM = "SUM"
    MEAN = "MEAN"


class InputReplicationMode(enum.Enum):
    """For what an input function is called. With one worker and one replica they are alike."""

    PER_WORKER = "PER_WORKER"
    PER_REPLICA = "PER_REPLICA"


class InputOptions(NamedTuple):
    """Where a strategy puts elements. With only the host's CPU, every choice leaves them where they are."""

    experimental_fetch_to_device: bool | None = None
    experimental_replication_mode: InputReplicationMode = InputReplicationMode.PER_WORKER
    experimental_place_dataset_on_device: bool = False
    experimental_per_replica_buffer_size: int = 1


class Strategy:
    """What `get_strategy()` gives. To divide a dataset among processes, use its `for_rank`."""

    num_replicas_in_sync = 1
    cluster_resolver = None
    extended = unsupported.Attribute("tf.distribute.Strategy")

    def scope(self) -> contextlib.AbstractContextManager[Strategy]:
        """Changes nothing, since this strategy is in force anyway."""
        return contextlib.nullcontext(self)

    def experimental_distribute_dataset(self, dataset: Any, options: InputOptions | None = None) -> Any:
        """The dataset itself."""
        return dataset

    def distribute_datasets_from_function(
        self, dataset_fn: Callable[[InputContext], Any], options: InputOptions | None = None
    ) -> Any:
        """The dataset that the function makes for the only pipeline."""
        return dataset_fn(InputContext())

    experimental_distribute_datasets_from_function = distribute_datasets_from_function

    def run(self, fn: Callable[..., Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None) -> Any:
        """Calls the function once."""
        return fn(*args, **(kwargs or {}))

    def experimental_local_results(self, value: Any) -> tuple[Any]:
        """The value of each replica."""
        return (value,)

    def gather(self, value: Any, axis: int) -> Any:
        """The one replica's value."""
        return value

    def reduce(self, reduce_op: ReduceOp | str, value: Any, axis: int | None) -> Any:
        """The one replica's value, reduced along `axis` if there is one."""
        kind = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op)
        return value if axis is None else (reduce_sum if kind is ReduceOp.SUM else reduce_mean)(value, axis)


_DEFAULT = Strategy()


def get_strategy() -> Strategy:
    """The default strategy, which is the only one."""
    return _DEFAULT


def has_strategy() -> bool:
    """False: none but the default is ever in force."""
    return False


def in_cross_replica_context() -> bool:
    """False, as under TensorFlow's default strategy."""
    return False
