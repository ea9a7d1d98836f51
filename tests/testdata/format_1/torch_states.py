"""Writes torch_states.json. It must be run with a headrace whose `as_torch_dataset` saves format 1, as 7c26345 does.

For each number of workers the file has a StatefulDataLoader's state in its second epoch, and the batches that followed.
"""

import json
from pathlib import Path

from torchdata.stateful_dataloader import StatefulDataLoader

import headrace as tf

PATH = Path(__file__).with_suffix(".json")


def loader(workers: int) -> StatefulDataLoader:
    rows = tf.data.Dataset.range(60).shuffle(8).map(lambda i: i * 1000 + tf.random.uniform([], 0, 1000, tf.int64))
    share = rows.batch(4).as_torch_dataset(rank=1, world_size=2, seed=7)
    return StatefulDataLoader(share, batch_size=None, num_workers=workers)


if __name__ == "__main__":
    cases = {}
    for workers in (0, 2):
        batches = loader(workers)
        list(batches)
        rest = iter(batches)
        for _ in range(3):
            next(rest)
        cases[workers] = {"state": batches.state_dict(), "rest": [batch.tolist() for batch in rest]}
    PATH.write_text(json.dumps(cases) + "\n")
