"""Measures what checkpoints cost: their size, saving at every step, and restoring against starting."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import inputs
import measuring
import workloads

import headrace as tf

Dataset = tf.data.Dataset
FILES = 100_000
BUFFER = 100_000
WEIGHTS = [0.5, 0.3, 0.2]


def write_many_files(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    record = inputs.framed(b"record") * 4
    for index in range(FILES):
        (folder / f"{index:06}.tfrecord").write_bytes(record)


def write_documents(folder: Path, sources: Path) -> None:
    folder.mkdir(exist_ok=True)
    words = (sources / "shakespeare.txt").read_bytes().split()
    for source in range(len(WEIGHTS)):
        for shard in range(inputs.SHARDS):
            with tf.io.TFRecordWriter(str(folder / f"{source}-{shard}.tfrecord")) as writer:
                for index in range(20_000):
                    start = (index * 131 + shard * 17 + source) % (len(words) - 120)
                    writer.write(inputs.example({"text": [b" ".join(words[start : start + 120])]}))


def bytes_over_many_files(folder: Path) -> int:
    files = Dataset.list_files(str(folder / "*.tfrecord"), seed=1)
    batches = files.interleave(tf.data.TFRecordDataset, 16).shuffle(1000, seed=1).batch(64).as_numpy_iterator()
    for _ in range(3000):
        next(batches)
    return len(batches.save())


def share_of_saving(data: Path, seconds: float) -> float:
    batches = workloads.imagenet(tf, data, tuned=False).as_numpy_iterator()
    next(batches)
    batches.save()
    # The CPU time of this thread: while it waits for a core, the workers go on with the pipeline.
    saving, cpu, started = 0.0, time.process_time(), time.perf_counter()
    while time.perf_counter() - started < seconds:
        next(batches)
        before = time.thread_time()
        batches.save()
        saving += time.thread_time() - before
    return saving / (time.process_time() - cpu)


def tokenize(record: Any) -> Any:
    text = tf.io.parse_single_example(record, {"text": tf.io.FixedLenFeature([], tf.string)})["text"]
    return tf.strings.to_hash_bucket_fast(tf.strings.split(tf.strings.lower(text)), 30_000)


def restore_over_start(folder: Path, finish: Callable[[Any], Any]) -> float:
    def mixture() -> Any:
        sources = []
        for source in range(len(WEIGHTS)):
            files = Dataset.list_files(str(folder / f"{source}-*"), seed=1)
            sources.append(finish(files.interleave(tf.data.TFRecordDataset, 4).map(tokenize)).repeat())
        mixed = Dataset.sample_from_datasets(sources, WEIGHTS, seed=1)
        return mixed.shuffle(BUFFER, seed=2).padded_batch(256).as_numpy_iterator()

    started = time.perf_counter()
    batches = mixture()
    next(batches)
    start = time.perf_counter() - started
    for _ in range(6000):
        next(batches)
    state, expected = batches.save(), next(batches)
    del batches
    started = time.perf_counter()
    batches = mixture()
    batches.restore(state)
    resumed = next(batches)
    restore = time.perf_counter() - started
    if resumed.tolist() != expected.tolist():
        raise SystemExit("the restored mixture gave another batch")
    return restore / start


def main() -> None:
    args = measuring.argument_parser(__doc__).parse_args()
    inputs.write_once(workloads, args.data, args.sources)
    many, documents = args.data / "many-files", args.data / "documents"
    if not (many / f"{FILES - 1:06}.tfrecord").exists():
        write_many_files(many)
    write_documents(documents, args.sources)

    def middle(measure: Callable[..., float], *arguments: Any) -> float:
        return statistics.median(measure(*arguments) for _ in range(args.rounds))

    print(f"checkpoint over {FILES:,} files: {bytes_over_many_files(many) / 1000:.1f} KB")
    print(f"saving at every step: {middle(share_of_saving, args.data, args.seconds):.2%} of the CPU time")
    endings = {
        "map": lambda tokens: tokens,
        "map, filter": lambda tokens: tokens.filter(lambda ids: tf.size(ids) > 2),
        "map, shuffle": lambda tokens: tokens.shuffle(1000, seed=3),
    }
    for name, finish in endings.items():
        print(f"restoring over starting, {name}: {middle(restore_over_start, documents, finish):.1f} times")


if __name__ == "__main__":
    main()
