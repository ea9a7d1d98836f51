"""One pipeline at a base size, and with ten times the files, the records in each, or the shuffle buffer."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from inputs import example, framed

FILES = 16
RECORDS = 4096
BUFFER = 10000


def write_inputs(folder: Path, sources: Path) -> None:
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 32000, (RECORDS, 32)).tolist()
    contents = b"".join(framed(example({"tokens": row})) for row in rows)
    for index in range(10 * FILES):
        (folder / f"growth-1-{index}.tfrecord").write_bytes(contents)
    for index in range(FILES):
        (folder / f"growth-10-{index}.tfrecord").write_bytes(contents * 10)


def shuffled_rows(tf: Any, data: Path, tuned: bool, files: int = 1, records: int = 1, buffer: int = 1) -> Any:
    spec = {"tokens": tf.io.FixedLenFeature([32], tf.int64)}
    names = [str(data / f"growth-{records}-{index}.tfrecord") for index in range(files * FILES)]
    ds = tf.data.Dataset.from_tensor_slices(names).shuffle(len(names), seed=1).repeat()
    ds = ds.interleave(tf.data.TFRecordDataset, 4, num_parallel_calls=tf.data.AUTOTUNE)
    ds = ds.shuffle(buffer * BUFFER, seed=1)
    ds = ds.map(lambda record: tf.io.parse_single_example(record, spec)["tokens"], tf.data.AUTOTUNE)
    return ds.batch(256).prefetch(tf.data.AUTOTUNE)


WORKLOADS = {
    "base": shuffled_rows,
    "files": partial(shuffled_rows, files=10),
    "records": partial(shuffled_rows, records=10),
    "shuffle_buffer": partial(shuffled_rows, buffer=10),
}
