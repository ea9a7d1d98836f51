"""Keras in and around pipelines. tests/integration/keras_test.py compares its layers with TensorFlow's results."""

import functools
import itertools
import os
import pickle
import subprocess
import sys
import threading
import types
import wave

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from keras.src.distribution import distribution_lib
from keras.src.random import seed_generator
from keras.src.trainers.data_adapters import TFDatasetAdapter, get_data_adapter
from keras.src.utils import audio_dataset_utils

Dataset = tf.data.Dataset
PICTURE = np.random.default_rng(0).uniform(0, 255, (8, 8, 3)).astype(np.float32)
ROWS = np.arange(24, dtype=np.float32).reshape(12, 2)


def values(dataset):
    return np.array(list(dataset.as_numpy_iterator()))


def distinct(*arrays):
    return len({picture.tobytes() for array in arrays for picture in array})


def pictures(count=6):
    return Dataset.from_tensor_slices(np.stack([PICTURE] * count))


def stale(what):
    return pytest.raises(tf.errors.FailedPreconditionError, match=f"{what}.* has changed")


def in_new_process(code, backend):
    script = f"import headrace; headrace.stand_in(); import tensorflow as tf\n{code}"
    environment = {**os.environ, "KERAS_BACKEND": backend}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture(autouse=True)
def unseeded():
    yield
    tf.random.set_seed(None)


def test_tf_keras_is_keras():
    from tensorflow.keras.layers import Dense
    from tensorflow.keras.preprocessing.text import Tokenizer

    assert Dense is tf.keras.layers.Dense is tf.compat.v2.keras.layers.Dense is layers.Dense
    assert tf.optimizers.Adam is keras.optimizers.Adam
    assert Tokenizer().word_index == {}


# Seeds


def test_layers_with_one_seed_draw_alike_in_every_epoch():
    first, second, other = (layers.RandomRotation(0.4, seed=seed) for seed in (1, 1, 2))
    together = pictures().map(lambda x: (first(x), second(x), other(x)), tf.data.AUTOTUNE)
    apart = Dataset.zip(pictures().map(first), pictures().map(second), pictures().map(other))
    epochs = np.concatenate([values(dataset) for dataset in (together, together, apart, apart.repeat(2))])
    np.testing.assert_array_equal(epochs[:, 0], epochs[:, 1])
    assert distinct(epochs[:, 0], epochs[:, 2]) == 2 * len(epochs)


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_a_layer_draws_anew_for_each_call(seed):
    layer = layers.RandomRotation(0.4, seed=seed)
    twice = values(pictures().map(lambda x: (layer(x), layer(x))))
    views = values(Dataset.zip(pictures().map(layer), pictures().map(layer)))
    looped = values(pictures().batch(3).map(lambda x: tf.map_fn(layer, x)).unbatch())
    assert distinct(*twice, *views, looped) == 30


def in_either_branch(layer, x):
    if tf.random.uniform([]) < 0.5:
        return layer(x)
    return layer(x * 1)


def in_python_loop(layer, x, widen):
    other = tf.zeros([1])
    for _ in tf.range(2):
        x = layer(x)
        if widen:  # The body is traced again.
            other = tf.zeros([tf.cast(x[0, 0, 0] > 0, tf.int32) * 0 + 1])
    return x + other


def in_while_loop(layer, x, widen):
    def body(turn, x, other):
        return turn + 1, layer(x), tf.zeros([turn * 0 + 1]) if widen else other

    return tf.while_loop(lambda turn, *_: turn < 2, body, (0, x, tf.zeros([1])))[1]


@pytest.mark.parametrize(
    "augment",
    [
        lambda a, b, x: (a(x), b(x)),
        lambda a, b, x: (b(x), a(x)),
        lambda a, b, x: (a(a(x)), b(b(x))),
        lambda a, b, x: (a(in_either_branch(a, x)), b(b(x))),
        lambda a, b, x: (a(in_python_loop(a, x, True)), b(in_python_loop(b, x, False))),
        lambda a, b, x: (a(in_while_loop(a, x, True)), b(in_while_loop(b, x, False))),
    ],
)
def test_layers_stay_paired_however_they_were_used_before(augment):
    first, second = (layers.RandomBrightness(0.1, seed=1) for _ in range(2))
    for _ in range(2):
        pictures().map(first)
        dataset = pictures(16).map(lambda x: augment(first, second, x))
        pairs = np.concatenate([values(dataset), *(values(dataset.for_rank(rank, 2)) for rank in range(2))])
        np.testing.assert_array_equal(pairs[:, 0], pairs[:, 1])
        assert distinct(pairs[:16, 0]) == 16


HISTORIES = {
    "traced": lambda layer: pictures().map(layer),
    "retraced": lambda layer: pictures().scan([0.0], lambda state, x: (tf.concat([state, [0.0]], 0), layer(x))),
    "looked at": lambda layer: [len(dataset := pictures().map(layer).take(2)), dataset.options()],
    "read": lambda layer: values(pictures().map(lambda x: layer(layer(x)))),
}
JOINS = {
    "zip": lambda a, b: Dataset.zip(pictures().map(a), pictures().map(b)),
    "zip, built backwards": lambda a, b: Dataset.zip(*[pictures().map(b), pictures().map(a)][::-1]),
    "zip of longer ones": lambda a, b: Dataset.zip(
        pictures().map(a).map(a).shuffle(6, seed=1).cache(), pictures().map(lambda x: b(b(x))).shuffle(6, seed=1)
    ),
    "chain": lambda a, b: pictures().map(lambda x: (a(x), x)).prefetch(1).map(lambda x, y: (x, b(y))),
    "inner": lambda a, b: Dataset.range(2).flat_map(lambda _: Dataset.zip(pictures(3).map(a), pictures(3).map(b))),
    "shares": lambda a, b: Dataset.zip(pictures(12).map(a), pictures(12).map(b)).for_rank(1, 2),
    "shares of a chain with a scan": lambda a, b: (
        pictures(12).map(lambda x: (a(x), x)).scan(0, lambda n, pair: (n, pair)).map(lambda x, y: (x, b(y)))
    ).for_rank(1, 2),
    "shares of a chain with a cache": lambda a, b: (
        pictures(12).map(lambda x: (a(x), x)).cache().map(lambda x, y: (x, b(y))).for_rank(1, 2)
    ),
    "shares of a chain with batches": lambda a, b: (
        pictures(12).map(lambda x: (a(x), x)).batch(2).unbatch().map(lambda x, y: (x, b(y))).for_rank(1, 2)
    ),
    "shares of a zip of scans": lambda a, b: Dataset.zip(
        *(pictures(12).map(layer).scan(0, lambda n, x: (n, x)) for layer in (a, b))
    ).for_rank(1, 2),
    "shares of uneven sides": lambda a, b: Dataset.zip(
        pictures(12).map(a).scan(0, lambda n, x: (n, x)), pictures(12).map(b)
    ).for_rank(1, 2),
    "shares of a filtered zip": lambda a, b: (
        Dataset.zip(pictures(12).map(a), pictures(12).map(b)).filter(lambda *_: True).batch(2).for_rank(1, 2).unbatch()
    ),
    "repeats": lambda a, b: Dataset.zip(pictures(3).map(a).repeat(), pictures(3).map(b).repeat(2)),
    "pickle": lambda a, b: pickle.loads(pickle.dumps(Dataset.zip(pictures().map(a), pictures().map(b)))),
}


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("history", HISTORIES)
def test_layers_in_separate_functions_are_paired_however_one_was_used(history, join):
    first, second = (layers.RandomBrightness(0.1, seed=1) for _ in range(2))
    drawn = []
    for used in first, second, second:
        HISTORIES[history](used)
        drawn.append(values(JOINS[join](first, second)))
    pairs = np.concatenate(drawn)
    np.testing.assert_array_equal(pairs[:, 0], pairs[:, 1])
    # Before a cut, ranks agree whatever each has read earlier, so a new share starts its draws again.
    assert distinct(pairs[:, 0]) == (6 if join.startswith("shares of") else 18)


@pytest.mark.parametrize("history", ["traced", "retraced", "looked at"])
@pytest.mark.parametrize("seed", [None, 1])
def test_separate_pipelines_are_paired_unless_one_layer_has_run_more(history, seed):
    first, second = (keras.utils.set_random_seed(1) or layers.RandomRotation(0.4, seed=seed) for _ in range(2))
    other = layers.RandomContrast(0.0, seed=seed)
    drawn = []
    for _ in range(2):
        HISTORIES[history](first)
        images, masks = pictures().map(lambda x: (first(x), other(other(x)))), pictures().map(second)
        drawn.append(values(masks))
        np.testing.assert_array_equal(values(images)[:, 0], drawn[-1])
    assert distinct(*drawn) == 12


@pytest.mark.parametrize("join", [lambda a, b: Dataset.zip(a, pictures().map(b)), Dataset.map])
def test_it_is_too_late_to_pair_a_dataset_that_has_been_read(join):
    first, second = (layers.RandomFlip(seed=1) for _ in range(2))
    joined = join(images := pictures().map(first), second)
    values(images)
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"Two RandomFlips with one seed .*keras_test\.py"):
        values(joined)
    assert len(values(images.concatenate(pictures().map(second)))) == 12


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_pair_cannot_span_for_rank(ranks):
    first, second = (layers.RandomBrightness(0.1, seed=1) for _ in range(2))
    images, masks = (pictures().map(layer).for_rank(0, ranks) for layer in (first, second))
    pairs = values(Dataset.zip(images, masks))
    np.testing.assert_array_equal(pairs[:, 0], pairs[:, 1])
    with pytest.raises(tf.errors.FailedPreconditionError, match="divided among ranks without the other"):
        values(images.map(second))
    assert distinct(values(images.map(first))) == 6 // ranks


@pytest.mark.parametrize(
    "join",
    [
        lambda a, b: pictures().map(a).repeat(2).map(b),
        lambda a, b: Dataset.zip(pictures().map(a).repeat(2), pictures().repeat(2).map(b)),
        lambda a, b: Dataset.range(2).flat_map(lambda _: pictures().map(a)).prefetch(1).map(b),
    ],
)
def test_layers_that_count_positions_differently_are_refused(join):
    with pytest.raises(tf.errors.FailedPreconditionError, match="only one of them runs within a repeat"):
        values(join(layers.RandomFlip(seed=1), layers.RandomFlip(seed=1)))
    assert len(values(join(layers.RandomFlip(seed=1), layers.RandomFlip(seed=2)))) == 12


def test_layers_that_are_out_of_step_anyway_are_not_refused():
    first, second = (layers.RandomFlip(seed=1) for _ in range(2))
    assert len(values(pictures().map(first).repeat(2).batch(3).map(second))) == 4


def test_a_layer_in_two_maps_of_a_pipeline_draws_twice():
    seeds = keras.random.SeedGenerator(1)

    def draw(*earlier):
        return *earlier, keras.random.uniform([], seed=seeds)

    drawn = values(Dataset.range(8).map(draw).map(draw).map(draw))[:, 1:]
    assert len(set(drawn.flat)) == 24
    totals = [Dataset.range(8).reduce(0.0, lambda total, _: total + draw()[0]) for _ in range(2)]
    assert totals[0] != totals[1]


def test_a_pipeline_of_a_later_round_is_the_one_that_was_written():
    layer, calls = layers.RandomBrightness(0.1, seed=1), []

    def augment(number, x):
        calls.append(offset)
        return number + offset, layer(x)

    values(pictures().map(layer))
    offset = 100
    order = pictures(20).enumerate().map(augment).shuffle(20, reshuffle_each_iteration=False).cache()
    offset = 0
    parts = [{int(number): x.numpy().tobytes() for number, x in part} for part in (order, order.take(5), order.skip(5))]
    assert calls == [100]
    assert parts[0] == parts[1] | parts[2]
    assert sorted(parts[0]) == list(range(100, 120))


def test_a_shared_layer_does_not_follow_one_of_another_class():
    shared, idle = layers.RandomRotation(0.4, seed=1), layers.RandomBrightness(0.0, seed=1)
    assert distinct(values(pictures().map(shared)), values(pictures().map(lambda x: shared(idle(x))))) == 12


def test_layers_made_after_one_global_seed_draw_alike():
    def make():
        keras.utils.set_random_seed(1)
        return layers.RandomRotation(0.4)

    first, second, other = make(), make(), layers.RandomRotation(0.4)
    drawn = values(Dataset.zip(pictures().map(first), pictures().map(second), pictures().map(other)))
    np.testing.assert_array_equal(drawn[:, 0], drawn[:, 1])
    assert distinct(drawn[:, 0], drawn[:, 2]) == 12
    assert first.generator.get_config()["seed"] is None


def test_an_integer_seed_of_keras_random_is_fixed():
    dataset = Dataset.range(4).map(lambda _: (keras.random.normal([], seed=1), keras.random.normal([])))
    assert [len(set(column)) for column in values(dataset).T] == [1, 4]


def test_draws_do_not_depend_on_threads_or_rewrites():
    def augmented(calls, rewrites):
        options = tf.data.Options()
        options.experimental_optimization.apply_default_optimizations = rewrites
        augment = keras.Sequential([layers.RandomFlip(seed=1), layers.RandomZoom(0.3, seed=2)])
        return values(pictures(64).map(augment, calls).batch(8).with_options(options))

    np.testing.assert_array_equal(augmented(None, False), augmented(4, True))


def test_set_random_seed_repeats_a_run():
    def run(seed):
        if not hasattr(seed_generator, "GLOBAL_SEED_GENERATOR"):  # This Keras keeps its global generator otherwise.
            keras.utils.clear_session()
        keras.utils.set_random_seed(seed)
        augment = layers.Pipeline([layers.RandomRotation(0.4), layers.RandomCrop(5, 5)])
        return values(pictures().map(lambda x: augment(x) + keras.random.normal([])).repeat(2))

    np.testing.assert_array_equal(run(1), run(1))
    assert distinct(run(1), run(2)) == 24


@pytest.mark.parametrize("seed", [None, 1])
def test_ranks_and_epochs_draw_differently(seed):
    shares = [pictures().map(layers.RandomRotation(0.4, seed=seed)).for_rank(rank, 2) for rank in range(2)]
    assert distinct(*(values(share) for share in shares * 2)) == 12


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("share_seed", [0, 7])
def test_ranks_agree_on_draws_that_decide_the_elements(seed, share_seed):
    def share(rank):
        seeds = keras.random.SeedGenerator(seed)
        if rank == 0:  # It has a look at the draws first.
            values(Dataset.range(1).map(lambda _: keras.random.uniform([], seed=seeds)))
        kept = Dataset.range(200).filter(lambda _: keras.random.uniform([], seed=seeds) < 0.5)
        return values(kept.enumerate().for_rank(rank, 2, seed=share_seed))

    numbers, elements = np.concatenate([share(0), share(1)]).T
    assert sorted(numbers) == list(range(len(numbers)))
    assert 60 < len(set(elements)) == len(elements) < 140


@pytest.mark.parametrize("looks", [(), (0,), (1,), (0, 1)])
def test_a_look_at_a_part_never_changes_the_draws_before_the_cut(looks):
    def views(looks):
        layer = layers.RandomBrightness(0.1, seed=1)
        parts = [pictures().map(layer) for _ in range(2)]
        for index in looks:
            next(iter(parts[index]))
        return Dataset.zip(*parts)

    behind = values(views(looks).for_rank(0, 2))
    assert distinct(behind[:, 0], behind[:, 1]) == 6
    expected = values(before_cut(views(())).for_rank(0, 2))
    assert distinct(expected[:, 0], expected[:, 1]) == 6
    if 1 in looks:
        with pytest.raises(tf.errors.FailedPreconditionError, match="RandomBrightness draws before the cut"):
            before_cut(views(looks)).for_rank(0, 2)
    else:
        np.testing.assert_array_equal(values(before_cut(views(looks)).for_rank(0, 2)), expected)


def test_a_cache_keeps_draws_and_tells_seeds_apart(tmp_path):
    def cached(seed):
        return values(pictures().map(layers.RandomRotation(0.4, seed=seed)).snapshot(str(tmp_path)))

    np.testing.assert_array_equal(cached(1), cached(1))
    assert distinct(cached(1), cached(2)) == 12
    assert distinct(values(pictures().map(layers.RandomRotation(0.4)).cache().repeat(3))) == 6
    assert distinct(values(pictures().cache().map(layers.RandomRotation(0.4, seed=1)).repeat(3))) == 18


def test_a_checkpoint_fits_a_pipeline_made_again_but_not_another_seed():
    layer = layers.RandomRotation(0.4, seed=1)
    iterator, resumed = (pictures().map(layer).repeat(2).as_numpy_iterator() for _ in range(2))
    next(iterator)
    state = iterator.save()
    resumed.restore(state)
    np.testing.assert_array_equal(list(resumed), list(iterator))
    with pytest.raises(tf.errors.FailedPreconditionError):
        pictures().map(layers.RandomRotation(0.4, seed=2)).repeat(2).as_numpy_iterator().restore(state)


def held(dataset):
    return Dataset.range(1).flat_map(lambda _: dataset)


def before_cut(dataset):
    return dataset.scan(0, lambda n, x: (n, x))


REBUILT = {
    "map": lambda a, b, epoch: pictures().map(a).map(b),
    "shuffle": lambda a, b, epoch: pictures().map(lambda x: a(a(x))).shuffle(4, seed=epoch).prefetch(2),
    "cache": lambda a, b, epoch: pictures(3).map(a).cache().repeat(2).map(lambda x: x + b(x)),
    "zip": lambda a, b, epoch: Dataset.zip(pictures().map(a), pictures().map(b)).map(tf.add),
    "inner": lambda a, b, epoch: Dataset.range(2).interleave(lambda _: pictures(3).map(a), 2),
    "held": lambda a, b, epoch: held(pictures().map(a)),
    "share": lambda a, b, epoch: pictures(12).map(a).for_rank(1, 2),
    "share with a seed": lambda a, b, epoch: pictures(12).map(a).for_rank(1, 2, lanes=4, seed=epoch).map(b),
    "before a cut": lambda a, b, epoch: before_cut(pictures(12).map(a)).for_rank(1, 2, seed=epoch),
}


@pytest.mark.parametrize("build", REBUILT)
@pytest.mark.parametrize("seed", [None, 1])
def test_a_job_that_builds_a_pipeline_in_each_epoch_resumes_exactly(build, seed):
    def job(first_epoch, state):
        """Yields each element with its epoch and the checkpoint after it."""
        keras.utils.set_random_seed(5)
        a, b = layers.RandomBrightness(0.1, seed=seed), layers.RandomRotation(0.4, seed=seed)
        for epoch in range(first_epoch, 5):
            iterator = REBUILT[build](a, b, epoch).as_numpy_iterator()
            if epoch == first_epoch and state:
                iterator.restore(state)
            for picture in iterator:
                yield picture, epoch, iterator.save()

    whole = [picture for picture, *_ in job(0, None)]
    resumed, position = [], (0, None)
    for count in 14, 4, 7, 5:  # The second run ends with its epoch.
        steps = list(itertools.islice(job(*position), count))
        resumed += [picture for picture, *_ in steps]
        position = steps[-1][1:]
    assert distinct(whole) == 30
    np.testing.assert_array_equal(resumed, whole)


@pytest.mark.parametrize("join", [join for join in JOINS if join.startswith("shares")])
def test_a_seed_of_for_rank_renews_the_draws_and_keeps_pairs(join, monkeypatch):
    drawn = []
    for seed in range(3):
        with monkeypatch.context() as patch:
            patch.setattr(Dataset, "for_rank", functools.partialmethod(Dataset.for_rank, seed=seed))
            drawn.append(values(JOINS[join](*(layers.RandomBrightness(0.1, seed=1) for _ in range(2)))))
    pairs = np.concatenate(drawn)
    np.testing.assert_array_equal(pairs[:, 0], pairs[:, 1])
    assert distinct(pairs[:, 0]) == 18


def test_layers_of_separate_pipelines_stay_paired_after_a_restore():
    def epoch(pair, states=()):
        iterators = []
        for index, layer in enumerate(pair):
            iterators.append(pictures().map(layer).as_numpy_iterator())
            if states:
                iterators[-1].restore(states[index])
        return [iterator.save() for iterator in iterators], [list(iterator) for iterator in iterators]

    first, second = ([layers.RandomBrightness(0.1, seed=1) for _ in range(2)] for _ in range(2))
    states, _ = [epoch(first) for _ in range(3)][-1]
    epoch(second, states)
    (images, masks), (expected, _) = epoch(second)[1], epoch(first)[1]
    np.testing.assert_array_equal(images, masks)
    np.testing.assert_array_equal(images, expected)


LOADED = """
import numpy as np, torch
from tensorflow.keras import layers

class Resuming(torch.utils.data.IterableDataset):
    def __init__(self, dataset, state):
        self.dataset, self.state = dataset, state

    def __iter__(self):
        elements = iter(self.dataset)
        if self.state:
            elements.load_state_dict(self.state)
        for element in elements:
            yield element.item(), elements.state_dict()

def job(first_epoch, state):
    layer = layers.RandomBrightness(0.1, seed=1)
    for epoch in range(first_epoch, 4):
        rows = tf.data.Dataset.from_tensor_slices(np.full([4, 1, 1, 1], 99, "float32")).map(layer)
        source = Resuming(rows.as_torch_dataset(rank=1, world_size=2), state if epoch == first_epoch else None)
        yield from torch.utils.data.DataLoader(source, None, num_workers=1, multiprocessing_context="fork")

whole = list(job(0, None))
print(len({x for x, _ in whole}), [x for x, _ in job(2, whole[4][1])] == [x for x, _ in whole[5:]])
"""


def test_a_restore_in_a_loaders_worker_moves_the_layers_on():
    assert in_new_process(LOADED, "torch") == ["8", "True"]


AUGMENTED = """
import numpy as np
from tensorflow.keras import Sequential, layers
augment = Sequential([layers.RandomRotation(0.4), layers.RandomCrop(5, 5), layers.RandomZoom(0.3, seed=1)])
picture = np.arange(192, dtype="float32").reshape(1, 8, 8, 3)
iterator = tf.data.Dataset.from_tensors(picture).repeat(4).map(augment).repeat(2).as_numpy_iterator()
"""


def test_a_new_process_resumes_unseeded_layers(tmp_path):
    names = {"tf": tf}
    exec(AUGMENTED, names)
    iterator = names["iterator"]
    next(iterator)
    resume = f"{AUGMENTED}iterator.restore({iterator.save()!r}); np.save({str(tmp_path / 'rest')!r}, list(iterator))"
    # With no backend named, one that can train is chosen.
    look = "print(tf.keras.config.backend(), augment(tf.constant(picture)).numpy().size)"
    assert in_new_process(f"{resume}; {look}", "") == ["jax", "75"]
    np.testing.assert_array_equal(np.load(tmp_path / "rest.npy"), list(iterator))


# Weights


def test_a_pipeline_refuses_to_run_with_old_weights():
    dense = layers.Dense(1, kernel_initializer="ones")
    dataset = Dataset.from_tensors(ROWS).map(dense)
    dense.set_weights(dense.get_weights())
    np.testing.assert_array_equal(values(dataset)[0, :, 0], ROWS.sum(1))
    dense.bias.assign([1])
    with stale("bias"):
        values(dataset)
    np.testing.assert_array_equal(values(Dataset.from_tensors(ROWS).map(dense))[0, :, 0], ROWS.sum(1) + 1)


@pytest.mark.parametrize(
    ("make", "data", "other"),
    [
        (layers.Normalization, ROWS, ROWS + 1),
        (lambda: layers.Discretization(num_bins=3), ROWS, ROWS + 1),
        (layers.IntegerLookup, [1, 2], [3, 4]),
        (layers.TextVectorization, ["a b"], ["a c"]),
    ],
)
def test_a_pipeline_refuses_to_run_after_another_adapt(make, data, other):
    layer = make()
    layer.adapt(np.array(data))
    dataset = Dataset.from_tensors(data).map(layer)
    layer.adapt(np.array(data))
    np.testing.assert_allclose(values(dataset)[0], keras.ops.convert_to_numpy(layer(np.array(data))), atol=1e-6)
    layer.adapt(np.array(other))
    with stale(""):
        values(dataset)


def test_a_layer_with_no_vocabulary_is_refused():
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"adapt\(\)"):
        Dataset.from_tensors(["a"]).map(layers.TextVectorization())


def test_training_is_noticed_unless_the_layer_is_frozen():
    shared = layers.Dense(2)
    model = keras.Sequential([keras.Input([2]), shared, layers.Dense(2)])
    dataset = Dataset.from_tensors(ROWS).repeat(8).map(lambda x: (x / 24, shared(x / 24)))
    shared.trainable = False
    model.compile("sgd", "mse")
    model.fit(dataset, epochs=2, shuffle=False, verbose=0)
    shared.trainable = True
    model.compile("sgd", "mse")
    with stale("dense"):
        model.fit(dataset, shuffle=False, verbose=0)


@pytest.mark.parametrize("change", ["weight.data.mul_(2)", "torch.optim.AdamW([weight], fused=True).step()"])
def test_a_write_that_pytorch_does_not_count_is_noticed(change):
    code = f"""
import torch
dense = tf.keras.layers.Dense(1)
dataset = tf.data.Dataset.from_tensors([[1.0]]).map(dense)
print(len(list(dataset)))
weight = dense.kernel.value
weight.grad = torch.ones_like(weight)
{change}
try:
    list(dataset)
except tf.errors.FailedPreconditionError as error:
    print("has changed" in error.message)
"""
    assert in_new_process(code, "torch") == ["1", "True"]


def test_a_weight_that_fit_changes_without_training_it_is_noticed():
    model = constant_model()
    step = model.optimizer.iterations
    dataset = Dataset.from_tensors(ROWS).repeat(3).map(lambda x: (x + tf.cast(step, x.dtype), [0] * 12))
    with stale("iteration"):
        model.fit(dataset, shuffle=False, verbose=0)


def test_a_model_is_evaluated_on_a_pipeline_that_reads_its_weights():
    model = constant_model()
    dataset = Dataset.from_tensors(ROWS).repeat(5).map(lambda x: (x, tf.argmax(model(x), -1)))
    assert model.evaluate(dataset, verbose=0) == pytest.approx(np.log(2))
    assert model.predict(dataset, verbose=0).shape == (60, 2)


def test_a_function_cannot_change_a_weight():
    normalize = layers.BatchNormalization()
    with pytest.raises(RuntimeError, match="cannot be changed by a dataset's function"):
        Dataset.from_tensors(ROWS).map(lambda x: normalize(x, training=True))


class Scaled(keras.Layer):
    def __init__(self, factor):
        super().__init__()
        self.factor, self.inner = factor, layers.Dense(1)

    def call(self, x):
        return self.inner(x) * self.factor


def with_weights(value):
    model = keras.Sequential([keras.Input([1]), layers.Dropout(0.5), layers.Dense(1)])
    model.layers[-1].set_weights([np.full((1, 1), value), np.zeros(1)])
    model.compile("adam", "mse")
    return model


def with_wiring(value):
    doubled = layers.Rescaling(2)(x := keras.Input([1]))
    return keras.Model(x, doubled + (x if value == 1 else doubled))


def with_vocabulary(value):
    layer = layers.TextVectorization()
    layer.adapt(["a b", f"c{value}"])
    return layer


@pytest.mark.parametrize(
    "make",
    [layers.Rescaling, Scaled, with_weights, with_wiring, with_vocabulary, lambda k: layers.Lambda(lambda x: x * k)],
)
def test_a_python_function_that_holds_a_layer_is_the_same_in_the_next_run(make):
    def fingerprint(value):
        keras.backend.clear_session(free_memory=False)  # Names are numbered from the start again.
        made.append(layer := make(value))
        return int(Dataset.range(2).map(lambda x: tf.py_function(layer, [x], tf.float32)).fingerprint())

    made = []  # Keeps their addresses apart.
    assert fingerprint(1) == fingerprint(1) != fingerprint(2)


# Backends


@pytest.mark.skipif(not hasattr(layers, "RandomColorJitter"), reason="This Keras is too old")
def test_a_layer_stays_usable_on_its_own_backend():
    made = []

    def augment(x):
        made.append(keras.Sequential([layers.RandomColorJitter(brightness_factor=0.2), layers.Dense(2)]))
        return made[0](x)

    assert values(pictures().batch(2).map(augment)).shape == (3, 2, 8, 8, 2)
    result = made[0](PICTURE[None])
    assert keras.ops.is_tensor(result)
    assert not tf.is_tensor(result)


def test_other_threads_keep_their_backend():
    seen = []

    def look(x):
        thread = threading.Thread(target=lambda: seen.append(keras.ops.ones(1)))
        thread.start()
        thread.join()
        return keras.ops.square(x)

    assert values(Dataset.range(3).map(look)).tolist() == [0, 1, 4]
    assert not tf.is_tensor(seen[0])


@pytest.mark.skipif(not hasattr(keras.ops, "grad"), reason="This Keras is too old")
def test_a_function_that_was_transformed_outside_works_on_both_sides():
    doubled = keras.ops.custom_gradient(lambda x: (x * 2, lambda *args, upstream=None: (upstream or args[0]) * 5))
    slope = keras.ops.grad(doubled)
    assert float(slope(keras.ops.convert_to_tensor(1.0))) == 5
    assert values(Dataset.range(3).map(doubled)).tolist() == [0, 2, 4]
    with pytest.raises(NotImplementedError, match=r"keras\.ops\.grad"):
        Dataset.from_tensors(1.0).map(slope)


def test_two_sparse_factors_are_refused():
    with pytest.raises(AttributeError, match="matmul of two sparse"):
        Dataset.from_tensors(tf.sparse.eye(2)).map(lambda x: keras.ops.matmul(x, x))


@pytest.mark.skipif(not hasattr(keras.config, "x64_mode"), reason="This Keras narrows on every backend")
def test_a_function_keeps_64_bits_whatever_the_backend():
    dataset = Dataset.from_tensors(2**40).map(lambda x: (keras.ops.add(x, x), keras.ops.cast(x, "int")))
    assert values(dataset).tolist() == [[2**41, 2**40]]


class Flooring(keras.Layer):
    def call(self, x):
        if tf.reduce_sum(x) < 5:
            x = tf.zeros_like(x)
        return x


@pytest.mark.skipif(not hasattr(keras.Operation, "_dispatch_call"), reason="This Keras calls `call` directly")
def test_a_subclass_may_branch_on_a_tensor():
    assert values(Dataset.from_tensor_slices(ROWS[:2]).map(Flooring())).tolist() == [[0, 0], [2, 3]]


def test_the_tensorflow_backend_prepares_but_does_not_train():
    code = """
from tensorflow import keras
scale = keras.layers.Normalization()
scale.adapt(tf.data.Dataset.from_tensors([[1.0], [3.0]]))
model = keras.Sequential([keras.Input([1]), scale, keras.layers.Dense(1, kernel_initializer="ones")])
dataset = tf.data.Dataset.from_tensors([[5.0]]).map(model)
print(model(tf.constant([[4.0]])).numpy().item(), next(iter(dataset)).numpy().item())
model.compile("sgd", "mse")
model.layers[-1].bias.assign([1])
for use in lambda: model.fit(tf.ones([1, 1]), tf.ones([1, 1])), lambda: list(dataset):
    try:
        use()
    except Exception as error:
        print(type(error).__name__)
"""
    assert in_new_process(code, "tensorflow")[-4:] == ["2.0", "3.0", "NotImplementedError", "FailedPreconditionError"]


def test_a_model_is_saved_by_keras_but_not_by_tensorflow(tmp_path):
    words = layers.TextVectorization()
    words.adapt(["a b", "a c"])
    assert pickle.loads(pickle.dumps(words)).get_vocabulary() == words.get_vocabulary()
    model = constant_model()
    model.save(tmp_path / "model.keras")
    assert keras.saving.load_model(tmp_path / "model.keras").count_params() == 6
    with pytest.raises(NotImplementedError, match="SavedModel"):
        model.export(str(tmp_path / "exported"))
    assert not (tmp_path / "exported").exists()


# Input to training


def constant_model():
    model = keras.Sequential([keras.Input([2]), layers.Dense(2, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.0), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def test_fit_evaluate_and_predict_take_datasets_and_tensors():
    model, labels = constant_model(), np.arange(12) % 2
    dataset = Dataset.from_tensor_slices((ROWS, labels)).batch(4)
    steps = {"steps_per_epoch": 2, "epochs": 3, "validation_data": dataset, "shuffle": False, "verbose": 0}
    history = model.fit(dataset.repeat(), class_weight={0: 1, 1: 9}, **steps).history
    np.testing.assert_allclose([history["loss"], history["val_loss"]], np.log(2) * np.array([[5] * 3, [1] * 3]), 1e-4)
    assert int(model.optimizer.iterations) == 6
    assert model.evaluate(dataset.filter(lambda x, y: True), verbose=0) == pytest.approx(np.log(2))
    assert model.predict(dataset, verbose=0).shape == (12, 2)
    assert model.evaluate(tf.constant(ROWS), tf.constant(labels), verbose=0) == pytest.approx(np.log(2))
    assert model.test_on_batch(*next(iter(dataset))) == pytest.approx(np.log(2))
    with pytest.raises(ValueError, match="targets"):
        model.fit(dataset, labels)


def test_each_epoch_of_fit_is_one_of_the_dataset():
    seen = []

    def note(x):
        seen.append(x[:, 0].tolist())
        return x

    def shuffled():
        return Dataset.from_tensor_slices(ROWS).shuffle(12, seed=1).batch(12)

    dataset = shuffled().map(lambda x: (tf.ensure_shape(tf.numpy_function(note, [x], x.dtype), x.shape), [0] * 12))
    constant_model().fit(dataset, epochs=3, shuffle=False, verbose=0)
    orders = values(shuffled().repeat(len(seen)))[..., 0].tolist()
    assert len(seen) >= 3
    assert seen == orders


@pytest.mark.skipif(keras.config.backend() != "jax", reason="JAX narrows 64-bit values")
def test_a_value_that_would_wrap_is_refused():
    with pytest.raises(ValueError, match=str(2**40)):
        constant_model().predict(Dataset.from_tensors(np.full((1, 2), 2**40)), verbose=0)


@pytest.mark.skipif(not hasattr(TFDatasetAdapter, "_distribute_dataset"), reason="This Keras divides elsewhere")
@pytest.mark.parametrize("drop_remainder", [False, True])
def test_processes_share_each_global_batch(monkeypatch, drop_remainder):
    def share(rank):
        sizes = dict.fromkeys(["num_processes", "num_model_replicas", "num_data_shards"], 2)
        place = types.SimpleNamespace(auto_shard_dataset=True, data_shard_id=rank, **sizes)
        monkeypatch.setattr(distribution_lib, "distribution", lambda: place)
        dataset = Dataset.range(24).shuffle(24).batch(6, drop_remainder).map(lambda x: x + 1).prefetch(1)
        return np.array(list(get_data_adapter(dataset).get_numpy_iterator()))

    shares = np.array([share(0), share(1)])
    assert shares.shape == (2, 4, 3)
    assert sorted(shares.flat) == list(range(1, 25))


# Loaders


def write_picture(path, level):
    tf.io.write_file(f"{path}.png", tf.io.encode_png(np.full((4, 4, 3), level, np.uint8)))


def write_text(path, level):
    path.with_suffix(".txt").write_text(str(level))


def write_sound(path, level):
    with wave.open(f"{path}.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.full(5, level, "<i2").tobytes())


@pytest.mark.parametrize(
    ("kind", "write", "read", "options"),
    [
        ("image", write_picture, lambda x: x[0, 0, 0], {"image_size": (2, 3)}),
        ("text", write_text, int, {}),
        ("audio", write_sound, lambda x: x[0, 0] * 2**15, {"output_sequence_length": 8}),
    ],
)
def test_a_folder_is_loaded_and_split(tmp_path, kind, write, read, options):
    for level in range(10):
        (folder := tmp_path / ["even", "odd"][level % 2]).mkdir(exist_ok=True)
        write(folder / str(level), level)
    load = getattr(keras.utils, f"{kind}_dataset_from_directory")
    parts = load(tmp_path, batch_size=3, validation_split=0.3, subset="both", seed=1, **options)
    training, validation = ([(int(read(x)), y) for x, y in part.unbatch().as_numpy_iterator()] for part in parts)
    assert (parts[0].class_names, len(validation)) == (["even", "odd"], 3)
    assert sorted(training + validation) == [(level, level % 2) for level in range(10)]
    tf.data.experimental.to_graph_def(parts[0])  # It refuses what calls Python.


@pytest.mark.skipif(not hasattr(audio_dataset_utils, "_trim_and_pad_audio"), reason="This Keras cuts first")
@pytest.mark.parametrize("length", [None, 500, 3000])
def test_sounds_are_loaded_at_one_rate(tmp_path, length):
    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate // 10) / rate, dtype=np.float32)[:, None] / 2

    for rate in 8000, 16000, 44100:
        tf.io.write_file(f"{tmp_path}/{rate}.wav", tf.audio.encode_wav(tone(rate), rate))
    options = {"labels": None, "sampling_rate": 16000, "output_sequence_length": length}
    (sounds,) = values(keras.utils.audio_dataset_from_directory(tmp_path, **options))
    assert sounds.shape == (3, length or 1600, 1)
    np.testing.assert_allclose(sounds[:, 200:500], [tone(16000)[200:500]] * 3, atol=1e-3)


@pytest.fixture
def unseeded_numpy():
    before = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    yield
    np.random.set_bit_generator(before)


@pytest.mark.usefixtures("unseeded_numpy")
@pytest.mark.parametrize("kind", ["image", "text", "audio", "timeseries"])
def test_ranks_and_restarts_agree_on_a_loader_with_no_seed(tmp_path, kind, monkeypatch):
    for level in range(40):
        (folder := tmp_path / f"{level:02}").mkdir()
        for write in write_picture, write_text, write_sound:
            write(folder / "only", level)

    def load(**options):
        if kind == "timeseries":
            loaded = keras.utils.timeseries_dataset_from_array(range(40), range(40), 1, 1, 1, 2, True, **options)
        else:
            loaded = getattr(keras.utils, f"{kind}_dataset_from_directory")(tmp_path, batch_size=2, **options)
        return loaded.map(lambda x, y: y)

    assert sorted(np.ravel([values(load().for_rank(rank, 2)) for rank in range(2)])) == list(range(40))
    assert values(load()).tolist() != values(load()).tolist()
    iterator, resumed = load().as_numpy_iterator(), load().as_numpy_iterator()
    next(iterator)
    resumed.restore(iterator.save())
    np.testing.assert_array_equal(list(resumed), list(iterator))
    np.random.seed(1)
    np.testing.assert_array_equal(values(load()), values(load(seed=np.random.RandomState(1).randint(1e6))))
    monkeypatch.setenv("WORLD_SIZE", "2")
    shares = [np.random.seed(rank) or values(load().for_rank(rank, 2)) for rank in range(2)]
    assert sorted(np.ravel(shares)) == list(range(40))


def test_a_split_with_no_seed_is_refused_among_ranks(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="needs a seed"):
        keras.utils.split_dataset(tf.data.Dataset.range(10), 0.5, shuffle=True)
    assert len(keras.utils.split_dataset(tf.data.Dataset.range(10), 0.5, shuffle=True, seed=1)[0]) == 5


def test_time_series_become_windows():
    dataset = keras.utils.timeseries_dataset_from_array(
        ROWS, np.arange(12), 3, sequence_stride=2, sampling_rate=2, batch_size=None, shuffle=True, seed=1
    )
    windows = sorted((y, x.tolist()) for x, y in dataset.as_numpy_iterator())
    assert windows == [(start, ROWS[start : start + 5 : 2].tolist()) for start in range(0, 8, 2)]


def test_split_dataset_divides_examples_and_keeps_the_batch_size():
    left, right = keras.utils.split_dataset(Dataset.from_tensor_slices((ROWS, np.arange(12))).batch(4), left_size=0.5)
    labels = [[y.tolist() for _, y in part.as_numpy_iterator()] for part in (left, right)]
    assert labels == [[[0, 1, 2, 3], [4, 5]], [[6, 7, 8, 9], [10, 11]]]
