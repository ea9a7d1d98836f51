"""Which share of the input a pipeline is to read."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True)
class InputContext:
    """Tells an input function which of several pipelines it makes, and how many replicas they feed."""

    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        """One replica's share of a batch. Raises ValueError unless all shares are equal."""
        if global_batch_size % self.num_replicas_in_sync != 0:
            raise ValueError(
                f"A batch of {global_batch_size} cannot be split among {self.num_replicas_in_sync} replicas"
            )
        return global_batch_size // self.num_replicas_in_sync
