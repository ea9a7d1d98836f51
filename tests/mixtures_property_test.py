"""The promises of docs/language.md about mixtures, and about resuming them with other weights and sources."""

import collections
import itertools
import os
import random

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
SEEDS = range(int(os.environ.get("HEADRACE_PROPERTY_CASES", "40")))
NAMES, DOCUMENTS, MILLION = ["a", "b", "c"], 900, 10**6


@pytest.fixture(autouse=True)
def _without_a_global_seed():
    yield
    tf.random.set_seed(None)


def length_of(number):
    return 1 + number * 7 % 9


def source(name, seed=None):
    """Token k of document n is n * 10 + k, and each source has a million numbers of its own."""
    first = (1 + NAMES.index(name)) * MILLION // 10
    numbers = Dataset.range(first, first + DOCUMENTS).shuffle(20, seed)
    return numbers.map(lambda n: n * 10 + tf.range(length_of(n)))


def all_tokens(names):
    return sorted(token for name in names for tokens in source(name).as_numpy_iterator() for token in tokens)


def mixture(weights, names=None, size=tf.size, seed=None, **settings):
    return Dataset.mix({name: source(name, seed) for name in names or weights}, weights, size, **settings)


def take(iterator, count=None):
    steps = (step["tokens"] if isinstance(step, dict) else step for step in itertools.islice(iterator, count))
    return [int(token) for step in steps for token in np.ravel(step) if token]


def restored(dataset, state, allow=("weights",)):
    iterator = dataset.as_numpy_iterator()
    iterator.restore(state, allow=allow)
    return iterator


def turns(dataset, count=None):
    return "".join(NAMES[each[0] // MILLION - 1] for each in itertools.islice(dataset.as_numpy_iterator(), count))


def test_the_source_that_is_furthest_behind_comes_next():
    assert turns(mixture({"b": 1, "a": 1, "c": 2}, size=None), 8) == "cabccabc"


@pytest.mark.parametrize("weights", [{"a": 0.7, "b": 0.3}, {"a": 1, "b": 30, "c": 4}])
def test_no_source_is_ahead_of_its_share_by_more_than_one_document(weights):
    taken = collections.Counter()
    for tokens in itertools.islice(mixture(weights).as_numpy_iterator(), 800):
        taken[NAMES[tokens[0] // MILLION - 1]] += len(tokens)
        leads = [taken[name] - taken.total() * weight / sum(weights.values()) for name, weight in weights.items()]
        assert max(leads) <= 9


def test_what_happens_when_a_source_ends():
    def ended(policy):
        sources = {"a": source("a").take(2), "b": source("b").take(5), "c": source("c")}
        return Dataset.mix(sources, {"a": 1, "b": 1}, when_ended=policy)

    assert turns(ended("continue")) == "ababbbb"
    assert turns(ended("stop")) == "abab"
    assert turns(ended("repeat"), 12) == "ab" * 6
    assert ended("repeat").cardinality() == tf.data.INFINITE_CARDINALITY


@pytest.mark.parametrize("lanes", [1, 4])
def test_the_report_has_each_sources_tokens_and_epochs(lanes):
    sources = {"a": source("a").repeat(3), "b": source("b")}
    iterator = Dataset.mix(sources, {"a": 1, "b": 1}, tf.size).for_rank(0, 1, lanes).as_numpy_iterator()
    assert len(take(iterator)) == 4 * 4500
    assert next(stage.sources for stage in iterator.report().stages if stage.sources) == {
        "a": {"elements": 3 * DOCUMENTS, "size": 3 * 4500, "epochs": 3},
        "b": {"elements": DOCUMENTS, "size": 4500, "epochs": 1},
    }


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"a": -1, "b": 2}, "not negative"), ({"a": 0}, "not all zero"), ({"a": np.nan}, "finite"), ({"x": 1}, "'x'")],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
        mixture(weights, ["a", "b"])


LATER_STAGES = {
    "nothing": lambda d: d,
    "filter": lambda d: d.map(lambda x: x + 0).filter(lambda x: x[0] > 0).padded_batch(3),
    "split": lambda d: d.pack(16),
    "fit": lambda d: d.pack(16, "best_fit", open_rows=5).shuffle(7, 1),
    "shuffle": lambda d: d.shuffle(30, 2).map(lambda x: x + 0, num_parallel_calls=2).pack(16).prefetch(4),
    "sizes": lambda d: d.batch_by_size(tf.size, 20, max_wait=9),
    "unbatch": lambda d: d.unbatch().batch(11),
}


def random_weights(draws):
    return {name: draws.choice([1, 2, 9]) for name in draws.sample(NAMES, draws.randint(1, 3))}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_token_is_lost_or_repeated_however_weights_and_ranks_change(seed):
    draws = random.Random(seed)
    later, size, lanes = draws.choice(list(LATER_STAGES)), draws.choice([None, tf.size]), draws.choice([None, 4])
    seen, states, names, global_seed = [], None, set(), draws.choice([None, 3])
    for steps in (*(draws.choice([0, 1, 3, 5] if lanes else [0, 1, 5, 40]) for _ in range(4)), None):
        weights = random_weights(draws) if steps is not None else dict.fromkeys(NAMES, 1)
        names |= set(weights)
        ranks = draws.choice([1, 2, 4]) if lanes else 1
        iterators = []
        for rank in range(ranks):
            tf.random.set_seed(global_seed)
            # Unbatched tokens are neighbours by no chance, so their batches are cut after the mixture.
            rows = LATER_STAGES["split" if lanes and later == "unbatch" else later](mixture(weights, names, size))
            if lanes:
                rows = rows.for_rank(rank, ranks, lanes)
                rows = rows.batch(8 // ranks) if later in ("split", "fit", "shuffle") else rows
            iterators.append(restored(rows, states) if states else rows.as_numpy_iterator())
        seen += [token for each in iterators for token in take(each, steps)]
        states = [each.save() for each in iterators]
    assert sorted(seen) == all_tokens(NAMES), later


@pytest.mark.parametrize("seed", SEEDS)
def test_what_follows_a_change_depends_on_no_plan_and_on_no_later_restore(seed):
    draws = random.Random(seed)
    later, size, steps = draws.choice(list(LATER_STAGES)), draws.choice([None, tf.size]), draws.randrange(1, 60)
    before, after = random_weights(draws), random_weights(draws)

    def job(weights, is_optimized):
        options = tf.data.Options()
        options.experimental_optimization.apply_default_optimizations = is_optimized
        options.autotune.enabled = is_optimized
        return LATER_STAGES[later](mixture(weights, NAMES, size, seed=1)).with_options(options)

    results = []
    for is_optimized in (False, True):
        iterator, tokens = job(before, is_optimized).as_numpy_iterator(), []
        take(iterator, steps)
        iterator = restored(job(after, is_optimized), iterator.save())
        for count in (0, 1, 2, 30):
            tokens += take(iterator, count)
            if is_optimized:
                iterator = restored(job(after, is_optimized), iterator.save(), allow=())
        results.append(tokens + take(iterator, 50))
    assert results[0] == results[1], later


def test_new_weights_apply_at_once_and_must_be_allowed():
    iterator = mixture({"a": 1, "b": 1}, size=None).as_numpy_iterator()
    take(iterator, 100)
    changed = mixture({"a": 3, "b": 1}, size=None)
    with pytest.raises(tf.errors.FailedPreconditionError, match=r'{a: 0.5, b: 0.5}, and is now {a: 0.75.*{"weights"}'):
        restored(changed, iterator.save(), allow=())
    assert [each[0] // MILLION for each in itertools.islice(restored(changed, iterator.save()), 4)] == [1, 2, 1, 1]
    assert take(restored(mixture({"b": 7, "a": 7}, size=None), iterator.save(), allow=()), 9) == take(iterator, 9)


def test_a_source_that_is_left_out_keeps_its_place_and_its_draws():
    first = mixture({"a": 1, "b": 1}).pack(16).as_numpy_iterator()
    seen = take(first, 50)
    second = restored(mixture({"a": 1}, ["a", "b"]).pack(16), first.save())
    while len(seen) < 4000:
        seen += take(second, 50)
    third = restored(mixture({"a": 1, "c": 1}).pack(16), second.save())
    seen += take(third, 50)
    seen += take(restored(mixture(dict.fromkeys(NAMES, 1)).pack(16), third.save()))
    assert sorted(seen) == all_tokens(NAMES)


def test_another_dataset_under_an_old_name_is_refused():
    state = mixture({"a": 1, "b": 1}).as_numpy_iterator().save()
    for other in (source("c"), source("b").shuffle(3), None):
        a = source("a")
        with pytest.raises(tf.errors.FailedPreconditionError, match="another pipeline"):
            restored(Dataset.mix({"a": a, "b": other or a}, {"a": 1, "b": 2}, tf.size), state)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (Dataset.cache, "Cache the sources"),
        (lambda d: d.shard(2, 1), "would not agree"),
        (lambda d: d.take(99).for_rank(0, 2), "would not agree"),
    ],
)
def test_weights_cannot_change_where_that_would_repeat_elements(later, message):
    iterator = later(mixture({"a": 1, "b": 1}, seed=1)).as_numpy_iterator()
    take(iterator, 5)
    with pytest.raises(tf.errors.FailedPreconditionError, match=message):
        restored(later(mixture({"a": 1, "b": 2}, seed=1)), iterator.save())


def test_mixtures_within_mixtures_and_repeats_change_too():
    def job(weight):
        inner = mixture({"a": 1, "b": weight})
        return Dataset.mix({"text": inner, "code": source("c")}, {"text": weight, "code": 2}).repeat(2).shuffle(40)

    iterator, seen = job(1).as_numpy_iterator(), []
    for weight, steps in [(5, 1000), (2, 1690), (9, 30), (1, 500)]:
        seen += take(iterator, steps)
        iterator = restored(job(weight), iterator.save())
    assert sorted(seen + take(iterator)) == sorted(2 * all_tokens(NAMES))


@pytest.mark.parametrize("seed", [None, 1])
def test_sources_that_share_a_shuffle_come_and_go(seed):
    def job(names):
        corpus = Dataset.range(1, 301).shuffle(50, seed)
        parts = {name: corpus.filter(lambda n, part=part: n % 3 == part) for part, name in enumerate(NAMES)}
        return Dataset.mix({name: parts[name] for name in names}, dict.fromkeys(names, 1))

    iterator, seen = job("bc").as_numpy_iterator(), []
    for names in ("abc", "ac", "abc"):
        seen += take(iterator, 37)
        iterator = restored(job(names), iterator.save())
    assert sorted(seen + take(iterator)) == list(range(1, 301))


@pytest.mark.parametrize(
    "fix", [lambda d: d.shuffle(99, reshuffle_each_iteration=False), lambda d: d.shuffle(99).cache()]
)
@pytest.mark.filterwarnings("ignore:take.. and skip")
@pytest.mark.parametrize("first", ["a", "ab"])
def test_the_parts_of_a_fixed_order_stay_apart_as_sources(fix, first):
    def job(names):
        corpus = fix(Dataset.range(1, 100))
        parts = {"a": corpus.take(50), "b": corpus.skip(50)}
        return Dataset.mix({name: parts[name] for name in names}, dict.fromkeys(names, 1))

    iterator = job(first).as_numpy_iterator()
    seen = take(iterator, 20)
    assert sorted(seen + take(restored(job("ab"), iterator.save()))) == list(range(1, 100))


@pytest.mark.parametrize("steps", range(1, 200, 13))
def test_a_source_can_go_at_once_if_no_later_stage_holds_its_elements(steps):
    iterator = mixture({"a": 1, "b": 1}).padded_batch(2).as_numpy_iterator()
    take(iterator, steps)
    assert max(take(restored(mixture({"a": 1}).padded_batch(2), iterator.save()), 9)) < 2 * MILLION


def test_a_mixture_that_has_ended_refuses_a_new_source():
    def state(buffer_size):
        iterator = mixture({"a": 1}).shuffle(buffer_size).prefetch(900).as_numpy_iterator()
        return take(iterator, 150), iterator.save()

    with pytest.raises(tf.errors.FailedPreconditionError, match="has been read to its end"):
        restored(mixture({"a": 1, "b": 1}).shuffle(800), state(800)[1])
    seen, early = state(700)
    assert sorted(seen + take(restored(mixture({"a": 1, "b": 1}).shuffle(700), early))) == all_tokens("ab")


def test_lanes_that_were_only_read_ahead_to_their_end_take_a_new_source():
    def job(names):
        return mixture(dict.fromkeys(names, 1)).for_rank(0, 1, lanes=4).prefetch(1000)

    iterator = job("a").as_numpy_iterator()
    seen = take(iterator, 2)
    take(job("ab").as_numpy_iterator())  # Time for it to read ahead.
    assert sorted(seen + take(restored(job("ab"), iterator.save()))) == all_tokens("ab")


def test_the_files_of_a_source_that_is_left_out_are_checked_when_it_returns(tmp_path):
    for name in ("a0", "a1", "b0", "b1"):
        (tmp_path / name).write_text("1\n" * 20)

    def job(names):
        files = {name: tf.data.TextLineDataset([str(tmp_path / f"{name}{i}") for i in range(2)]) for name in names}
        return Dataset.mix(files, dict.fromkeys(names, 1))

    iterator = job("ab").as_numpy_iterator()
    next(iterator), next(iterator)
    state = iterator.save()
    (tmp_path / "b1").write_text("2\n")
    without = restored(job("a"), state).save()
    with pytest.raises(tf.errors.FailedPreconditionError, match="b1"):
        restored(job("ab"), without)


def test_a_source_cannot_go_while_a_later_stage_holds_its_elements():
    iterator = mixture({"a": 1, "b": 1}).pack(16, "best_fit").as_numpy_iterator()
    take(iterator, 5)
    with pytest.raises(tf.errors.FailedPreconditionError, match='"b" is needed.*leave it out of the weights'):
        restored(mixture({"a": 1}).pack(16, "best_fit"), iterator.save())


def test_once_a_source_has_gone_no_later_checkpoint_needs_it():
    def job(names):
        triples = {name: source(name).map(lambda tokens: tf.fill([3], tokens[0])) for name in names}
        return Dataset.mix(triples, dict.fromkeys(names, 1)).pack(4)

    before = job("ab").as_numpy_iterator()
    take(before, 3)  # These are four whole elements.
    after = restored(job("a"), before.save())
    for _ in range(3):
        assert take(restored(job("a"), after.save(), allow=()), 1) == take(after, 1)
