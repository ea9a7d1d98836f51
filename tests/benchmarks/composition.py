#!/usr/bin/env python3
"""What a stage that only passes elements on costs a vectorized pipeline.

    python tests/benchmarks/composition.py --sources FOLDER [WORKLOAD ...]

Each stage is put at each place between a pipeline's source and its batch. A figure is the time for a batch over that
without the stage: the median of rounds in which the two take turns. The shard is one of two, so the stages before it do
twice the work.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import inputs

import headrace as tf

Stage = Callable[[Any, "str | None"], Any]
ROUNDS = 9
SECONDS = 0.08


def clicks(data: Path) -> tuple[Any, list[Stage]]:
    spec = {"label": tf.io.FixedLenFeature([], tf.int64)}
    spec |= {f"int{i}": tf.io.FixedLenFeature([], tf.float32, 0.0) for i in range(13)}
    spec |= {f"cat{i}": tf.io.FixedLenFeature([], tf.string, "") for i in range(26)}

    def prepare(record: Any) -> Any:
        row = tf.io.parse_single_example(record, spec)
        counts = tf.math.log1p(tf.stack([row[f"int{i}"] for i in range(13)]))
        categories = tf.stack([row[f"cat{i}"] for i in range(26)])
        return counts, tf.strings.to_hash_bucket_fast(categories, 100000), row["label"]

    files = tf.data.Dataset.list_files(str(data / "clicks-*.tfrecord"), shuffle=False).repeat()
    return files.interleave(tf.data.TFRecordDataset, 4, num_parallel_calls=tf.data.AUTOTUNE), [
        lambda ds, name: ds.map(prepare, tf.data.AUTOTUNE, name=name),
        lambda ds, name: ds.batch(1024, name=name),
    ]


def text(data: Path) -> tuple[Any, list[Stage]]:
    def tokenize(line: Any) -> Any:
        words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(line), "[^a-z' ]", " "))
        return tf.strings.to_hash_bucket_fast(words, 30000) + 1

    return tf.data.TextLineDataset(str(data / "plays.txt")).repeat(), [
        lambda ds, name: ds.filter(lambda x: tf.strings.length(x) > 0, name=name),
        lambda ds, name: ds.map(tokenize, tf.data.AUTOTUNE, name=name),
        lambda ds, name: ds.padded_batch(256, [24], name=name),
    ]


def scalars(_: Path) -> tuple[Any, list[Stage]]:
    return tf.data.Dataset.range(1 << 20).repeat(), [
        lambda ds, name: ds.map(lambda x: x * 3 + 1, name=name),
        lambda ds, name: ds.filter(lambda x: x % 4 != 0, name=name),
        lambda ds, name: ds.batch(1024, name=name),
    ]


WORKLOADS = {make.__name__: make for make in (clicks, text, scalars)}
INSERTS: dict[str, Callable[[Any], Any]] = {
    "take": lambda ds: ds.take(1 << 60),
    "skip": lambda ds: ds.skip(3),
    "shard": lambda ds: ds.shard(2, 0),
    "cache, filling": lambda ds: ds.cache(),
    "cache, full": lambda ds: ds.take(50_000).cache().repeat(),
}


def build(source: Any, stages: list[Stage], at: int = -1, insert: Any = None, name: str | None = None) -> Any:
    for place, stage in enumerate(stages):
        source = stage(insert(source) if place == at else source, name and f"{name}{place}")
    return source


def seconds_per_batch(dataset: Any) -> float:
    iterator = dataset.as_numpy_iterator()
    for _ in range(2):  # The first round warms it up.
        count, start = 0, time.perf_counter()
        while time.perf_counter() - start < SECONDS:
            next(iterator)
            count += 1
    return (time.perf_counter() - start) / count


def ratio(changed: Any, plain: Any) -> float:
    return statistics.median(seconds_per_batch(changed) / seconds_per_batch(plain) for _ in range(ROUNDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sources", type=Path, required=True)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        inputs.write_all(Path(folder), args.sources)
        for workload in args.workloads:
            source, stages = WORKLOADS[workload](Path(folder))
            plain = build(source, stages)
            print(f"{workload}, name: {ratio(build(source, stages, name='stage'), plain):.2f}", flush=True)
            for label, insert in INSERTS.items():
                ratios = [ratio(build(source, stages, at, insert), plain) for at in range(len(stages))]
                print(f"{workload}, {label}:", *(f"{each:.2f}" for each in ratios), flush=True)


if __name__ == "__main__":
    main()
