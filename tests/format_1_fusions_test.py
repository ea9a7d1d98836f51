"""Graphs and checkpoints of format 1 may hold ops that each stood for a batch and the stages before it.

testdata/format_1_fusions.json was made by running this file as a script with the package of commit 7c26345. Neither it
nor a pipeline here may change.
"""

import base64
import gzip
import itertools
import json
from pathlib import Path

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset
FIXTURE = Path(__file__).absolute().parent / "testdata" / "format_1_fusions.json"
PASSES = ["window_and_batch_fusion", "unbatch_and_batch_fusion", "batch_vectorization"]


def rows():
    return Dataset.range(90).batch(7).unbatch()


def slices():
    return Dataset.from_tensor_slices(np.arange(50))


def odd_multiples(count):
    return Dataset.range(count).map(lambda x: x * 3).filter(lambda x: x % 2 > 0)


def windows(drops, batch_drops):
    return Dataset.range(20).window(4, 2, 1, drops).flat_map(lambda window: window.batch(4, batch_drops))


PIPELINES = {
    "vectorized": lambda: odd_multiples(150).batch(8),
    "padded": lambda: Dataset.range(70).map(lambda x: tf.stack([x, x + 1])).padded_batch(8, [3]),
    "rows": lambda: rows().batch(4),
    "rows_twice": lambda: rows().batch(4, True).batch(3),
    "slices": lambda: slices().batch(6),
    "slices_twice": lambda: slices().repeat(2).batch(4).batch(3, True),
    "windows": lambda: windows(False, False),
    "whole_windows": lambda: windows(True, False),
    "whole_batches": lambda: windows(False, True),
    "in_a_function": lambda: Dataset.range(3).interleave(
        lambda x: odd_multiples(70 + x).batch(8).unbatch().batch(5), 2
    ),
    "behind_a_take": lambda: odd_multiples(300).take(99).map(lambda x: x + 1).batch(8),
}


def take(iterator, count=None):
    return [element.tolist() for element in itertools.islice(iterator, count)]


def record(dataset):
    graph = tf.data.experimental.optimize_graph_def(tf.data.experimental.to_graph_def(dataset), PASSES, [])
    assert b"AndBatch" in graph or b"_Vectorized" in graph
    iterator = dataset.as_numpy_iterator()
    first = take(iterator, 3)
    state = base64.b64encode(iterator.save()).decode()
    loaded = tf.data.experimental.from_graph_def(graph).as_numpy_iterator()
    take(loaded, 3)
    return {
        "graph": base64.b64encode(gzip.compress(graph)).decode(),
        "state": state,
        "state_of_graph": base64.b64encode(loaded.save()).decode(),
        "all": first + take(iterator),
    }


@pytest.fixture(scope="module")
def recorded():
    return json.loads(FIXTURE.read_text())


@pytest.mark.parametrize("name", PIPELINES)
def test_an_optimized_graph_loads(recorded, name):
    dataset = tf.data.experimental.from_graph_def(gzip.decompress(base64.b64decode(recorded[name]["graph"])))
    assert take(dataset.as_numpy_iterator()) == recorded[name]["all"]


@pytest.mark.parametrize("name", PIPELINES)
def test_a_checkpoint_resumes_without_a_replay_and_can_be_saved_again(recorded, name, capfd):
    state = base64.b64decode(recorded[name]["state"])
    for at in range(3, len(recorded[name]["all"]) + 1):
        iterator = PIPELINES[name]().as_numpy_iterator()
        iterator.restore(state)
        assert take(iterator, 1) == recorded[name]["all"][at : at + 1]
        state = iterator.save()
    assert "computed again" not in capfd.readouterr().err


@pytest.mark.parametrize("name", PIPELINES)
def test_a_checkpoint_of_an_optimized_graph_resumes(recorded, name):
    graph = gzip.decompress(base64.b64decode(recorded[name]["graph"]))
    for other in recorded:
        iterator = tf.data.experimental.from_graph_def(graph).as_numpy_iterator()
        state = base64.b64decode(recorded[other]["state_of_graph"])
        if other == name:
            iterator.restore(state)
            assert take(iterator) == recorded[name]["all"][3:]
        else:
            with pytest.raises(tf.errors.FailedPreconditionError, match="another pipeline"):
                iterator.restore(state)


def test_options_may_name_the_pass_that_is_gone():
    graph = tf.data.experimental.optimize_graph_def(tf.data.experimental.to_graph_def(rows().batch(50)), PASSES, [])
    options = tf.data.Options()
    options.experimental_optimization.unbatch_and_batch_fusion = False
    dataset = tf.data.experimental.from_graph_def(graph).with_options(options)
    assert take(dataset.as_numpy_iterator()) == [[*range(50)], [*range(50, 90)]]


if __name__ == "__main__":
    lines = (
        f"{json.dumps(name)}:{json.dumps(record(make()), separators=(',', ':'))}" for name, make in PIPELINES.items()
    )
    FIXTURE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
