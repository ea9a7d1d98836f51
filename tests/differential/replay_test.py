"""Compares headrace with the results of TensorFlow that record.py wrote down. Needs no TensorFlow."""

import dataclasses
import functools
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace

sys.path.insert(0, str(Path(__file__).parent))  # The tool's modules import each other as a script's do.

import recordings
from compare import compare, has_values
from draw import ALL, Trial
from known_differences import UNKNOWN_SIZES
from trials import cases, run_trial

CASES = cases(["*"])
RECORD = "tools/test_integrations --python tests/differential/record.py"

read = functools.cache(recordings.read)


def with_ranks_only(result):
    shapes, values = result["outcomes"]["traced"][1]
    ranks = [shape and [None] * len(shape) for shape in shapes]
    return result | {"outcomes": result["outcomes"] | {"traced": ["value", [ranks, values]]}}


def replay(name, case, recording):
    """Raises AssertionError unless `case` agrees with its recording."""
    assert recording, f"{name} has no recording. Make it with:\n    {RECORD} {name}"
    differences, with_values = [], 0
    for seed, theirs in recording["trials"].items():
        ours = recordings.abridged(run_trial(headrace, case, (name, int(seed))))
        if ours["inputs"] != theirs["inputs"]:
            raise AssertionError(
                f"The recording of {name} is stale: seed {seed} now draws other inputs. If the case has changed, run:\n"
                f"    {RECORD} {name}\n"
                "If not, its inputs depend on the Python, the NumPy or the machine, and it needs mending."
            )
        verdict, difference = compare(theirs, ours)
        if (name, int(seed)) in UNKNOWN_SIZES:
            assert verdict == "failed", f"{name} agrees with seed {seed}. Remove it from known_differences.py."
            verdict, difference = compare(with_ranks_only(theirs), ours)
        if verdict == "failed":
            differences.append(f"--seed {seed}, {difference}")
        with_values += has_values(theirs)
    if differences:
        heading = f"{name} differs from TensorFlow {recording['tensorflow']} in {len(differences)} trials:"
        raise AssertionError("\n".join([heading, *differences[:3]]))
    assert with_values, f"No recorded trial of {name} gives values both eagerly and traced, so it compares too little."


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_tensorflow(name):
    replay(name, CASES[name], read(name.partition("/")[0]).get(name))
    if unknown := [size for (case, _), size in UNKNOWN_SIZES.items() if case == name]:
        pytest.xfail(f"While tracing, headrace does not know {'; '.join(unknown)}.")


def test_each_recording_has_its_case():
    gone = [name for family in recordings.families() for name in read(family) if name not in CASES]
    assert not gone, f"These cases are gone. Recording any other drops them:\n    {RECORD} {next(iter(CASES))}"


def test_each_known_difference_is_of_a_recorded_trial():
    assert [(name, seed) for name, seed in UNKNOWN_SIZES if name not in CASES or seed not in recordings.SEEDS] == []


# The rest checks the replay itself, on small cases for which headrace stands in for TensorFlow.


@pytest.fixture
def recorded(tmp_path):
    def record(case):
        result = recordings.abridged(run_trial(headrace, case, ("made/up", 0)))
        trial = {key: result[key] for key in ("inputs", "outcomes")}
        recordings.write("made", {"made/up": {"tensorflow": "0", "trials": {"0": trial}}}, tmp_path)
        return recordings.read("made", tmp_path)["made/up"]

    return record


def giving(values, tolerance=None):
    return lambda tf, draw: Trial(lambda: tf.constant(values), tolerance=tolerance)


@pytest.mark.parametrize("dtype", ALL)
def test_a_file_keeps_values_exactly(dtype, recorded):
    def case(tf, draw):
        return Trial(tf.identity, [draw.array([5, 12], dtype, extremes=True)], tolerance=(0, 0))

    replay("made/up", case, recorded(case))


@pytest.mark.parametrize(
    ("theirs", "ours", "tolerance"),
    [
        (np.float32([1, 2]), np.float32([1, 2.001]), None),
        (np.float32([1, 2]), np.float64([1, 2]), None),
        (np.ones([20, 30]), np.ones([30, 20]), None),
        (np.ones(600), np.ones(600) * 1.001, None),
        (np.arange(600) < 0, np.arange(600) == 301, None),
        (np.zeros(600), (np.arange(600) == 301) * 1e-30, (0, 0)),
    ],
    ids=["value", "dtype", "shape", "sample", "one of many", "one of many exact floats"],
)
def test_a_difference_is_found(theirs, ours, tolerance, recorded):
    with pytest.raises(AssertionError, match="differs from TensorFlow"):
        replay("made/up", giving(ours, tolerance), recorded(giving(theirs, tolerance)))


def test_a_sample_has_the_tolerance_of_its_trial(recorded):
    replay("made/up", giving(np.ones(600) * 1.001, (0.01, 0)), recorded(giving(np.ones(600), (0.01, 0))))


def test_other_inputs_or_arguments_make_a_recording_stale(recorded):
    def case(tf, draw, names=("abs",)):
        return Trial(getattr(tf, draw.choice(names)), [np.int32(1)])

    def with_other_inputs(tf, draw):
        return dataclasses.replace(case(tf, draw), inputs=[np.int32(-1)])

    for changed in with_other_inputs, functools.partial(case, names=("sign",)):
        with pytest.raises(AssertionError, match="is stale(?s:.*)record.py made/up"):
            replay("made/up", changed, recorded(case))


def test_a_case_without_a_recording_names_the_command():
    with pytest.raises(AssertionError, match="record.py made/up"):
        replay("made/up", giving(1), None)


@pytest.mark.parametrize("values", [[], [[1], [2, 3]]], ids=["empty", "refused"])
def test_a_case_must_give_values(values, recorded):
    with pytest.raises(AssertionError, match="compares too little"):
        replay("made/up", giving(values), recorded(giving(values)))
