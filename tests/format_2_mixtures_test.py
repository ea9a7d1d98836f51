"""Checkpoints of packed rows, and of mixtures that have changed, resume in every later release.

testdata/format_2_mixtures.json was made by running this file as a script. Neither it nor a pipeline here may change.
"""

import base64
import itertools
import json
from pathlib import Path

import pytest

import headrace as tf

Dataset = tf.data.Dataset
FIXTURE = Path(__file__).absolute().parent / "testdata" / "format_2_mixtures.json"
LATER_STAGES = {
    "split": lambda mixed: mixed.pack(5).map(lambda row: row["tokens"]).shuffle(6),
    "fit": lambda mixed: mixed.pack(5, "best_fit", open_rows=3).map(lambda row: row["tokens"]).for_rank(0, 1, 2),
    "sizes": lambda mixed: mixed.batch_by_size(tf.size, 6),
}


def job(later, weights):
    starts = {"a": 100, "b": 200, "c": 300}
    numbers = {name: Dataset.range(starts[name], starts[name] + 60).shuffle(4) for name in weights}
    sources = {name: each.map(lambda n: tf.fill([1 + n % 3], n)) for name, each in numbers.items()}
    return LATER_STAGES[later](Dataset.mix(sources, weights, tf.size)).as_numpy_iterator()


def restored(later, weights, state):
    iterator = job(later, weights)
    iterator.restore(state, allow={"weights"})
    return iterator


def take(iterator, count=None):
    return [element.tolist() for element in itertools.islice(iterator, count)]


def rest_of(later, state):
    return take(restored(later, {"a": 1, "b": 1, "c": 1}, state))


def record(later):
    """The state is from just after a change, and holds the place of a source that is left out."""
    take(iterator := job(later, {"a": 1, "b": 2, "c": 0}), 3)
    take(iterator := restored(later, {"a": 3, "b": 1}, iterator.save()), 1)
    return {"state": base64.b64encode(iterator.save()).decode(), "rest": rest_of(later, iterator.save())}


@pytest.mark.parametrize("later", LATER_STAGES)
def test_it_resumes(later):
    recorded = json.loads(FIXTURE.read_text())[later]
    assert rest_of(later, base64.b64decode(recorded["state"])) == recorded["rest"]


if __name__ == "__main__":
    FIXTURE.write_text(json.dumps({later: record(later) for later in LATER_STAGES}, separators=(",", ":")) + "\n")
