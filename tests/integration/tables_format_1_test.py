"""The checkpoints and pickles of tables that the release which wrote format 1 stored must stay usable.

tables_format_1.json was made by running this file as a script with the package of commit 7c26345. No later version can
make it again, so neither it nor a pipeline here may change. It holds the files too, since their sizes count.
"""

import base64
import datetime
import json
import os
import pickle
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace as tf

FIXTURE = Path(__file__).absolute().with_name("tables_format_1.json")
FILE_TIME = 1_700_000_000
SCHEMA = pa.schema({"at": pa.timestamp("ms"), "meta": pa.struct({"w": pa.float32()}), "__index_level_0__": pa.int64()})
DEFAULTS = {"meta.w": 0.5}


def table(start):
    numbers = range(start, start + 6)
    times = [datetime.datetime(2024, 5, 1 + i) for i in numbers]
    return pa.table([times, [{"w": i or None} for i in numbers], list(numbers)], schema=SCHEMA)


PIPELINES = {
    "parquet": lambda: tf.data.ParquetDataset("*.parquet", defaults=DEFAULTS).shuffle(3, 1),
    "schema": lambda: tf.data.ParquetDataset("*.parquet", ["at"], schema=SCHEMA, num_parallel_reads=2),
    "arrow": lambda: tf.data.ArrowDataset("0.arrow", ["meta.w", "at"], DEFAULTS).global_shuffle(1),
}


def take(iterator):
    return [[value.item() for value in tf.nest.flatten(row)] for row in iterator]


def place(files):
    for name, contents in files.items():
        Path(name).write_bytes(base64.b64decode(contents))
        os.utime(name, (FILE_TIME, FILE_TIME))


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fixture = json.loads(FIXTURE.read_text())
    place(fixture["files"])
    return fixture


@pytest.mark.parametrize("name", PIPELINES)
def test_a_checkpoint_resumes(recorded, name):
    iterator = PIPELINES[name]().as_numpy_iterator()
    iterator.restore(base64.b64decode(recorded[name]["state"]))
    assert take(iterator) == recorded[name]["rest"]


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pickle_gives_its_elements(recorded, name):
    dataset = pickle.loads(base64.b64decode(recorded[name]["pickle"]))
    assert sorted(take(dataset.as_numpy_iterator())) == recorded[name]["all"]


def write_fixture():
    def encoded(data):
        return base64.b64encode(data).decode()

    for number in range(2):
        pq.write_table(table(6 * number), f"{number}.parquet", row_group_size=4, write_statistics=False)
    with pa.ipc.new_stream("0.arrow", SCHEMA) as writer:
        writer.write_table(table(0), 4)
    fixture = {"files": {path.name: encoded(path.read_bytes()) for path in sorted(Path().iterdir())}}
    place(fixture["files"])
    for name, make in PIPELINES.items():
        iterator = make().as_numpy_iterator()
        next(iterator), next(iterator), next(iterator)
        fixture[name] = {
            "state": encoded(iterator.save()),
            "rest": take(iterator),
            "pickle": encoded(pickle.dumps(make(), 4)),
            "all": sorted(take(make().as_numpy_iterator())),
        }
    FIXTURE.write_text("{\n" + ",\n".join(f"{json.dumps(k)}:{json.dumps(v)}" for k, v in fixture.items()) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_fixture()
