import itertools
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
TESTDATA = Path(__file__).parent / "testdata"


def take(iterator, count=None):
    return [np.asarray(element).tolist() for element in itertools.islice(iterator, count)]


def resumed(dataset, state, **options):
    iterator = dataset.as_numpy_iterator()
    iterator.restore(state, **options)
    return iterator


AUGMENTED = """
import headrace as tf
def pipeline(calls):
    images = tf.data.Dataset.range(40).map(lambda x: tf.range(16, dtype=tf.int64) + x).shuffle(9).repeat(3)
    crop = lambda x: tf.image.random_crop(tf.image.random_flip_left_right(tf.reshape(x, [4, 4, 1])), [2, 2, 1])
    return images.map(crop, num_parallel_calls=calls).batch(4)
"""


def test_another_process_at_another_parallelism_goes_on_alike_even_without_seeds(tmp_path):
    def run(calls, body):
        program = f"{AUGMENTED}\nimport pathlib\nit = pipeline({calls}).as_numpy_iterator()\n{body}"
        program += "\nprint([batch.tolist() for batch in it])"
        script = tmp_path / "job.py"
        script.write_text(program)
        return subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)

    first = run(None, "[next(it) for _ in range(13)]; pathlib.Path('state').write_bytes(it.save())")
    assert len(json.loads(first)) == 17
    assert run(5, "it.restore(pathlib.Path('state').read_bytes())") == first


def test_later_epochs_are_those_of_the_uninterrupted_job():
    def pipeline():
        return Dataset.range(20).shuffle(20)

    dataset = pipeline()
    take(dataset)
    iterator = iter(dataset)
    take(iterator, 5)
    state = iterator.save()
    expected = take(iterator), take(dataset), take(dataset)
    dataset = pipeline()
    assert (take(resumed(dataset, state)), take(dataset), take(dataset)) == expected


def test_a_state_dict_survives_json_and_pickle_and_rewinds_its_own_iterator():
    iterator = iter(Dataset.range(9).shuffle(4))
    take(iterator, 2)
    state = iterator.state_dict()
    rest = take(iterator)
    for copy in json.loads(json.dumps(state)), pickle.loads(pickle.dumps(state)):
        iterator.load_state_dict(copy)
        assert take(iterator) == rest
    with pytest.raises(ValueError, match="state_dict"):
        iterator.load_state_dict({"step": 1})


def test_a_refused_checkpoint_leaves_the_iterator_as_it_was():
    iterator = iter(Dataset.range(4).map(lambda x: x + 1))
    next(iterator)
    difference = "MapDataset .*checkpoints_test.py.* its function f was"
    with pytest.raises(tf.errors.FailedPreconditionError, match=difference):
        iterator.restore(iter(Dataset.range(4).map(lambda x: x + 2)).save())
    with pytest.raises(tf.errors.DataLossError, match="checksum"):
        iterator.restore(iterator.save()[:-1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="no checkpoint"):
        iterator.restore(b"")
    assert take(iterator) == [2, 3, 4]


@pytest.mark.parametrize(
    "read",
    [
        tf.data.TextLineDataset,
        lambda names: Dataset.from_tensor_slices(names).interleave(tf.data.TextLineDataset, 1),
        lambda names: Dataset.list_files(names, shuffle=False).map(tf.io.read_file),
    ],
)
@pytest.mark.parametrize("changed", [0, 2])
def test_a_changed_file_is_named_whether_or_not_it_was_read(tmp_path, read, changed):
    files = [tmp_path / f"é{i}.txt" for i in range(3)]
    for file in files:
        file.write_text("a\nb\n")
    dataset = read([str(file) for file in files])
    iterator = iter(dataset)
    next(iterator)
    state = iterator.save()
    rest = take(iterator)
    os.utime(files[changed], (1, 1))
    with pytest.raises(tf.errors.FailedPreconditionError, match=f"é{changed}.txt has changed"):
        resumed(dataset, state)
    assert take(resumed(dataset, state, check_files=False)) == rest
    files[changed].unlink()
    with pytest.raises(tf.errors.FailedPreconditionError, match=f"é{changed}.txt is gone"):
        resumed(dataset, state)


def test_a_file_counts_as_it_was_when_it_was_opened(tmp_path):
    present, missing = tmp_path / "a", tmp_path / "b"
    present.write_text("1\n2\n")
    dataset = tf.data.TextLineDataset([str(missing), str(present)]).ignore_errors()
    iterator = iter(dataset)
    next(iterator)
    assert take(resumed(dataset, iterator.save())) == [b"2"]
    missing.write_text("3\n")
    with pytest.raises(tf.errors.FailedPreconditionError, match="b was missing"):
        resumed(dataset, iterator.save())
    iterator = iter(dataset)
    next(iterator)
    missing.write_text("45\n")
    with pytest.raises(tf.errors.FailedPreconditionError, match="b has changed"):
        resumed(dataset, iterator.save())


def read_thrice(cached):
    return Dataset.range(3).flat_map(lambda _: cached.shuffle(5))


def test_a_random_cache_file_from_an_earlier_call_resumes_if_kept_and_is_never_replaced(tmp_path):
    def pipeline():
        return read_thrice(Dataset.range(20).shuffle(20).cache(str(tmp_path / "cache")))

    iterator = pipeline().as_numpy_iterator()
    states, elements = [iterator.save()], []
    for element in iterator:
        elements += take([element])
        states.append(iterator.save())
    kept = (tmp_path / "cache.headrace").read_bytes()
    for position, state in enumerate(states):
        (tmp_path / "cache.headrace").write_bytes(kept)
        assert take(resumed(pipeline(), state)) == elements[position:]
        (tmp_path / "cache.headrace").unlink()
        try:
            assert take(resumed(pipeline(), state)) == elements[position:]
        except tf.errors.FailedPreconditionError as error:
            assert position > 0 and "are no longer there" in str(error)


@pytest.mark.parametrize(
    ("file", "rest"),
    [
        *itertools.product(
            ["", "cache"],
            [
                lambda cached: cached.shuffle(8).repeat(3).batch(2),
                lambda cached: cached.batch(3).repeat(3),
                lambda cached: Dataset.zip(cached, cached.skip(1)).repeat(2),
            ],
        ),
        ("", read_thrice),
    ],
)
def test_a_cache_of_random_elements_is_filled_again_alike(tmp_path, file, rest):
    def pipeline():
        (tmp_path / "cache.headrace").unlink(missing_ok=True)
        return rest(Dataset.range(20).shuffle(20).cache(file and str(tmp_path / file)))

    iterator = pipeline().as_numpy_iterator()
    states, elements = [iterator.save()], []
    for element in iterator:
        elements += take([element])
        states.append(iterator.save())
    for position, state in enumerate(states):
        assert take(resumed(pipeline(), state)) == elements[position:]


def test_a_cache_that_an_earlier_epoch_filled_is_resumed_whatever_it_holds_now():
    def pipeline():
        dataset = Dataset.range(20).shuffle(20).cache().shuffle(4)
        take(dataset)
        return dataset

    dataset, other = pipeline(), pipeline()
    iterator = iter(dataset)
    take(iterator, 18)
    assert take(resumed(other, iterator.save())) == take(iterator)
    assert take(other) == take(dataset)


def test_a_generator_cannot_be_saved_but_a_python_function_can():
    generated = Dataset.from_generator(lambda: range(9), tf.int64, []).shuffle(3).batch(2).as_numpy_iterator()
    next(generated)
    with pytest.raises(tf.errors.FailedPreconditionError, match="generator"):
        generated.save()
    assert len(take(generated)) == 4

    def pipeline():
        return Dataset.range(9).map(lambda x: tf.numpy_function(np.negative, [x], tf.int64)).shuffle(3)

    iterator = iter(pipeline())
    next(iterator)
    assert take(resumed(pipeline(), iterator.save())) == take(iterator)


def test_a_python_function_may_keep_state_but_not_change_its_constants(capfd):
    def pipeline(scale):
        calls, memo, generator = 0, {}, np.random.default_rng()

        def work(x):
            nonlocal calls
            calls += 1
            generator.random()
            return memo.setdefault(int(x), x * scale)

        return Dataset.range(4).map(lambda x: tf.numpy_function(work, [x], tf.int64))

    iterator = iter(pipeline(2))
    next(iterator)
    state = iterator.save()
    assert take(resumed(pipeline(2), state)) == [2, 4, 6]
    assert capfd.readouterr().err == ""
    with pytest.raises(tf.errors.FailedPreconditionError, match="the closure variable scale was 2, and is now 3"):
        resumed(pipeline(3), state)


def test_saving_works_in_a_signal_handler_and_after_the_interrupt():
    stall = [True]

    def slow(x):
        while x == 5 and stall[0]:
            time.sleep(0.01)
        return x

    dataset = Dataset.range(8).map(lambda x: tf.numpy_function(slow, [x], tf.int64), 2)
    iterator = dataset.as_numpy_iterator()
    assert take(iterator, 5) == [0, 1, 2, 3, 4]
    states = []

    def on_alarm(*_):
        states.append(iterator.save())
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, on_alarm)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            next(iterator)
    finally:
        stall[0] = False
        signal.signal(signal.SIGALRM, previous)
    assert [take(resumed(dataset, state)) for state in (*states, iterator.save())] == [[5, 6, 7]] * 2


def test_restoring_a_shuffle_reads_little_however_long_the_job_has_run():
    calls = []

    def count(x):
        calls.append(x)
        return x

    def pipeline():
        return Dataset.range(1 << 40).map(lambda x: tf.numpy_function(count, [x], tf.int64, stateful=False)).shuffle(20)

    iterator = pipeline().as_numpy_iterator()
    take(iterator, 20_000)
    state = iterator.save()
    expected = take(iterator, 3)
    del iterator
    calls.clear()
    assert take(resumed(pipeline(), state), 3) == expected
    assert min(calls) > 19_000


def test_train_checkpoint_holds_several_iterators(tmp_path):
    def iterators():
        return {"train": iter(Dataset.range(9)), "others": [iter(Dataset.range(4)), {"a/b": iter(Dataset.range(5))}]}

    saved = tf.train.Checkpoint(**iterators())
    take(saved.train, 7), take(saved.others[1]["a/b"], 3)
    assert tf.train.latest_checkpoint(tmp_path / "new") is None
    saved.save(tmp_path / "new" / "ckpt")
    path = saved.save(tmp_path / "new" / "ckpt")
    assert path == tf.train.latest_checkpoint(tmp_path / "new") == f"{tmp_path}/new/ckpt-2"

    fresh = iterators()
    checkpoint = tf.train.Checkpoint(others=fresh["others"])
    status = checkpoint.restore(path).assert_existing_objects_matched().assert_nontrivial_match()
    with pytest.raises(AssertionError, match="train"):
        status.assert_consumed()
    checkpoint.train = fresh["train"]
    status.assert_consumed()
    assert (take(fresh["train"]), take(fresh["others"][1]["a/b"]), checkpoint.save_counter) == ([7, 8], [3, 4], 2)


def test_train_checkpoint_names_what_is_wrong(tmp_path):
    with pytest.raises(ValueError, match="`step` is a int"):
        tf.train.Checkpoint(step=1)
    checkpoint = tf.train.Checkpoint(it=iter(Dataset.range(3)))
    with pytest.raises(AssertionError, match="No checkpoint"):
        checkpoint.restore(None).assert_consumed()
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        checkpoint.restore(tmp_path / "absent")
    path = checkpoint.write(tmp_path / "x")
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"x\.headrace, `it`.*RangeDataset"):
        tf.train.Checkpoint(it=iter(Dataset.range(4))).read(path)
    file = tmp_path / "x.headrace"
    text = file.read_text()
    file.write_text(text.replace('"version": 1', '"version": 2'))
    with pytest.raises(tf.errors.FailedPreconditionError, match="version 2"):
        checkpoint.read(path)
    for damaged in text[:-9], "[]", text.replace("SFJT", "!"):
        file.write_text(damaged)
        with pytest.raises(tf.errors.DataLossError, match=r"x\.headrace"):
            checkpoint.read(path)


def test_a_manager_keeps_the_latest_across_runs(tmp_path):
    def run(steps):
        iterator = iter(Dataset.range(99))
        manager = tf.train.CheckpointManager(tf.train.Checkpoint(it=iterator), tmp_path, max_to_keep=2)
        manager.restore_or_initialize()
        return [(int(next(iterator)), manager.save())[0] for _ in range(steps)], manager.checkpoints

    assert run(3) == ([0, 1, 2], [f"{tmp_path}/ckpt-2", f"{tmp_path}/ckpt-3"])
    assert run(1) == ([3], [f"{tmp_path}/ckpt-3", f"{tmp_path}/ckpt-4"])
    assert sorted(path.name for path in tmp_path.glob("ckpt*")) == ["ckpt-3.headrace", "ckpt-4.headrace"]


def test_a_manager_keeps_some_for_good(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(), tmp_path, 1, keep_checkpoint_every_n_hours=2)
    for hour in range(1, 6):
        now[0] = 3600.0 * hour
        manager.save(hour)
    assert sorted(path.stem for path in tmp_path.glob("ckpt*")) == ["ckpt-2", "ckpt-4", "ckpt-5"]


def stored_pipelines():
    """The pipelines of testdata/checkpoints_1. Do not change them: add others, in a folder of their own."""
    tf.random.set_seed(1)
    numbers = Dataset.range(24)
    lines = Dataset.from_tensor_slices(["a b", "c", "d e f"] * 6)

    def augment(x):
        image = tf.image.random_crop(tf.reshape(tf.range(36) + tf.cast(x, tf.int32), [6, 6, 1]), [4, 4, 1])
        return tf.cast(tf.image.resize(tf.image.random_flip_left_right(image), [2, 1]), tf.int32)

    pipelines = {
        "augmented": numbers.shuffle(7).repeat(2).map(augment).batch(8),
        "vectorized": numbers.repeat(3).map(lambda x: x * 3).filter(lambda x: x % 4 > 0).batch(8),
        "interleaved": numbers.take(6).interleave(lambda x: Dataset.range(x).shuffle(3), 3, 2),
        "rebatched": numbers.batch(5).unbatch().batch(3).skip(1).concatenate(numbers.batch(9)),
        "windows": numbers.window(4, 3).flat_map(lambda window: window.batch(4)),
        "padded": lines.map(lambda line: tf.strings.length(tf.strings.split(line))).padded_batch(3),
        "sampled": Dataset.sample_from_datasets([numbers.take(5), numbers.skip(19).cache()]),
        "scanned": numbers.scan(np.int64(0), lambda total, x: (total + x, total)).shard(2, 1),
        "grouped": numbers.group_by_window(lambda x: x % 3, lambda _, window: window.batch(3), 3),
        "global": numbers.global_shuffle(3).repeat(2).shard(2, 1).map(augment).batch(4),
    }
    tf.random.set_seed(None)
    return {name: iter(dataset) for name, dataset in pipelines.items()}


def test_checkpoints_of_format_1_still_resume(tmp_path):
    folder = shutil.copytree(TESTDATA / "checkpoints_1", tmp_path / "copy")
    iterators = stored_pipelines()
    tf.train.Checkpoint(**iterators).restore(tf.train.latest_checkpoint(folder)).assert_consumed()
    rest = json.loads((folder / "rest.json").read_text())
    assert {name: take(iterator) for name, iterator in iterators.items()} == rest
