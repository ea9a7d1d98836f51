import gzip
import itertools
import os
from pathlib import Path

import pytest

import headrace as tf

Dataset = tf.data.Dataset


def write_records(path, records):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in records:
            writer.write(record)
    return str(path)


@pytest.fixture
def shards(tmp_path):
    records = [[b"%d-%d" % (i, j) + b"x" * (j * 9000 % 40_000) for j in range(i * 7)] for i in range(4)]
    return [write_records(tmp_path / f"{i}.tfrecord", each) for i, each in enumerate(records)], sum(records, [])


@pytest.mark.parametrize(
    "read",
    [
        tf.data.TFRecordDataset,
        lambda names: tf.data.TFRecordDataset(names, num_parallel_reads=2),
        lambda names: Dataset.list_files(names).interleave(tf.data.TFRecordDataset, num_parallel_calls=2),
    ],
)
def test_existing_record_files_are_shuffled_as_a_whole(shards, read):
    names, records = shards
    shuffled = list(read(names).global_shuffle(1).as_numpy_iterator())
    assert shuffled != records
    assert sorted(shuffled) == sorted(records)
    assert list(read(names).global_shuffle(1).as_numpy_iterator()) == shuffled


def test_a_kept_index_is_replaced_when_it_is_stale_or_damaged(tmp_path):
    def read():
        dataset = tf.data.TFRecordDataset(name).global_shuffle(1, index_directory=tmp_path / "indexes")
        return sorted(dataset.as_numpy_iterator())

    name = write_records(tmp_path / "data", [b"a", b"bcd"])
    assert read() == [b"a", b"bcd"]
    (index,) = (tmp_path / "indexes").iterdir()
    for when, records in enumerate([[b"ab", b"cd"], [b"abc", b"d"]]):
        os.utime(write_records(tmp_path / "data", records), (when, when))
        assert read() == records
        index.write_bytes(index.read_bytes()[:-3])


def test_damage_costs_one_error_that_names_the_file(tmp_path):
    path = Path(write_records(tmp_path / "cut", [b"%03d" % i for i in range(10)]))
    path.write_bytes(path.read_bytes()[:-5])
    dataset = tf.data.TFRecordDataset(str(path)).global_shuffle(1)
    with pytest.raises(tf.errors.DataLossError, match=r"(?s)171.*cut"):
        list(dataset)
    assert sorted(dataset.ignore_errors().as_numpy_iterator()) == [b"%03d" % i for i in range(9)]


def test_compressed_files_are_refused(tmp_path):
    path = Path(write_records(tmp_path / "data", [b"a"]))
    path.write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(tf.errors.FailedPreconditionError, match="ompress"):
        list(tf.data.TFRecordDataset(str(path), "GZIP").global_shuffle(1))


def test_at(shards, tmp_path):
    names, records = shards
    assert tf.data.experimental.at(tf.data.TFRecordDataset(names), 8) == records[8]
    (tmp_path / "fixed").write_bytes(b"HaabbccF")
    assert tf.data.experimental.at(tf.data.FixedLengthRecordDataset(str(tmp_path / "fixed"), 2, 1, 1), 2) == b"cc"
    shuffled = Dataset.range(9).map(lambda x: {"x": x}).global_shuffle(1)
    assert sorted(int(tf.data.experimental.at(shuffled, i)["x"]) for i in range(9)) == list(range(9))
    for index in -1, 9:
        with pytest.raises(tf.errors.OutOfRangeError):
            tf.data.experimental.at(shuffled, index)


def test_a_job_goes_on_with_other_numbers_of_hosts():
    def host(hosts, index, batch_size):
        examples = Dataset.range(50).global_shuffle(7).repeat(3).shard(hosts, index)
        noisy = examples.map(lambda x: tf.stack([x, tf.random.uniform([], 0, 1 << 30, tf.int64, seed=1)]))
        return noisy.batch(batch_size).prefetch(2).as_numpy_iterator()

    seen, state = [], None
    for hosts, batch_size, steps in (2, 4, 5), (3, 2, 4), (1, 7, 2), (5, 3, None):
        iterators = [host(hosts, index, batch_size) for index in range(hosts)]
        for iterator in iterators:
            if state is not None:
                iterator.restore(state)
            seen += [row for batch in itertools.islice(iterator, steps) for row in batch.tolist()]
        state = iterators[-1].save()
    assert sorted(seen) == sorted(next(host(1, 0, 999)).tolist())
    assert len({noise for _, noise in seen}) == 150


def test_ignore_errors_does_not_hide_a_file_that_cannot_be_opened(shards, tmp_path):
    dataset = tf.data.TFRecordDataset([*shards[0], str(tmp_path / "absent")]).global_shuffle(1)
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        list(dataset.map(tf.strings.length).batch(2).ignore_errors())
