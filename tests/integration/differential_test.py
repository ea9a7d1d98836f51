"""The differential tool, live against TensorFlow. tests/differential/replay_test.py replays other seeds."""

import gzip
import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

TOOL = Path(__file__).parents[1] / "differential"


def run(script, *arguments):
    command = [sys.executable, TOOL / script, *arguments]
    process = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
    assert process.returncode == 0, process.stdout
    return process.stdout


def recorded(path):
    return json.loads(gzip.decompress(path.read_bytes()))["cases"]


def test_every_case_agrees_on_seeds_that_are_not_recorded():
    printed = run("run.py", "--seed=1000", "--trials=4")
    passed, *others = map(int, re.findall(r"\d+", printed.splitlines()[-1]))
    assert passed > 0.9 * (passed + sum(others)), printed  # The rest compared no values.


def test_the_recordings_are_of_this_tensorflow():
    versions = {each["tensorflow"] for path in TOOL.glob("recorded/*.json.gz") for each in recorded(path).values()}
    assert versions == {importlib.metadata.version("tensorflow-cpu")}, "Run tests/differential/record.py."


def test_recording_a_case_again_restores_it_and_keeps_the_others(tmp_path):
    # Tables compute nothing, so their results are the same on every CPU.
    committed, copy = recorded(TOOL / "recorded/lookup.json.gz"), tmp_path / "lookup.json.gz"
    outdated = dict(committed)
    outdated["lookup/gone"] = outdated.pop("lookup/hash_table")
    copy.write_bytes(gzip.compress(json.dumps({"format": 1, "cases": outdated}).encode()))
    run("record.py", f"--folder={tmp_path}", "lookup/hash_table")
    assert recorded(copy) == committed
