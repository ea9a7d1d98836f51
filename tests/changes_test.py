"""What a checkpoint or a cache does when the files or the pipeline have changed since."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import headrace as tf

Dataset = tf.data.Dataset
Refusal = tf.errors.FailedPreconditionError


def read(dataset):
    return list(dataset.as_numpy_iterator())


def saved(dataset, steps=1):
    iterator = dataset.as_numpy_iterator()
    for _ in range(steps):
        next(iterator)
    return iterator.save(), list(iterator)


def restored(dataset, state, **options):
    iterator = dataset.as_numpy_iterator()
    iterator.restore(state, **options)
    return list(iterator)


def write(path, text, when=1_700_000_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (when, when))
    return str(path)


READERS = {
    "names": lambda folder: tf.data.TextLineDataset([f"{folder}/a.txt", f"{folder}/in/b.txt"]),
    "listed": lambda folder: Dataset.list_files(f"{folder}/*.txt", seed=1).interleave(tf.data.TextLineDataset),
    "listed in a function": lambda folder: Dataset.from_tensors(f"{folder}/*.txt").flat_map(
        lambda pattern: Dataset.list_files(pattern, shuffle=False).flat_map(tf.data.TextLineDataset)
    ),
    "joined": lambda folder: (
        Dataset.from_tensor_slices(["a.txt", "c.txt"])
        .map(lambda name: tf.strings.join([str(folder), name], "/"))
        .flat_map(tf.data.TextLineDataset)
    ),
    "zipped": lambda folder: Dataset.zip(
        Dataset.range(2), Dataset.from_tensor_slices([f"{folder}/a.txt", f"{folder}/c.txt"])
    ).map(lambda _, name: tf.io.read_file(name)),
    "cached": lambda folder: tf.data.TextLineDataset(f"{folder}/a.txt").cache(f"{folder}/cache"),
    "a rank's": lambda folder: tf.data.TextLineDataset([f"{folder}/a.txt", f"{folder}/c.txt"]).for_rank(0, 1, 2),
}


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_files_that_moved_are_known_by_their_names_and_sizes(reader, tmp_path):
    for name in ("a.txt", "in/b.txt", "c.txt"):
        write(tmp_path / "old" / name, f"{name} 1\n{name} 2\n")
    state, rest = saved(reader(tmp_path / "old"))
    new = shutil.copytree(tmp_path / "old", tmp_path / "new", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "old")
    for allow in ((), {"functions"}):
        with pytest.raises(Refusal, match=r'old.*new.*allow=\{"paths"\}'):
            restored(reader(new), state, allow=allow)
    assert restored(reader(new), state, allow={"paths"}) == rest
    write(new / "a.txt", "another size\n")
    with pytest.raises(Refusal, match="new/a.txt has changed"):
        restored(reader(new), state, allow={"paths"})


def test_other_names_are_no_move(tmp_path):
    state, _ = saved(tf.data.TextLineDataset(write(tmp_path / "a.txt", "1\n2\n")))
    with pytest.raises(Refusal, match="a.txt.*b.txt"):
        restored(tf.data.TextLineDataset(write(tmp_path / "b.txt", "1\n2\n")), state, allow={"paths"})


def test_only_the_changes_that_are_named_are_allowed():
    def make(scale, size=2, draws=False):
        noise = (lambda: tf.random.uniform([], 0, 1, tf.int64)) if draws else lambda: 0
        return Dataset.range(6).map(lambda i: i * scale + noise()).batch(size).unbatch()

    state, _ = saved(make(1), 3)
    with pytest.raises(Refusal, match=r'MapDataset \(.*changes_test.py:\d+\).*allow=\{"functions"\}'):
        restored(make(10), state, allow={"paths"})
    assert restored(make(10), state, allow={"functions"}) == [30, 40, 50]
    assert restored(make(10, draws=True), state, allow={"functions"}) == [30, 40, 50]
    with pytest.raises(Refusal, match="batch_size was 2, and is now 3"):
        restored(make(10, 3), state, allow={"functions", "paths"})
    with pytest.raises(ValueError, match="seeds"):
        restored(make(1), state, allow={"seeds"})


def test_other_stages_within_a_function_are_not_allowed():
    state, _ = saved(Dataset.range(3).flat_map(lambda _: Dataset.range(4)))
    with pytest.raises(Refusal, match="the stages within its function"):
        restored(Dataset.range(3).flat_map(lambda _: Dataset.range(4).skip(1)), state, allow={"functions"})


@pytest.mark.parametrize("is_read_ahead", [False, True])
def test_an_open_file_is_noted_among_any_number(tmp_path, is_read_ahead):
    long = write(tmp_path / "list.txt", "".join(f"{i}\n" for i in range(6000)))
    for i in range(6000):
        write(tmp_path / "parts" / f"{i}", "x\n")

    def make():
        names = Dataset.from_tensors(write(tmp_path / "top.txt", long)).flat_map(tf.data.TextLineDataset)
        parts = names.flat_map(tf.data.TextLineDataset).map(lambda name: f"{tmp_path}/parts/" + name)
        lines = parts.flat_map(tf.data.TextLineDataset)
        return lines.concatenate(last).prefetch(10_000) if is_read_ahead else lines

    ended = threading.Event()

    def signal_end():
        ended.set()
        yield "x"

    # With this, the list has long been closed by the time of the checkpoint.
    last = tf.data.TextLineDataset([f"{tmp_path}/parts/{i}" for i in range(900)]).concatenate(
        Dataset.from_generator(signal_end, output_signature=tf.TensorSpec([], tf.string))
    )
    iterator = make().as_numpy_iterator()
    for _ in range(3000):
        next(iterator)
    assert not is_read_ahead or ended.wait(60)
    state = iterator.save()
    assert len(state) < 16_000
    write(Path(long), Path(long).read_text(), when=1_700_000_005)
    with pytest.raises(Refusal, match="list.txt has changed"):
        restored(make(), state)


def test_a_checkpoint_over_many_files_is_small_and_knows_the_unopened_ones(tmp_path):
    names = [write(tmp_path / f"train-{i:05}-of-01500.txt", "x\n") for i in range(1500)]
    state, _ = saved(tf.data.TextLineDataset(names), 700)
    assert len(state) < 16_000
    write(Path(names[1401]), "y\n", when=1_700_000_005)
    with pytest.raises(Refusal, match="01401"):
        restored(tf.data.TextLineDataset(names), state)


def check_noticed(make, change, tmp_path, match):
    cache = str(tmp_path / "cache")
    state, _ = saved(make())
    read(make().cache(cache))
    change()
    with pytest.raises(Refusal, match=match):
        restored(make(), state)
    assert read(make().cache(cache)) == read(make()) == [b"3", b"4"]


def test_a_link_that_leads_elsewhere_is_a_change(tmp_path):
    write(tmp_path / "v1/a.txt", "1\n2\n")
    write(tmp_path / "v2/a.txt", "3\n4\n")
    link = tmp_path / "current"
    link.symlink_to("v1")

    def change():
        link.unlink()
        link.symlink_to("v2")

    check_noticed(lambda: tf.data.TextLineDataset(str(link / "a.txt")), change, tmp_path, "leads elsewhere")


def test_a_change_within_the_second_of_a_files_time_is_seen(tmp_path):
    now = int(time.time()) + 1
    path = write(tmp_path / "a.txt", "1\n2\n", now)
    check_noticed(lambda: tf.data.TextLineDataset(path), lambda: write(Path(path), "3\n4\n", now), tmp_path, "again")


def test_a_time_that_has_lost_its_fraction_is_no_change(tmp_path):
    path = write(tmp_path / "a.txt", "1\n2\n", 1_700_000_000.5)
    state, rest = saved(tf.data.TextLineDataset(path))
    os.utime(path, (1_700_000_000, 1_700_000_000))
    assert restored(tf.data.TextLineDataset(path), state) == rest


@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize(("error", "is_kept"), [(ConnectionResetError, False), (ValueError, True), (OSError, True)])
def test_a_pass_that_ignored_an_outage_is_not_kept(error, is_kept, in_a_file, tmp_path):
    outage = tmp_path / "outage"

    def fetch(i):
        if i == 2 and os.path.exists(outage):
            raise error("no luck")
        return i

    fetched = Dataset.range(4).map(lambda i: tf.numpy_function(fetch, [i], tf.int64)).ignore_errors()
    cached = fetched.cache(str(tmp_path / "cache") if in_a_file else "")
    outage.touch()
    assert read(cached) == [0, 1, 3]
    outage.unlink()
    assert read(cached) == ([0, 1, 3] if is_kept else [0, 1, 2, 3])


def test_only_this_hosts_unfinished_files_are_removed(tmp_path):
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    own, foreign = (tmp_path / f".headrace-{host}-0123.partial" for host in (boot, "another-host"))
    own.touch()
    foreign.touch()
    read(Dataset.range(3).cache(str(tmp_path / "cache")))
    assert (own.exists(), foreign.exists()) == (False, True)


def test_inspect_describes_a_checkpoint_in_each_form(tmp_path):
    iterator = iter(tf.data.TextLineDataset(write(tmp_path / "a\x1b.txt", "1\n2\n")).shuffle(777))
    next(iterator)
    (tmp_path / "bytes").write_bytes(iterator.save())
    (tmp_path / "dict").write_text(json.dumps(iterator.state_dict()))
    tf.train.Checkpoint(train=iterator).write(str(tmp_path / "file"))
    command = [sys.executable, "-m", "headrace", "inspect", "bytes", "dict", "file.headrace"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stdout
    for expected in ("after 1 results", "ShuffleDatasetV3 (", "buffer_size: 777", ".txt: 4 bytes"):
        assert output.count(expected) == 3, output
    assert "`train`" in output
    assert "\x1b" not in output
