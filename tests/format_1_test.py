"""What the release that wrote format 1 stored must stay usable: checkpoints, caches, snapshots, indexes and pickles.

testdata/format_1 was made by running this file as a script, `python tests/format_1_test.py FOLDER`, with the package
of commit 7c26345. No later version can make it again, so neither the fixture nor a pipeline here may change. Graphs
hold only relative paths, and the input files are written anew for each test, with a fixed time.
"""

import base64
import itertools
import json
import os
import pickle
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE
FIXTURE = Path(__file__).absolute().parent / "testdata" / "format_1"
FILE_TIME = 1_700_000_000


def write_inputs():
    for number in range(5):
        Path(f"{number}.txt").write_text("".join(f"{number}{line}\n" for line in range(4)))
    with tf.io.TFRecordWriter("records") as writer:
        for number in range(12):
            writer.write(b"r" * (number % 3) + b"%d" % number)
    for path in Path().iterdir():
        os.utime(path, (FILE_TIME, FILE_TIME))


def numbers(count=24):
    return Dataset.range(count)


def fixed(dataset, seed=None):
    return dataset.shuffle(30, seed, reshuffle_each_iteration=False)


def seeded_globally(make):
    def build():
        tf.random.set_seed(11)
        try:
            return make()
        finally:
            tf.random.set_seed(None)

    return build


def digits(values):
    """Floats as integers, which another CPU's rounding leaves alone."""
    return tf.cast(values * 1000, tf.int32)


def image():
    return tf.reshape(tf.range(36), [6, 6, 1])


def stateless(draw):
    return lambda: numbers(12).map(lambda x: draw(tf.stack([x, 7])))


def uniform(seed):
    return tf.random.stateless_uniform([2], seed, 0, 1000, tf.int32)


def distorted_box(seed):
    boxes = tf.constant([[[0.1, 0.1, 0.9, 0.9]]])
    return tf.image.stateless_sample_distorted_bounding_box([40, 60, 3], boxes, seed, min_object_covered=0.1)[:2]


def noisy(seed=None):
    return lambda x: x * 1000 + tf.random.uniform([], 0, 1000, tf.int64, seed)


def parts():
    return [Dataset.range(10), Dataset.range(100, 108), Dataset.range(200, 212)]


def changing_weights():
    return Dataset.from_tensor_slices([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]]).repeat(12)


def resampled(**keywords):
    return numbers(60).rejection_resample(lambda x: tf.cast(x % 4 == 0, tf.int32), [0.5, 0.5], **keywords)


def bucketed(dataset):
    rows = dataset.map(lambda x: tf.fill([x % 5 + 1], x))
    return rows.bucket_by_sequence_length(lambda row: tf.shape(row)[0], [2, 4], [2, 3, 2])


def captured(inner):
    return numbers(4).interleave(lambda x: inner.map(lambda y: 100 * x + y), 2, 2)


def in_a_tensor(seed):
    inner = [Dataset.range(start, start + 8).shuffle(5, seed) for start in (0, 100, 200)]
    return Dataset.from_tensor_slices(inner).interleave(lambda each: each, 2).repeat(2)


def with_itself(dataset):
    return Dataset.zip(dataset, dataset)


def split(shuffled):
    return shuffled.take(16).concatenate(shuffled.skip(16))


def on_hosts(hosts, host):
    return numbers(36).global_shuffle(5).repeat().shard(hosts, host).map(noisy(3)).batch(6 // hosts)


PIPELINES = {
    "shuffle_seeded": lambda: numbers().shuffle(7, 1),
    "shuffle_seed_0": lambda: numbers().shuffle(7, 0),
    "shuffle_seed_tensor": lambda: numbers().shuffle(7, tf.constant(2**40 + 3, tf.int64)),
    "shuffle_unseeded": lambda: numbers().shuffle(7),
    "shuffle_whole": lambda: numbers().shuffle(100, 1),
    "shuffle_fixed_seeded": lambda: fixed(numbers(), 1),
    "shuffle_fixed_unseeded": lambda: fixed(numbers()),
    "shuffle_set_seed": seeded_globally(lambda: numbers().shuffle(7).shuffle(5)),
    "shuffle_set_seed_and_own": seeded_globally(lambda: numbers().shuffle(7, 1)),
    "shuffle_set_seed_fixed": seeded_globally(lambda: fixed(numbers())),
    "shuffle_large_seeded": lambda: numbers(600).shuffle(300, 1),
    "shuffle_large_unseeded": lambda: numbers(600).shuffle(300),
    "shuffle_large_fixed": lambda: numbers(300).shuffle(400, 1, reshuffle_each_iteration=False).repeat(2),
    "shuffle_split_fixed": lambda: split(fixed(numbers(), 1)),
    "shuffle_split_reshuffled": lambda: split(numbers().shuffle(30, 1)),
    "repeat_seeded": lambda: numbers(10).shuffle(4, 1).repeat(4),
    "repeat_unseeded": lambda: numbers(10).shuffle(4).repeat(4),
    "repeat_fixed_seeded": lambda: fixed(numbers(10), 1).repeat(4),
    "repeat_fixed_unseeded": lambda: fixed(numbers(10)).repeat(4),
    "repeat_endless": lambda: numbers(10).shuffle(4, 1).repeat().take(45),
    "repeat_unfused": lambda: numbers(10).shuffle(4, 1).batch(3).repeat(4),
    "repeat_then_shuffle": lambda: numbers(10).repeat(3).shuffle(8, 1),
    "repeat_nested": lambda: numbers(6).shuffle(4, 1).repeat(2).shuffle(3, 2).repeat(3),
    "repeat_nested_unseeded": lambda: numbers(6).shuffle(4).repeat(2).map(lambda x: x + 1).repeat(3),
    "list_files_seeded": lambda: Dataset.list_files("*.txt", seed=1).repeat(3),
    "list_files_unseeded": lambda: Dataset.list_files("*.txt").interleave(tf.data.TextLineDataset, 2).repeat(2),
    "list_files_set_seed": seeded_globally(lambda: Dataset.list_files("*.txt").flat_map(tf.data.TextLineDataset)),
    "random_seeded": lambda: Dataset.random(1).take(6).repeat(3),
    "random_unseeded": lambda: Dataset.random().take(6).repeat(3),
    "random_rerandomized": lambda: Dataset.random(1, rerandomize_each_iteration=True).take(6).repeat(3),
    "random_rerandomized_unseeded": lambda: Dataset.random(rerandomize_each_iteration=True).take(6).repeat(3),
    "sample_weights_seeded": lambda: Dataset.sample_from_datasets(parts(), [0.5, 0.2, 0.3], 1),
    "sample_weights_unseeded": lambda: Dataset.sample_from_datasets(parts(), [0.5, 0.2, 0.3]),
    "sample_weights_tensor": lambda: Dataset.sample_from_datasets(parts(), tf.constant([5.0, 2.0, 3.0]), 1),
    "sample_even_seeded": lambda: Dataset.sample_from_datasets(parts(), seed=1),
    "sample_even_unseeded": lambda: Dataset.sample_from_datasets(parts()),
    "sample_zero_weight": lambda: Dataset.sample_from_datasets(parts(), [0.6, 0.0, 0.4], 1),
    "sample_one_weight": lambda: Dataset.sample_from_datasets(parts(), [0.0, 0.0, 1.0], 1).shuffle(4, 1),
    "sample_weight_dataset_seeded": lambda: Dataset.sample_from_datasets(parts(), changing_weights(), 1),
    "sample_weight_dataset_unseeded": lambda: Dataset.sample_from_datasets(parts(), changing_weights()),
    "sample_stops": lambda: Dataset.sample_from_datasets(parts(), seed=1, stop_on_empty_dataset=True),
    "sample_rerandomized": lambda: Dataset.sample_from_datasets(parts(), None, 1, False, True).repeat(2),
    "sample_set_seed": seeded_globally(
        lambda: Dataset.sample_from_datasets([part.shuffle(4).repeat() for part in parts()]).shuffle(3).take(40)
    ),
    "resample_estimated": lambda: resampled(seed=1),
    "resample_given": lambda: resampled(initial_dist=[0.75, 0.25], seed=1),
    "resample_unseeded": lambda: resampled(initial_dist=[0.75, 0.25]),
    "stateless_uniform_int": stateless(uniform),
    "stateless_uniform_float": stateless(lambda seed: digits(tf.random.stateless_uniform([3], seed))),
    "stateless_normal": stateless(lambda seed: digits(tf.random.stateless_normal([3], seed))),
    "stateless_truncated_normal": stateless(lambda seed: digits(tf.random.stateless_truncated_normal([3], seed))),
    "stateless_gamma": stateless(lambda seed: digits(tf.random.stateless_gamma([2], seed, 2.0))),
    "stateless_poisson": stateless(lambda seed: tf.random.stateless_poisson([2], seed, 20.0)),
    "stateless_binomial": stateless(lambda seed: tf.random.stateless_binomial([2], seed, 50.0, 0.4)),
    "stateless_split": stateless(lambda seed: uniform(tf.random.split(seed, 3)[1])),
    "stateless_fold_in": stateless(lambda seed: uniform(tf.random.fold_in(seed, 5))),
    "stateless_shuffle": stateless(lambda seed: tf.random.experimental.stateless_shuffle(tf.range(5), seed)),
    "stateless_categorical": stateless(lambda seed: tf.random.stateless_categorical([[0.0, 1.0, 0.5]], 4, seed)),
    "stateless_index_shuffle": lambda: numbers().map(lambda x: tf.random.experimental.index_shuffle(x, [1, 2], 23)),
    "stateless_flip": stateless(lambda seed: tf.image.stateless_random_flip_left_right(image(), seed)[0, 0]),
    "stateless_flip_up_down": stateless(lambda seed: tf.image.stateless_random_flip_up_down(image(), seed)[0, 0]),
    "stateless_crop": stateless(lambda seed: tf.image.stateless_random_crop(image(), [1, 2, 1], seed)),
    "stateless_brightness": stateless(
        lambda seed: digits(tf.image.stateless_random_brightness(tf.fill([1, 1, 3], 0.5), 0.2, seed))
    ),
    "stateless_distorted_box": stateless(distorted_box),
    "stateless_constant_seed": lambda: numbers(12).map(lambda x: uniform([1, 2]) + tf.cast(x, tf.int32)),
    "stateless_seeds_from_random": lambda: Dataset.random(1).batch(2).take(12).map(uniform),
    "stateless_vectorized": lambda: numbers(64).map(lambda x: uniform(tf.stack([x, 7])) * 2 + 1).batch(8),
    "stateful_seeded": lambda: numbers().map(noisy(1)),
    "stateful_unseeded": lambda: numbers().map(noisy()),
    "stateful_set_seed": seeded_globally(lambda: numbers().map(noisy()).shuffle(4).map(noisy())),
    "stateful_repeat_seeded": lambda: numbers(8).map(noisy(1)).repeat(4),
    "stateful_repeat_unseeded": lambda: numbers(8).map(noisy()).repeat(4),
    "stateful_same_seed_as_shuffle": lambda: numbers().shuffle(7, 1).map(noisy(1)).repeat(2),
    "stateful_normal": lambda: numbers(12).map(lambda _: digits(tf.random.normal([3], seed=1))),
    "stateful_shuffle": lambda: numbers(12).map(lambda _: tf.random.shuffle(tf.range(5), seed=1)),
    "stateful_categorical": lambda: numbers(12).map(lambda _: tf.random.categorical([[0.0, 1.0, 0.5]], 4, seed=1)),
    "stateful_image": lambda: numbers(12).map(
        lambda _: tf.image.random_flip_left_right(tf.image.random_crop(image(), [1, 2, 1]))
    ),
    "stateful_filter": lambda: numbers(40).filter(lambda _: tf.random.uniform([], seed=1) < 0.5),
    "buckets_seeded": lambda: bucketed(numbers(40).shuffle(9, 1)),
    "buckets_unseeded": lambda: bucketed(numbers(20).shuffle(9).repeat(2)),
    "groups": lambda: numbers().shuffle(7, 1).group_by_window(lambda x: x % 3, lambda _, w: w.shuffle(4, 2), 4),
    "fused_map_and_batch": lambda: numbers(40).shuffle(9, 1).map(noisy(2), 2).batch(3).prefetch(2),
    "fused_vectorized_batch": lambda: (
        numbers(120).shuffle(9, 1).map(noisy()).filter(lambda x: x % 3 > 0).map(lambda x: x + 1).batch(8)
    ),
    "fused_maps_and_filters": lambda: (
        numbers(60).shuffle(9).map(lambda x: x * 3).map(noisy(1)).filter(lambda x: x % 2 > 0).filter(lambda x: x > 9)
    ),
    "fused_unbatch_and_batch": lambda: numbers(40).batch(5).shuffle(4, 1).unbatch().batch(3),
    "fused_slices": lambda: Dataset.from_tensor_slices(np.arange(20)).repeat(3).batch(8).shuffle(3, 1),
    "fused_windows": lambda: numbers().shuffle(7, 1).window(4, 2).flat_map(lambda w: w.batch(4)).shuffle(3, 2),
    "hoisted_selection": lambda: numbers(40).shuffle(7, 1).map(lambda x: x + 1).skip(3).map(noisy(1)).take(20),
    "inner_flat_map_seeded": lambda: numbers(4).flat_map(lambda x: Dataset.range(10 * x, 10 * x + 7).shuffle(4, 1)),
    "inner_flat_map_unseeded": lambda: numbers(4).flat_map(lambda x: Dataset.range(10 * x, 10 * x + 7).shuffle(4)),
    "inner_seed_of_element": lambda: numbers(4).flat_map(lambda x: numbers(7).shuffle(4, x)).repeat(2),
    "inner_fixed_seeded": lambda: numbers(4).interleave(lambda _: fixed(numbers(7), 1), 2),
    "inner_fixed_unseeded": lambda: numbers(4).interleave(lambda _: fixed(numbers(7)), 2),
    "inner_parallel": lambda: numbers(5).shuffle(3, 1).interleave(lambda _: numbers(7).shuffle(4, 2), 3, 2, AUTOTUNE),
    "inner_set_seed": seeded_globally(lambda: numbers(4).interleave(lambda _: numbers(7).shuffle(4).map(noisy()), 2)),
    "inner_sample": lambda: numbers(2).flat_map(lambda _: Dataset.sample_from_datasets(parts(), [0.5, 0.2, 0.3], 1)),
    "captured_seeded": lambda: captured(numbers(7).shuffle(4, 1)),
    "captured_unseeded": lambda: captured(numbers(7).shuffle(4)),
    "captured_fixed_seeded": lambda: captured(fixed(numbers(7), 1)),
    "captured_fixed_unseeded": lambda: captured(fixed(numbers(7))),
    "captured_cache": lambda: captured(numbers(7).shuffle(4, 1).cache()),
    "tensor_of_seeded": lambda: in_a_tensor(1),
    "tensor_of_unseeded": lambda: in_a_tensor(None),
    "zip_seeded": lambda: with_itself(numbers().shuffle(7, 1)),
    "zip_unseeded": lambda: with_itself(numbers().shuffle(7)),
    "zip_fixed": lambda: with_itself(fixed(numbers())),
    "zip_equal_seeds": lambda: Dataset.zip(numbers(10).shuffle(7, 1), numbers(10).shuffle(7, 1)).repeat(3),
    "cache_filling_seeded": lambda: numbers().shuffle(7, 1).cache(),
    "cache_filling_unseeded": lambda: numbers().shuffle(7).cache(),
    "cache_complete_seeded": lambda: numbers(8).shuffle(7, 1).cache().repeat(4),
    "cache_complete_unseeded": lambda: numbers(8).shuffle(7).map(noisy()).cache().shuffle(3).repeat(4),
    "cache_file_filling": lambda: numbers().shuffle(7, 1).cache("filling"),
    "cache_file_complete": lambda: numbers(8).shuffle(7, 1).cache("complete").repeat(4),
    "shard_unseeded": lambda: numbers(40).shuffle(9).shard(2, 1).repeat(2),
    "shard_seeded": lambda: numbers(40).shuffle(9, 1).shard(2, 1).repeat(2),
    "global_seeded": lambda: numbers(12).global_shuffle(1).repeat(3),
    "global_unseeded": lambda: numbers(12).global_shuffle().repeat(3),
    "global_fixed_seeded": lambda: numbers(12).global_shuffle(1, reshuffle_each_iteration=False).repeat(3),
    "global_fixed_unseeded": lambda: numbers(12).global_shuffle(reshuffle_each_iteration=False).repeat(3),
    "global_set_seed": seeded_globally(lambda: numbers().map(noisy()).global_shuffle()),
    "global_records": lambda: tf.data.TFRecordDataset("records").global_shuffle(1).repeat(2),
    "global_sharded": lambda: on_hosts(2, 1).take(14),
}

# Each is saved in its dataset's first pass. These are saved in a later one too, under their name with this suffix.
LATER = "@third_pass"
SAVED_LATER = [
    "shuffle_seeded",
    "shuffle_unseeded",
    "shuffle_fixed_unseeded",
    "shuffle_set_seed",
    "repeat_seeded",
    "random_rerandomized",
    "sample_rerandomized",
    "stateful_seeded",
    "captured_seeded",
    "zip_seeded",
    "cache_filling_seeded",
    "cache_filling_unseeded",
    "global_seeded",
]
CASES = [*PIPELINES, *(name + LATER for name in SAVED_LATER)]


def lines():
    return tf.data.TextLineDataset("1.txt")


# What they stored is in the fixture's folder `files`.
STORED = {
    "cache": lambda: lines().cache("files/lines"),
    "cache_of_unseeded_shuffle": lambda: lines().repeat(5).enumerate().shuffle(20).cache("files/unseeded"),
    "snapshot": lambda: lines().snapshot("files/snapshot"),
    "saved": lambda: Dataset.load("files/saved"),
}


def seeded_cache():
    return numbers().shuffle(7, 1).cache("files/seeded")


def indexed():
    return tf.data.TFRecordDataset("records").global_shuffle(1, index_directory="indexes")


PICKLED = {
    "plain": lambda: numbers(6).map(lambda x: {"x": x, "pair": (x * 2, tf.strings.as_string(x))}).batch(4).cache(),
    "shuffled": lambda: numbers().shuffle(7, 1),
    "sampled": lambda: Dataset.sample_from_datasets(parts(), [0.5, 0.2, 0.3], 1),
}


def plain(value):
    """As JSON gives it back."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, (tuple, list)):
        return [plain(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value


def take(iterator, count=None):
    return [plain(element) for element in itertools.islice(iterator, count)]


def read(dataset):
    return take(dataset.as_numpy_iterator())


def build(case):
    return PIPELINES[case.removesuffix(LATER)]()


def restored(dataset, state):
    iterator = dataset.as_numpy_iterator()
    iterator.restore(state)
    return iterator


def encoded(state):
    return base64.b64encode(state).decode()


def remove_caches():
    for path in Path().glob("*.headrace"):
        path.unlink()


def record_checkpoint(case):
    steps = len(read(build(case))) * 2 // 5
    remove_caches()
    dataset = build(case)
    for _ in range(2 if case.endswith(LATER) else 0):
        read(dataset)
    iterator = dataset.as_numpy_iterator()
    take(iterator, steps)
    return {"state": encoded(iterator.save()), "rest": take(iterator), "next": read(dataset)}


def record_hosts():
    iterator = on_hosts(2, 0).as_numpy_iterator()
    take(iterator, 4)
    state = iterator.save()
    return {"state": encoded(state), "rest": [take(restored(on_hosts(3, host), state), 10) for host in range(3)]}


def record_seeded_cache():
    read(seeded_cache())
    iterator = seeded_cache().as_numpy_iterator()
    take(iterator, 9)
    return {"state": encoded(iterator.save()), "rest": take(iterator)}


def write_fixture(folder):
    write_inputs()
    os.mkdir("files")
    numbers().shuffle(7, 1).save("files/saved")
    records = {case: record_checkpoint(case) for case in CASES}
    records["hosts"] = record_hosts()
    records["seeded_cache"] = record_seeded_cache()
    records["stored"] = {name: read(make()) for name, make in STORED.items()}
    records["pickled"] = {name: read(make()) for name, make in PICKLED.items()}
    shutil.copytree("files", folder / "files")
    read(indexed())
    shutil.copy(*Path("indexes").iterdir(), folder / "records.index")
    for name, make in PICKLED.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(make(), 4))
    rows = (f"{json.dumps(name)}:{json.dumps(record, separators=(',', ':'))}" for name, record in records.items())
    (folder / "results.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


@pytest.fixture(scope="module")
def recorded():
    # That release spelled the matches of "*.txt" without their "./".
    return json.loads(re.sub(r'"(\d\.txt)"', r'"./\1"', (FIXTURE / "results.json").read_text()))


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    shutil.copytree(FIXTURE / "files", "files", copy_function=shutil.copyfile)


def state_of(record):
    return base64.b64decode(record["state"])


def check_next_pass(dataset, recorded, case):
    """The one pass that differs has the next test."""
    assert (read(dataset) == recorded[case]["next"]) == (case != "shard_unseeded")


def test_shards_of_an_unseeded_shuffle_stop_overlapping_after_the_saved_pass(recorded):
    shuffled = numbers(40).shuffle(9)
    shards = [shuffled.shard(2, host).repeat(2) for host in range(2)]
    restored(shards[1], state_of(recorded["shard_unseeded"]))
    assert sorted(read(shards[0]) + read(shards[1])) == sorted([*range(40)] * 2)


@pytest.mark.parametrize("case", CASES)
def test_a_checkpoint_resumes_and_so_does_the_next_pass(recorded, case):
    dataset = build(case)
    assert take(restored(dataset, state_of(recorded[case]))) == recorded[case]["rest"]
    check_next_pass(dataset, recorded, case)


@pytest.mark.parametrize("case", CASES)
def test_a_resumed_iterator_can_be_saved_again(recorded, case):
    iterator = restored(build(case), state_of(recorded[case]))
    first, state = take(iterator, 3), iterator.save()
    del iterator
    remove_caches()
    dataset = build(case)
    assert first + take(restored(dataset, state)) == recorded[case]["rest"]
    check_next_pass(dataset, recorded, case)


@pytest.mark.parametrize("host", range(3))
def test_a_checkpoint_of_two_hosts_resumes_on_three(recorded, host):
    iterator = restored(on_hosts(3, host), state_of(recorded["hosts"]))
    first = take(iterator, 3)
    assert first + take(restored(on_hosts(3, host), iterator.save()), 7) == recorded["hosts"]["rest"][host]
    assert first + take(iterator, 7) == recorded["hosts"]["rest"][host]


def test_a_checkpoint_resumes_in_the_cache_of_a_seeded_shuffle(recorded):
    assert take(restored(seeded_cache(), state_of(recorded["seeded_cache"]))) == recorded["seeded_cache"]["rest"]


def test_the_cache_of_a_seeded_shuffle_gives_the_order_of_a_fresh_pipeline():
    assert read(seeded_cache()) == read(numbers().shuffle(7, 1))


@pytest.mark.parametrize("name", STORED)
def test_stored_elements_are_read_as_they_are(recorded, name):
    # With the same size and time, the change shows only if the elements are computed again.
    Path("1.txt").write_text("xx\n" * 4)
    os.utime("1.txt", (FILE_TIME, FILE_TIME))
    assert read(STORED[name]()) == recorded["stored"][name]


def test_a_record_index_is_used_as_it_is():
    expected = read(indexed())
    (index,) = Path("indexes").iterdir()  # Its name depends on the folder.
    shutil.copyfile(FIXTURE / "records.index", index)
    os.utime(index, (FILE_TIME, FILE_TIME))
    assert read(indexed()) == expected
    assert index.stat().st_mtime == FILE_TIME


def unpickled(name):
    return pickle.loads((FIXTURE / f"{name}.pickle").read_bytes())


def test_a_pickle_gives_its_elements(recorded):
    assert read(unpickled("plain")) == recorded["pickled"]["plain"]


@pytest.mark.parametrize("name", ["shuffled", "sampled"])
def test_a_pickle_with_a_seed_gives_its_elements_in_one_order(recorded, name):
    """A pickle is a pipeline and no position, so the order need not be the one of its time."""
    elements = read(unpickled(name))
    assert sorted(elements) == sorted(recorded["pickled"][name])
    assert elements == read(unpickled(name)) != sorted(elements)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_fixture(target)
