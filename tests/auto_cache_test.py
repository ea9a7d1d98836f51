"""The pass auto_cache serves later epochs from memory, and nothing can tell."""

import itertools
import os
import random

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
COUNT = 37


def png(seed):
    """They all have one length."""
    return tf.io.encode_png(np.random.default_rng(seed).integers(0, 255, (48, 48, 3), np.uint8), 0).numpy()


@pytest.fixture
def paths(tmp_path):
    for index in range(COUNT):
        (tmp_path / f"{index}.png").write_bytes(png(index))
    return [str(tmp_path / f"{index}.png") for index in range(COUNT)]


def shrink(contents):
    return tf.image.resize(tf.io.decode_png(contents, 3), [4, 4])


def thumbnails(paths):
    return Dataset.from_tensor_slices(paths).map(tf.io.read_file).map(shrink)


def with_options(dataset, **choices):
    options = tf.data.Options()
    for name, value in choices.items():
        setattr(options if name == "deterministic" else options.experimental_optimization, name, value)
    return dataset.with_options(options)


def take(iterator, count=None):
    return [element.tobytes() for element in itertools.islice(iterator, count)]


def read(dataset):
    """The elements, and what the cache tells of that pass."""
    iterator = dataset.as_numpy_iterator()
    elements = take(iterator)
    return elements, {name: value for stage in iterator.report().stages for name, value in stage.figures.items()}


def test_later_iterators_and_epochs_come_from_memory(paths):
    prefix = thumbnails(paths)
    assert "_auto_cache(" in prefix.explain()
    first, figures = read(prefix)
    assert figures == {}
    assert read(prefix) == (first, {"passes from memory": 1})
    assert read(prefix.repeat(3)) == (first * 3, {"passes from memory": 3})
    assert read(thumbnails(paths).repeat(3)) == (first * 3, {"passes from memory": 2})
    assert read(with_options(prefix, auto_cache=False)) == (first, {})


def test_a_consumer_cannot_change_what_is_kept(paths):
    large = thumbnails(paths).map(lambda x: tf.tile(x, [16, 1, 1])).batch(8)
    want = read(with_options(large, auto_cache=False))[0]
    for _ in range(2):
        for batch in large.as_numpy_iterator():
            batch[...] = 0
    assert read(large) == (want, {"passes from memory": 1})


@pytest.mark.parametrize("change", ["rewrite", "replace with its time", "remove"])
def test_it_lets_go_when_a_file_changes(paths, change):
    dataset = thumbnails(paths).ignore_errors()
    before, times = read(dataset)[0], os.stat(paths[-1])
    waiting = dataset.as_numpy_iterator()
    os.remove(paths[-1])
    if change != "remove":
        with open(paths[-1], "wb") as file:
            file.write(png(99))
    if change == "replace with its time":
        os.utime(paths[-1], ns=(times.st_atime_ns, times.st_mtime_ns))
    after = read(with_options(dataset, auto_cache=False))[0]
    assert take(waiting) == read(dataset)[0] == after != before


def test_it_sees_what_is_written_through_a_map(tmp_path):
    mapped = np.memmap(path := tmp_path / "pixels", np.uint8, "w+", shape=(8, 4, 4, 3))

    def blur(pixels):
        return tf.reduce_max(tf.image.resize(tf.reshape(pixels, [4, 4, 3]), [200, 200]))

    records = tf.data.FixedLengthRecordDataset(path, 48).map(lambda x: blur(tf.io.decode_raw(x, tf.uint8)))
    slices = Dataset.from_tensor_slices(np.memmap(path, np.uint8, "r", shape=mapped.shape)).map(blur)
    for value in 1, 2, 3, 4:
        mapped[...] = value
        assert list(records.as_numpy_iterator()) == list(slices.as_numpy_iterator()) == [value] * 8


def test_it_sees_what_was_written_through_a_map_during_the_first_pass(paths):
    mapped = np.memmap(paths[0], np.uint8, "r+")
    mapped[:] = np.array(mapped)  # Later writes to these pages leave the file's times as they are.
    dataset = thumbnails(paths)
    iterator = with_options(dataset, inject_prefetch=False, map_parallelization=False).as_numpy_iterator()
    before = take(iterator, 1)
    mapped[:] = np.frombuffer(png(99), np.uint8)
    before += take(iterator)
    assert read(dataset)[0] == read(with_options(dataset, auto_cache=False))[0] != before


def test_a_large_file_is_not_hashed(tmp_path):
    with tf.io.TFRecordWriter(path := str(tmp_path / "records")) as writer:
        writer.write(png(0))
    os.truncate(path, 1 << 40)
    dataset = tf.data.TFRecordDataset(path).map(shrink)
    # Reading ahead would meet the zeros, and an error ends the attempt too.
    iterator = with_options(dataset, inject_prefetch=False, map_parallelization=False).as_numpy_iterator()
    assert len(take(iterator, 1)) == 1
    assert any(each.figures == {"passes of files too remote or large to check": 1} for each in iterator.report().stages)


def test_a_pass_with_an_error_is_not_kept(paths):
    dataset = thumbnails([*paths, paths[0] + "?"]).ignore_errors()
    assert [read(dataset)[1] for _ in range(2)] == [{}, {}]


def test_the_limit_is_an_option(paths):
    prefix = thumbnails(paths)
    small = with_options(prefix, pass_configs=["auto_cache:max_bytes:2000"])
    assert [read(small)[1] for _ in range(2)] == [{"passes too large to keep": 1}, {}]
    assert [read(prefix)[1] for _ in range(2)] == [{}, {"passes from memory": 1}]


@pytest.mark.parametrize(
    "make",
    [
        lambda files: files.shuffle(9).map(shrink),
        lambda files: files.map(lambda x: tf.image.random_brightness(shrink(x), 1)),
        lambda files: files.map(lambda x: tf.numpy_function(np.copy, [shrink(x)], tf.float32, stateful=False)),
        lambda files: files.map(shrink, 2, deterministic=False),
        lambda files: with_options(files.map(shrink, 2), deterministic=False),
        lambda files: files.repeat().map(shrink),
        lambda files: files.map(shrink).map(tf.abs).shuffle(3).cache(),
        lambda files: files.map(tf.strings.length),
    ],
)
def test_only_what_is_fixed_costly_and_not_cached_is_kept(paths, make):
    assert "_auto_cache(" not in make(Dataset.from_tensor_slices(paths).map(tf.io.read_file)).explain()


def sources(paths):
    with tf.io.TFRecordWriter(records := paths[0] + ".tfrecord") as writer:
        for index in range(COUNT):
            writer.write(png(index))
    return [
        lambda: thumbnails(paths),
        lambda: tf.data.TFRecordDataset([records] * 2).map(shrink, 3).prefetch(2),
        lambda: Dataset.from_tensor_slices([records] * 3).interleave(tf.data.TFRecordDataset, 2).map(shrink),
        lambda: thumbnails(paths).filter(lambda x: x[0, 0, 0] > 99).skip(1),
        lambda: thumbnails(paths).take(32).batch(2).unbatch(),
        lambda: thumbnails(paths).concatenate(thumbnails(paths[:5])),
    ]


LATER = [
    lambda d: d.shuffle(11, seed=1),
    lambda d: d.map(lambda x: tf.image.random_flip_left_right(x, seed=2)),
    lambda d: d.repeat(2),
    lambda d: d.shuffle(50, seed=3).repeat(3),
    lambda d: d.prefetch(3),
    lambda d: d.skip(7),
    lambda d: d.shard(2, 1),
    lambda d: d.concatenate(d),
    lambda d: Dataset.sample_from_datasets([d, d.repeat(2)], seed=4),
    lambda d: Dataset.mix({"a": d, "b": d.take(9)}, {"a": 1, "b": 2}),
]


@pytest.mark.parametrize("seed", range(80))
def test_output_and_checkpoints_are_as_without_it(paths, seed):
    rng = random.Random(seed)
    source, stages = rng.choice(sources(paths)), rng.choices(LATER, k=rng.randint(1, 3))
    is_divided, batch_size = rng.random() < 0.25, rng.choice([1, 4])

    def job(prefix, enabled):
        for stage in stages:
            prefix = stage(prefix)
        dataset = with_options(prefix.batch(batch_size), auto_cache=enabled)
        return (dataset.for_rank(1, 2) if is_divided else dataset).as_numpy_iterator()

    def warm():
        read(prefix := source())
        return prefix

    want = take(job(source(), False))
    assert take(job(source(), True)) == take(job(warm(), True)) == want
    for _ in range(3):
        count = rng.choice([0, len(want), rng.randint(0, len(want))])
        take(saved := job(rng.choice([source, warm])(), rng.random() < 0.8), count)
        restored = job(rng.choice([source, warm])(), rng.random() < 0.7)
        restored.restore(saved.save())
        assert take(restored) == want[count:]


def test_a_checkpoint_from_memory_still_notices_a_changed_file(paths):
    make = sources(paths)[1]
    read(dataset := make())
    take(iterator := dataset.as_numpy_iterator(), 20)
    state = iterator.save()
    with open(paths[0] + ".tfrecord", "ab") as file:
        file.write(b"more")
    with pytest.raises(tf.errors.FailedPreconditionError, match="has changed"):
        make().as_numpy_iterator().restore(state)
