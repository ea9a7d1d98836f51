"""In format 1, make_batched_features_dataset took as many records from a file at a time as it had readers.

testdata/format_1_readers.json was made by running this file as a script with the package of commit 7c26345.
"""

import base64
import itertools
import json
import os
import tempfile
from pathlib import Path

import pytest

import headrace as tf

FIXTURE = Path(__file__).absolute().parent / "testdata" / "format_1_readers.json"
ORDERS = {"plain": False, "shuffled": True}


def write_inputs():
    for file in range(3):
        with tf.io.TFRecordWriter(f"{file}.rec") as writer:
            for row in range(8):
                example = tf.train.Example()
                example.features.feature["id"].int64_list.value.append(10 * file + row)
                writer.write(example.SerializeToString())
        os.utime(f"{file}.rec", (1_700_000_000, 1_700_000_000))


def batches(shuffle):
    features = {"id": tf.io.FixedLenFeature([], tf.int64)}
    settings = {"num_epochs": 2, "shuffle": shuffle, "shuffle_buffer_size": 4, "shuffle_seed": 1}
    files = [f"{file}.rec" for file in range(3)]
    dataset = tf.data.experimental.make_batched_features_dataset(files, 5, features, reader_num_threads=2, **settings)
    return dataset.as_numpy_iterator()


def take(iterator, count=None):
    return [batch["id"].tolist() for batch in itertools.islice(iterator, count)]


@pytest.mark.parametrize("order", ORDERS)
def test_a_checkpoint_goes_on_in_its_own_order(order, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    recorded = json.loads(FIXTURE.read_text())[order]
    first, second = batches(ORDERS[order]), batches(ORDERS[order])
    first.restore(base64.b64decode(recorded["state"]))
    early = take(first, 2)
    second.restore(first.save())
    assert early + take(second) == recorded["rest"]


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    write_inputs()
    fixture = {}
    for name, is_shuffled in ORDERS.items():
        take(saved := batches(is_shuffled), 1)
        fixture[name] = {"state": base64.b64encode(saved.save()).decode(), "rest": take(saved)}
    FIXTURE.write_text(json.dumps(fixture) + "\n")
