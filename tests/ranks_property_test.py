"""The promises of docs/ranks.md, over random pipelines. Each rank builds its own."""

import collections
import itertools
import os
import random

import numpy as np
import pytest
from tests.random_datasets import Dataset, Maker, ids

import headrace as tf
from headrace._data import sharding

SEEDS = range(int(os.environ.get("HEADRACE_PROPERTY_CASES", "120")))


def read(dataset, steps=None):
    return [np.ravel(step).tolist() for step in itertools.islice(dataset.as_numpy_iterator(), steps)]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_shares_are_together_the_dataset(seed, tmp_path):
    draws = random.Random(seed)
    ranks, workers, turns = draws.choice([(2, 1, None), (3, 1, None), (4, 1, 2), (2, 2, None), (1, 3, None)])
    is_batched = draws.random() < 0.7

    def make():
        maker = Maker(seed, tmp_path)
        dataset = maker.dataset()
        return maker.steps(dataset) if is_batched else dataset, maker.stages

    whole, stages = make()
    lanes = turns and turns * ranks
    places = list(itertools.product(range(ranks), range(workers)))
    shares = [sharding.share(make()[0], r, ranks, worker=w, workers=workers, lanes=lanes) for r, w in places]
    for _ in range(2):
        parts = [read(share) for share in shares]
        assert sorted(ids(itertools.chain(*parts))) == sorted(ids(read(whole))), stages
        for share, part in zip(shares, parts):
            assert share.cardinality() in (len(part), tf.data.UNKNOWN_CARDINALITY), stages


@pytest.mark.parametrize("drop_remainder", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_known_length_gives_equal_steps(seed, drop_remainder, tmp_path):
    def make(attempt):
        maker = Maker(seed * 1000 + attempt, tmp_path)
        rows = maker.dataset()
        return rows, maker.steps(rows, drop_remainder), maker.stages

    def fits(attempt):
        rows, batches, _ = make(attempt)
        return rows.cardinality() >= 32 and batches.cardinality() >= 0

    attempt, ranks = next(filter(fits, itertools.count())), 2 + seed % 3
    rows, whole, stages = make(attempt)
    shares = [make(attempt)[1].for_rank(rank, ranks) for rank in range(ranks)]
    parts = [read(share) for share in shares]
    assert {len(part) for part in parts} == {len(share) for share in shares} == {len(parts[0])}, stages
    assert all(itertools.chain(*parts)), stages
    seen = collections.Counter(ids(itertools.chain(*parts)))
    if drop_remainder:
        passes = len(whole) // max(len(rows) // whole.element_spec.shape[0], 1)
        assert seen <= collections.Counter(ids(read(rows)) * passes), stages
        assert len(whole) - len(parts[0]) * ranks < ranks * max(passes, 1), stages
    else:
        assert seen == collections.Counter(ids(read(whole))), stages


@pytest.mark.parametrize("seed", SEEDS)
def test_every_example_weighs_the_same_under_repeat(seed, tmp_path):
    def make():
        maker = Maker(seed, tmp_path)
        return maker.dataset(), maker.stages

    (whole, stages), ranks, epochs = make(), 2 + seed % 2, 120
    once = collections.Counter(ids(read(whole)))
    if not 0 < once.total() <= 400:
        return
    steps = once.total() * epochs // ranks
    parts = [read(make()[0].repeat().for_rank(rank, ranks), steps) for rank in range(ranks)]
    assert [len(part) for part in parts] == [steps] * ranks, stages
    seen = collections.Counter(ids(itertools.chain(*parts)))
    assert all(0.7 < seen[i] / (count * epochs) < 1.4 for i, count in once.items()), stages


@pytest.mark.parametrize("seed", SEEDS)
def test_a_change_of_ranks_gives_the_same_global_batches(seed, tmp_path):
    draws = random.Random(seed)
    lanes, global_batch, is_endless, is_buffered = 4, 8, draws.random() < 0.6, draws.random() < 0.7

    def job(ranks):
        iterators = []
        for rank in range(ranks):
            rows = Maker(seed, tmp_path, unordered=False).dataset()
            rows = rows.map(lambda i: i * 1000 + tf.random.uniform([], 0, 1000, tf.int64))
            share = (rows.repeat() if is_endless else rows).for_rank(rank, ranks, lanes, seed=5)
            batches = share.batch(global_batch // ranks).map(lambda batch: batch + 0)
            iterators.append((batches.prefetch(3) if is_buffered else batches).as_numpy_iterator())
        return iterators

    def run(iterators, steps):
        return [sorted(ids(next(each, []) for each in iterators)) for _ in range(steps)]

    expected = run(job(4), 24) if is_endless else run(job(1), 3000)
    got, states = [], None
    for steps in (draws.randrange(8), draws.randrange(8), draws.randrange(8), None):
        iterators = job(draws.choice([1, 2, 4]))
        for iterator in iterators if states else ():
            iterator.restore(states)
        got += run(iterators, len(expected) - len(got) if steps is None else steps)
        states = [iterator.save() for iterator in iterators]
    # Once a lane has ended, its rank's others fill its place. So only the rows in all are the same then.
    assert got == expected if is_endless else sorted(ids(got)) == sorted(ids(expected))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_share_resumes_exactly_and_so_do_its_later_epochs(seed, tmp_path):
    def make():
        maker = Maker(seed, tmp_path, unordered=False)
        return maker.steps(maker.dataset()).for_rank(1, 3, lanes=3 * (1 + seed % 2))

    first, second = make(), make()
    length = len(read(first))
    iterator = first.as_numpy_iterator()
    for _ in range(max(0, random.Random(seed).choice([1, length // 2, length - 2, length - 1]))):
        next(iterator, None)
    resumed = second.as_numpy_iterator()
    resumed.restore(iterator.save())
    assert list(map(list, resumed)) == list(map(list, iterator))
    assert read(second) == read(first)


@pytest.mark.parametrize(
    "group",
    [
        lambda text: text.batch(7, drop_remainder=True).shuffle(10).batch(3),
        lambda text: text.filter(lambda i: i >= 0).batch(7).filter(lambda row: row[0] > 0).batch(3),
        lambda text: text.window(7, 2, drop_remainder=True).flat_map(lambda window: window.batch(7)).batch(3),
        lambda text: Dataset.zip(text, Dataset.random(1)).map(lambda i, _: i).batch(7).cache().repeat(2).batch(3),
    ],
)
def test_no_example_changes(group):
    def rows(dataset):
        return [row for batch in dataset.as_numpy_iterator() for row in batch.tolist()]

    shares = [rows(group(Dataset.range(420)).for_rank(rank, 4)) for rank in range(4)]
    assert sorted(itertools.chain(*shares)) == sorted(rows(group(Dataset.range(420))))


@pytest.mark.parametrize(
    "finish",
    [
        lambda rows: rows.batch(8),
        lambda rows: rows.shuffle(50).filter(lambda i: i >= 0).batch(8),
        lambda rows: rows.shuffle(50, 1, reshuffle_each_iteration=False).skip(16).batch(8),
        lambda rows: rows.cache().shuffle(50).batch(8, drop_remainder=True),
        lambda rows: rows.enumerate().batch(8).take(70).map(lambda _, i: i),
        lambda rows: rows.global_shuffle().repeat(2).batch(8),
        lambda rows: Dataset.sample_from_datasets([rows, rows]).batch(8),
        lambda rows: rows.bucket_by_sequence_length(lambda i: i % 5, [2], [4, 4]),
    ],
)
def test_a_rank_maps_only_its_own_examples(finish):
    calls = itertools.count()

    def decode(i):
        return tf.ensure_shape(tf.numpy_function(lambda x: (next(calls), x)[1], [i], tf.int64), [])

    delivered = len(ids(read(finish(Dataset.range(640).map(decode, num_parallel_calls=2)).for_rank(3, 8))))
    assert 0 < delivered == next(calls)


def test_files_are_dealt_afresh_in_each_epoch(tmp_path):
    paths = [tmp_path / f"{file}.txt" for file in range(12)]
    for path in paths:
        path.write_text(path.stem)
    share = tf.data.TextLineDataset(list(map(str, paths))).for_rank(0, 3)
    epochs = [frozenset(share.as_numpy_iterator()) for _ in range(6)]
    assert len(set(epochs)) == 6
    assert len(frozenset.union(*epochs[:3])) == 12


@pytest.mark.parametrize("then", [lambda d: d, Dataset.cache, lambda d: d.filter(lambda i: i >= 0)])
def test_equal_seeds_stay_paired_on_a_rank(then):
    def noisy():
        return Dataset.range(20).map(lambda i: i * 1000 + tf.random.uniform([], 0, 1000, tf.int64, seed=1))

    pairs = read(Dataset.zip(noisy(), then(noisy())).for_rank(1, 2))
    assert len(pairs) == 10
    assert all(a == b for a, b in pairs)


def test_a_repeat_after_for_rank_has_the_length_that_it_states():
    for rank in range(4):
        repeated = Dataset.range(10).shuffle(10).for_rank(rank, 4).repeat(3)
        assert len(read(repeated)) == len(repeated)


@pytest.mark.parametrize("rank", range(2))
def test_a_zip_before_a_shuffle_stays_paired(rank):
    pairs = read(Dataset.zip(Dataset.range(100), Dataset.range(100)).shuffle(20).for_rank(rank, 2))
    assert len(pairs) == 50
    assert all(a == b for a, b in pairs)


def test_batches_are_split_only_between_their_rows(tmp_path):
    time_major = Dataset.range(20).map(lambda i: tf.fill([6 + i * 0], i)).padded_batch(4, [None]).map(tf.transpose)
    for rank in range(2):
        share = time_major.cache(str(tmp_path / "cache")).for_rank(rank, 2)
        assert {batch.shape for batch in share.as_numpy_iterator()} == {(6, 4)}


@pytest.mark.parametrize("names", [lambda d: d.repeat(), lambda d: d.cache().repeat()])
def test_files_weigh_the_same_if_their_names_repeat(names, tmp_path):
    paths = [tmp_path / f"{file}.txt" for file in range(6)]
    for file, path in enumerate(paths):
        path.write_text(f"{file}\n" * (0, 1, 1, 1, 3, 12)[file])
    lines = names(Dataset.from_tensor_slices(list(map(str, paths)))).flat_map(tf.data.TextLineDataset)
    seen = collections.Counter(int(line) for rank in range(4) for line in lines.for_rank(rank, 4).take(1800))
    assert [round(seen[file] / 400) for file in range(6)] == [0, 1, 1, 1, 3, 12]


def covers(shares, size):
    return sorted(ids(itertools.chain(*map(read, shares)))) == list(range(size))


def test_a_look_at_a_batch_keeps_a_rank_in_the_others_epoch():
    shares = [Dataset.range(40).shuffle(40).batch(4).for_rank(rank, 2) for rank in range(2)]
    for _ in range(3):
        next(iter(shares[0]))
        list(shares[0].take(1))
        assert covers(shares, 40)


def test_ranks_agree_though_each_has_a_global_seed_of_its_own():
    shares = []
    for rank in range(2):
        tf.random.set_seed(42 + rank)
        shares.append(Dataset.range(40).global_shuffle(1).shuffle(9).take(40).for_rank(rank, 2))
    tf.random.set_seed(None)
    assert covers(shares, 40)


def test_a_share_may_be_read_within_a_function():
    def within(share):
        return Dataset.range(1).flat_map(lambda _: share)

    assert covers([within(Dataset.range(40).global_shuffle().for_rank(rank, 2)) for rank in range(2)], 40)


def test_an_unseeded_mixture_before_the_cut_is_common():
    def make():
        return Dataset.sample_from_datasets([Dataset.range(20), Dataset.range(20, 40)]).enumerate().map(lambda _, i: i)

    assert covers([make().for_rank(rank, 2) for rank in range(2)], 40)


@pytest.mark.parametrize("policy", ["AUTO", "DATA"])
def test_a_policy_divides_only_once(policy):
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy[policy]
    shares = [Dataset.range(40).with_options(options).for_rank(rank, 2).for_rank(rank, 2) for rank in range(2)]
    assert covers([tf.data.experimental.auto_shard(share, 2, rank) for rank, share in enumerate(shares)], 40)
