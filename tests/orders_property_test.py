"""The promises of docs/randomness.md, over random pipelines."""

import copy
import multiprocessing
import os
import pickle
import random

import pytest
from tests.random_datasets import Dataset, Maker, ids

import headrace as tf

SEEDS = range(int(os.environ.get("HEADRACE_PROPERTY_CASES", "60")))
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def read(dataset):
    return ids(dataset.as_numpy_iterator())


def in_a_fork(dataset):
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    child = context.Process(target=lambda: results.put(read(dataset)))
    child.start()
    order = results.get()
    child.join()
    return order


def after_a_restore(dataset):
    first, second = dataset.as_numpy_iterator(), pickle.loads(pickle.dumps(dataset)).as_numpy_iterator()
    start = [i for _, i in zip(range(5), first)]
    second.restore(first.save())
    return ids([*start, *second])


def in_the_second_pass(dataset):
    twice = read(dataset.repeat(2))
    return twice[len(twice) // 2 :]


ROUTES = [
    read,
    in_a_fork,
    after_a_restore,
    in_the_second_pass,
    lambda dataset: read(pickle.loads(pickle.dumps(dataset))),
    lambda dataset: read(copy.deepcopy(dataset)),
    lambda dataset: read(Dataset.range(3).flat_map(lambda i: dataset.filter(lambda _: i == 2))),
    lambda dataset: read(Dataset.from_tensor_slices([dataset.take(0), dataset]).interleave(lambda part: part, 2)),
    lambda dataset: read(Dataset.zip(dataset, dataset).map(lambda _, second: second)),
    lambda dataset: read(dataset.for_rank(0, 1, seed=9)),
    lambda dataset: read(dataset.take(10**9).for_rank(0, 1, lanes=3, seed=4)),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fixed_order_is_the_same_by_every_route(seed, tmp_path):
    maker = Maker(seed, tmp_path, fixed=True)
    dataset = maker.dataset().shuffle(50, random.Random(seed).choice([None, 3]), reshuffle_each_iteration=False)
    order = read(dataset)
    for number, route in enumerate(ROUTES):
        assert route(dataset) == order, (number, maker.stages)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_complete_cache_is_the_same_by_every_route(seed, tmp_path):
    maker = Maker(seed, tmp_path, unordered=False)
    rows = maker.dataset().map(lambda i: i * 1000 + tf.random.uniform([], 0, 1000, tf.int64)).shuffle(50)
    dataset = rows.cache()
    next(iter(dataset), None)
    order = read(dataset)
    read(rows)
    for number, route in enumerate(ROUTES):
        assert route(dataset) == order, (number, maker.stages)


@pytest.mark.parametrize("seed", SEEDS)
def test_equal_seeds_stay_paired_whatever_follows(seed):
    draws = random.Random(seed)

    def shuffled():
        rows = Dataset.range(30).shuffle(30, seed=7).map(lambda i: i * 100 + tf.random.uniform([], 0, 100, tf.int64, 1))
        for _ in range(draws.randrange(3)):
            rows = draws.choice([lambda d: d.prefetch(2), lambda d: d.batch(4).unbatch(), lambda d: d.map(abs)])(rows)
        return rows

    left, right = shuffled().repeat(draws.choice([3, 4, -1])), shuffled().repeat(3)
    pairs = list(Dataset.zip(left, right).as_numpy_iterator())
    assert len(pairs) == 90
    assert all(a == b for a, b in pairs)
    assert pairs[:30] != pairs[30:60]


@pytest.mark.parametrize("seed", SEEDS)
def test_hosts_that_shard_cover_the_data(seed, tmp_path):
    def make():
        return Maker(seed, tmp_path).dataset()

    shards = [make().shard(3, host) for host in range(3)]
    for _ in range(2):
        assert sorted(i for shard in shards for i in read(shard)) == sorted(read(make()))


def test_a_checkpoint_brings_the_seeds_that_set_seed_derived():
    def make():
        return Dataset.range(40).shuffle(40).map(lambda i: i * 100 + tf.random.uniform([], 0, 100, tf.int64))

    try:
        tf.random.set_seed(1)
        first = make()
        tf.random.uniform([])
        second = make()
    finally:
        tf.random.set_seed(None)
    saved, resumed = first.as_numpy_iterator(), second.as_numpy_iterator()
    next(saved)
    resumed.restore(saved.save())
    assert list(resumed) == list(saved)
    assert read(second) == read(first)


def passes_of(use, iterators=1):
    """Which of a seeded shuffle's orders the blocks of `use(shuffle)` have."""
    reference, shuffled = (Dataset.range(12).shuffle(12, seed=42) for _ in range(2))
    orders, dataset = [read(reference) for _ in range(12)], use(shuffled)
    rows = [i for _ in range(iterators) for i in read(dataset)]
    return [orders.index(rows[start : start + 12]) for start in range(0, len(rows), 12)]


def test_passes_are_counted_as_in_tensorflow():
    assert passes_of(lambda d: d.repeat(2), 2) == [0, 1, 2, 3]
    assert passes_of(lambda d: d.batch(4).repeat(2), 2) == [0, 1, 3, 4]
    assert passes_of(lambda d: d.batch(4).repeat(2).repeat(2)) == [0, 1, 3, 4]
    assert passes_of(lambda d: d.take(12).concatenate(d.map(abs))) == [0, 1]


def test_a_zip_stays_paired_in_later_iterators():
    left, right = (Dataset.range(12).shuffle(12, seed=42) for _ in range(2))
    pairs = Dataset.zip(left.repeat(2), right.map(abs).repeat(2))
    assert all(a == b for _ in range(3) for a, b in pairs.as_numpy_iterator())


def test_draws_after_a_shard_in_a_function_are_each_datasets_own():
    def make():
        return Dataset.range(2).flat_map(lambda _: Dataset.range(60).shard(2, 0).shuffle(30))

    assert read(make()) != read(make())


def test_a_cached_part_of_an_unseeded_split_is_not_used_in_another_run(tmp_path):
    for _ in range(2):
        order = Dataset.range(100).shuffle(100, reshuffle_each_iteration=False)
        assert set(read(order.take(30).cache(str(tmp_path / "part")))).isdisjoint(read(order.skip(30)))
