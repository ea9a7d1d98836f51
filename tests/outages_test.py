"""An error that passes, or an interruption, never shifts what a restore or a cache gives."""

import itertools
import os
import random
import resource
import urllib.error

import pytest

import headrace as tf

Dataset = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE


@pytest.fixture(autouse=True)
def _all_is_well(monkeypatch):
    monkeypatch.setenv("DOWN", "")


def fetch(i):
    # The environment is no part of a callback's identity, as the state of a server would not be.
    if str(i) in os.environ["DOWN"].split():
        raise ConnectionError("down")
    return i


def fetched(dataset, calls=None):
    return dataset.map(lambda i: tf.ensure_shape(tf.numpy_function(fetch, [i], tf.int64), []), calls)


def in_step(dataset):
    """Nothing is read ahead, and callbacks run on the caller's thread."""
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


PIPELINES = {
    "shuffle after": lambda: fetched(Dataset.range(60)).ignore_errors().shuffle(16, seed=1),
    "shuffle before": lambda: fetched(Dataset.range(60), 3).shuffle(16, seed=1).ignore_errors(),
    "cache": lambda: fetched(Dataset.range(60)).ignore_errors().cache(),
    "batches": lambda: fetched(Dataset.range(60), AUTOTUNE).batch(2).unbatch().ignore_errors().prefetch(2),
    "two callbacks": lambda: fetched(
        fetched(Dataset.range(60)).ignore_errors().shuffle(9, seed=1).map(lambda i: -i - 1)
    ),
    "mixture": lambda: Dataset.sample_from_datasets(
        [fetched(Dataset.range(60)).ignore_errors(), fetched(Dataset.range(100, 160))], seed=1
    ).shuffle(16, seed=2),
    "ranks": lambda: fetched(Dataset.range(60)).ignore_errors().shuffle(8, seed=1).for_rank(0, 1, lanes=2),
}


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("seed", range(4))
def test_a_restore_after_an_outage_neither_repeats_nor_loses(name, seed):
    rng = random.Random(seed)
    os.environ["DOWN"] = " ".join(map(str, rng.sample(range(20), 3)))
    iterator = PIPELINES[name]().as_numpy_iterator()
    assert len(list(itertools.islice(iterator, 44 if name == "mixture" else 22))) >= 22
    os.environ["DOWN"] = ""
    states, rest = [iterator.save()], list(iterator)
    for done in (0, 3):
        iterator = PIPELINES[name]().as_numpy_iterator()
        iterator.restore(states[-1])
        head = list(itertools.islice(iterator, 3))
        states.append(iterator.save())
        assert head + list(iterator) == rest[done:]


def test_an_outage_of_one_epoch_does_not_recur_in_the_next():
    def make():
        return in_step(fetched(Dataset.range(6)).ignore_errors().cache().repeat(3)).as_numpy_iterator()

    os.environ["DOWN"] = "2"
    iterator = make()
    assert list(itertools.islice(iterator, 4)) == [0, 1, 3, 4]
    os.environ["DOWN"] = ""
    assert list(itertools.islice(iterator, 5)) == [5, 0, 1, 2, 3]
    restored = make()
    restored.restore(iterator.save())
    assert list(restored) == [4, 5, *range(6)]


def test_a_file_that_could_not_be_opened_stays_out(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text("\n".join(f"{name}{i}" for i in range(8)))

    def make():
        lines = tf.data.TextLineDataset([tmp_path / name for name in "abc"])
        return in_step(lines.shuffle(4, seed=1).ignore_errors()).as_numpy_iterator()

    iterator = make()
    head = list(itertools.islice(iterator, 4))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        head += itertools.islice(iterator, 2)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    restored = make()
    restored.restore(iterator.save())
    rest = list(restored)
    assert rest == list(iterator)
    assert sorted(head + rest) == [b"a%d" % i for i in range(8)]


def test_an_outage_during_a_restore_fails_it():
    iterator, restored = (PIPELINES["shuffle after"]().as_numpy_iterator() for _ in range(2))
    next(iterator)
    state = iterator.save()
    os.environ["DOWN"] = "3"
    with pytest.raises(tf.errors.UnavailableError, match="cannot be had now.*down"):
        restored.restore(state)
    os.environ["DOWN"] = ""
    restored.restore(state)
    assert list(restored) == list(iterator)


def test_an_outage_that_had_not_come_out_does_not_recur():
    os.environ["DOWN"] = "2"
    iterator = fetched(Dataset.range(5), 4).prefetch(4).as_numpy_iterator()
    assert [next(iterator), next(iterator)] == [0, 1]
    state = iterator.save()
    with pytest.raises(tf.errors.UnavailableError):
        next(iterator)
    os.environ["DOWN"] = ""
    iterator.restore(state)
    assert list(iterator) == [2, 3, 4]


@pytest.mark.parametrize(
    "error",
    [
        PermissionError(13, "refused"),
        urllib.error.URLError(ConnectionRefusedError()),
        urllib.error.HTTPError("url", 503, "busy", {}, None),
        type("ReadTimeout", (Exception,), {})(),
    ],
    ids=repr,
)
def test_no_cache_keeps_what_a_client_failed_to_fetch(error):
    errors = [error]

    def fail_once(i):
        if i == 1 and errors:
            raise errors.pop()
        return i

    cached = Dataset.range(3).map(lambda i: tf.numpy_function(fail_once, [i], tf.int64)).ignore_errors().cache()
    assert [len(list(cached)), len(list(cached))] == [2, 3]


@pytest.mark.parametrize("name", ["", "file"])
def test_an_interruption_while_a_cache_is_filled_again_keeps_nothing(tmp_path, name):
    interrupt_at = []

    def work(i):
        if interrupt_at and interrupt_at[0] == i:
            del interrupt_at[0]
            raise KeyboardInterrupt
        return i

    numbers = Dataset.range(12).map(lambda i: tf.numpy_function(work, [i], tf.int64))
    dataset = in_step(numbers.cache(name and str(tmp_path / name)).ignore_errors())
    iterator, seen = dataset.as_numpy_iterator(), []
    interrupt_at += [8, 3]
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            seen.extend(iterator)
    assert seen + list(iterator) == list(dataset.as_numpy_iterator()) == list(range(12))


def test_a_checkpoint_survives_another_writer_of_the_same_cache(tmp_path):
    def make():
        return Dataset.range(8).shuffle(8, seed=1).cache(str(tmp_path / "cache")).as_numpy_iterator()

    first, second = make(), make()
    assert next(first) == next(second)
    list(first)
    reader = make()
    next(reader)
    state = reader.save()
    list(second)
    restored = make()
    restored.restore(state)
    assert list(restored) == list(reader)
