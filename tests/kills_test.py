"""Kills writers of caches, snapshots and saved datasets at random moments, and reads what they leave."""

import itertools
import os
import random
import signal
import time

import numpy as np
import pytest

import headrace as tf

KILLS = 70  # For each of the three ways.
ROWS, WIDTH = 48, 1024
VERSIONS = 3


def rows(version):
    return tf.data.Dataset.range(ROWS).map(lambda x: tf.fill([WIDTH], x + ROWS * version))


def version_of(dataset):
    """Fails unless the dataset is the whole of one version."""
    found = np.stack(list(dataset.as_numpy_iterator()))
    version = int(found[0, 0]) // ROWS
    np.testing.assert_array_equal(found, np.repeat(np.arange(ROWS) + ROWS * version, WIDTH).reshape(ROWS, WIDTH))
    return version


def cache(folder, version):
    return version_of(rows(version).cache(folder / "cache"))


def snapshot(folder, version):
    # Each version has a file of its own, and would otherwise be written only once.
    for path in folder.glob("*.headrace"):
        path.unlink(missing_ok=True)
    return version_of(rows(version).snapshot(folder))


def save(folder, version):
    rows(version).save(folder)
    return version_of(tf.data.Dataset.load(folder))


def start_writer(write, folder):
    """Returns once the child has begun. It writes until it is killed."""
    started, starting = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.close(starting)
            for version in itertools.cycle(range(VERSIONS)):
                write(folder, version)
        finally:
            os._exit(1)
    os.close(starting)
    os.read(started, 1)
    os.close(started)
    return child


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("write", [cache, snapshot, save])
def test_no_kill_leaves_wrong_or_partial_data(write, tmp_path):
    chance = random.Random(1)
    folder, link = tmp_path / "stored", tmp_path / "dataset.headrace"
    start = time.monotonic()
    write(folder, 0)
    one_write = time.monotonic() - start
    for _ in range(KILLS):
        writers = [start_writer(write, folder) for _ in range(chance.choice([1, 1, 2]))]
        time.sleep(chance.uniform(0, min(4 * one_write, 0.2)))
        for writer in writers:
            os.kill(writer, signal.SIGKILL)
        assert [os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1]) for writer in writers] == [-9] * len(writers)

        # A cache would mend a bad file, so each is first read as a saved dataset.
        published = list(folder.glob("*.headrace"))
        assert published or write is snapshot
        for path in published:
            link.hardlink_to(path)
            assert version_of(tf.data.Dataset.load(tmp_path)) in range(VERSIONS)
            link.unlink()
        version = chance.randrange(VERSIONS)
        assert write(folder, version) == version

    write(folder, VERSIONS)
    assert [path.suffix for path in folder.iterdir()] == [".headrace"]
