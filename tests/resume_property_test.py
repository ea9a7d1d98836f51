"""The promises of docs/checkpoints.md over random pipelines. resume_property_test.cc covers each op and each pass."""

import itertools
import os
import random

import numpy as np
import pytest
from tests.random_datasets import Dataset, Maker, ids

import headrace as tf

SEEDS = range(int(os.environ.get("HEADRACE_PROPERTY_CASES", "100")))
FUSIONS = ["map_vectorization", "batch_vectorization", "filter_fusion", "window_and_batch_fusion", "map_fusion"]


def take(iterator, count=None):
    return [np.ravel(step).tolist() for step in itertools.islice(iterator, count)]


def read(dataset):
    return take(dataset.as_numpy_iterator())


def with_some_passes(dataset, draws):
    options = tf.data.Options()
    for name in FUSIONS:
        setattr(options.experimental_optimization, name, draws.random() < 0.6)
    return dataset.with_options(options)


def restored(dataset, state):
    iterator = dataset.as_numpy_iterator()
    iterator.restore(state)
    return iterator


def noisy(seed, folder):
    maker = Maker(seed, folder, unordered=False)
    rows = maker.dataset().map(lambda i: i * 1000 + tf.random.uniform([], 0, 1000, tf.int64))
    for _ in range(maker.draws.randrange(3)):
        rows = maker.choose(maker.cached, maker.shuffled, maker.filtered, Dataset.unique)(rows)
    return maker.steps(rows), maker.stages


@pytest.mark.parametrize("seed", SEEDS)
def test_another_process_goes_on_exactly_and_so_do_its_later_epochs(seed, tmp_path):
    draws = random.Random(seed)
    first, stages = noisy(seed, tmp_path)
    # Leaves the caches empty, begun or complete.
    for _ in range(draws.randrange(3)):
        take(first.as_numpy_iterator(), draws.choice([1, None]))
    iterator = first.as_numpy_iterator()
    take(iterator, draws.randrange(12))
    state = iterator.save()
    for _ in range(2):
        second = with_some_passes(noisy(seed, tmp_path)[0], draws)
        resumed = restored(second, state)
        assert take(resumed, 2) == take(iterator, 2), stages
        state = resumed.save()
    assert take(resumed) == take(iterator), stages
    assert read(second) == read(first), stages


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rollback_repeats_what_followed(seed, tmp_path):
    dataset, stages = noisy(seed, tmp_path)
    iterator = dataset.as_numpy_iterator()
    take(iterator, random.Random(seed).randrange(12))
    state = iterator.save()
    rest, later = take(iterator), read(dataset)
    iterator.restore(state)
    assert take(iterator) == rest, stages
    assert read(dataset) == later, stages


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_rollback_keeps_a_cache_that_is_complete(in_a_file, tmp_path):
    dataset = Dataset.range(5000).shuffle(5000).cache(str(tmp_path / "cache") if in_a_file else "")
    abandoned = dataset.as_numpy_iterator()
    next(abandoned)
    state, following = abandoned.save(), take(abandoned, 3)
    del abandoned
    order = read(dataset)
    assert take(restored(dataset, state))[:3] == following
    assert read(dataset) == order


def rare_bucket(rows):
    return rows.bucket_by_sequence_length(lambda i: tf.where(i % 10**6 == 5, 9, 1), [5], [4, 4])


# What follows a costly map, and how many of its results it holds at most.
HOLDERS = {
    "shuffle": (lambda rows: rows.shuffle(300), 300),
    "repeated": (lambda rows: rows.take(700).map(abs).repeat().shuffle(300), 300),
    "mixed": (lambda rows: Dataset.sample_from_datasets([rows.repeat(), rows.repeat()]).shuffle(300), 300),
    "finite mixture": (lambda rows: Dataset.sample_from_datasets([rows, rows.take(9)]).shuffle(300), 300),
    "vectorized": (lambda rows: rows.map(lambda i: (i * 3 + 1) * 2 - i // 2 + 7).prefetch(4).shuffle(300), 300),
    "batches": (lambda rows: rows.skip(5).shard(2, 1).batch(2).shuffle(150), 300),
    "inner": (lambda rows: Dataset.range(4).interleave(lambda _: rows, 2, num_parallel_calls=2).shuffle(300), 300),
    "bucket": (rare_bucket, 8),
    "filtered bucket": (lambda rows: rare_bucket(rows.filter(lambda i: i % 7 > 0)), 80),
    "unique": (Dataset.unique, 0),
    "reducer": (
        lambda rows: rows.take(6000).apply(
            tf.data.experimental.group_by_reducer(
                lambda i: i // 1, tf.data.experimental.Reducer(lambda key: key, lambda a, b: a + b, lambda a: a)
            )
        ),
        0,
    ),
    "lanes": (lambda rows: rows.shuffle(100).map(abs).for_rank(0, 1, lanes=3), 300),
}


class Counted:
    calls = itertools.count()

    @staticmethod
    def call(i):
        next(Counted.calls)
        return i


@pytest.mark.parametrize("parallelism", [None, 3])
@pytest.mark.parametrize("holder", HOLDERS)
def test_restoring_computes_about_what_was_buffered(holder, parallelism):
    finish, held = HOLDERS[holder]

    def call(i):
        return tf.ensure_shape(tf.numpy_function(Counted.call, [i], tf.int64, stateful=False), [])

    dataset = finish(Dataset.range(10**6).map(call, parallelism))
    iterator = dataset.as_numpy_iterator()
    take(iterator, 4000)
    state, following = iterator.save(), take(iterator, 50)
    del iterator
    resumed = dataset.as_numpy_iterator()
    before = next(Counted.calls)
    resumed.restore(state)
    # A queue that had run ahead is restored to the start of its run, and goes on from there.
    assert next(Counted.calls) - before <= 1.2 * held + 1100
    assert ids(take(resumed, 50)) == ids(following)
