"""Checkpoints of format 2 resume in every later release.

testdata/format_2.json was made by running this file as a script. Neither it nor a pipeline here may change.
"""

import base64
import itertools
import json
import os
import resource
import tempfile
from pathlib import Path

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
FIXTURE = Path(__file__).absolute().parent / "testdata" / "format_2.json"


def write_inputs():
    for number in range(4):
        Path(f"{number}.txt").write_text("".join(f"{number}{line}\n" for line in range(6)))
        os.utime(f"{number}.txt", (1_700_000_000, 1_700_000_000))


def noisy(i):
    return i * 1000 + tf.random.uniform([], 0, 1000, tf.int64)


def lines():
    texts = Dataset.list_files("*.txt").interleave(tf.data.TextLineDataset, 2)
    return texts.map(lambda text: tf.strings.to_number(text, tf.int64))


def mixture():
    return Dataset.sample_from_datasets([Dataset.range(20).shuffle(5), Dataset.range(50, 70)], [0.7, 0.3])


def reduced():
    reducer = tf.data.experimental.Reducer(lambda key: key, lambda total, i: total + i, lambda total: total)
    return Dataset.range(50).apply(tf.data.experimental.group_by_reducer(lambda i: i % 12, reducer))


PIPELINES = {
    "files": lambda: lines().shuffle(5).map(noisy).batch(2),
    "fixed": lambda: Dataset.range(20).shuffle(20, reshuffle_each_iteration=False).skip(4).repeat(2),
    "seeded": lambda: Dataset.range(12).shuffle(5, 1).batch(2).repeat(2),
    "cached": lambda: Dataset.range(3).map(noisy).cache().shuffle(3).repeat(4),
    "mixture": mixture,
    "global": lambda: Dataset.range(30).global_shuffle().shard(2, 1).map(noisy),
    "filters": lambda: Dataset.range(200).filter(lambda i: i % 2 > 0).filter(lambda i: i % 3 > 0).map(abs).batch(8),
    "slices": lambda: Dataset.from_tensor_slices(np.arange(10)).repeat(5).batch(3).batch(2, True),
    "rows": lambda: Dataset.range(40).batch(7).unbatch().batch(3),
    "windows": lambda: Dataset.range(20).window(4, 2).flat_map(lambda window: window.batch(4)),
    "buckets": lambda: (
        Dataset.range(4000).bucket_by_sequence_length(lambda i: tf.minimum(i, 1), [1], [2, 300]).map(tf.reduce_sum)
    ),
    "unique": lambda: Dataset.range(40).map(lambda i: i * i % 23).unique(),
    "reduced": reduced,
    "share": lambda: Dataset.range(65).shuffle(9).batch(4).for_rank(1, 2),
    "lanes": lambda: lines().filter(lambda i: i % 5 > 0).map(noisy).for_rank(0, 2, lanes=4),
}


def take(iterator, count=None):
    return [element.tolist() for element in itertools.islice(iterator, count)]


def on_ranks(rank, ranks):
    return mixture().repeat().for_rank(rank, ranks, lanes=4).batch(8 // ranks).as_numpy_iterator()


def record(dataset):
    iterator = dataset.as_numpy_iterator()
    take(iterator, 5)
    state = base64.b64encode(iterator.save()).decode()
    return {"state": state, "rest": take(iterator), "next": take(dataset.as_numpy_iterator())}


def record_ranks():
    iterators = [on_ranks(rank, 2) for rank in range(2)]
    for iterator in iterators:
        take(iterator, 3)
    states = [iterator.state_dict() for iterator in iterators]
    return {"states": states, "rest": [sorted(a + b) for a, b in zip(*(take(each, 9) for each in iterators))]}


def through_outages(name):
    names = [f"{number}.txt" for number in range(4)]
    whole = Dataset.from_tensor_slices(names * 2).map(tf.io.read_file)
    options = tf.data.Options()
    options.autotune.enabled = False  # Nothing is read ahead.
    source = whole if name == "whole files" else tf.data.TextLineDataset(names)
    numbers = source.shuffle(4, seed=1).ignore_errors().map(lambda text: tf.strings.to_hash_bucket_fast(text, 999))
    return numbers.with_options(options).as_numpy_iterator()


def record_outages(name):
    iterator = through_outages(name)
    take(iterator, 3)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    take(iterator, 1)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    return {"state": iterator.state_dict(), "rest": take(iterator)}


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    return json.loads(FIXTURE.read_text())


@pytest.mark.parametrize("optimized", [True, False])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_checkpoint_resumes_and_so_does_the_next_pass(recorded, name, optimized):
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = optimized
    dataset = PIPELINES[name]().with_options(options)
    iterator = dataset.as_numpy_iterator()
    iterator.restore(base64.b64decode(recorded[name]["state"]))
    assert take(iterator) == recorded[name]["rest"]
    assert take(dataset.as_numpy_iterator()) == recorded[name]["next"]


def test_the_states_of_two_ranks_resume_on_one(recorded):
    iterator = on_ranks(0, 1)
    iterator.load_state_dict(recorded["ranks"]["states"])
    assert list(map(sorted, take(iterator, 9))) == recorded["ranks"]["rest"]


@pytest.mark.parametrize("name", ["whole files", "lines of files"])
def test_outages_recur_in_their_places(recorded, name):
    iterator = through_outages(name)
    iterator.load_state_dict(recorded[name]["state"])
    assert take(iterator) == recorded[name]["rest"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_inputs()
        records = {name: record(make()) for name, make in PIPELINES.items()} | {"ranks": record_ranks()}
        records |= {name: record_outages(name) for name in ("whole files", "lines of files")}
    rows = (f"{json.dumps(name)}:{json.dumps(each, separators=(',', ':'))}" for name, each in records.items())
    FIXTURE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
