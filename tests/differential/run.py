#!/usr/bin/env python3
"""Compares headrace with TensorFlow on ops whose arguments are drawn at random.

    python tests/differential/run.py --peer-python PYTHON_WITH_TENSORFLOW [--trials N] [--seed S] [PATTERN ...]

A case is a function `name(tf, draw)` in cases_<family>.py that returns a Trial, and a pattern is a
glob over `family/name`. Every trial runs eagerly; every fourth is also traced, with some sizes
unknown. Both libraries must give the same values, or both fail. headrace must know every static size
that TensorFlow knows, and with --exact-shapes no other. Where TensorFlow crashes or has no kernel for
the dtype, the trial is counted as skipped. A case that never gives values compares nothing, and is named.
"""

from __future__ import annotations

import argparse
import collections
import fnmatch
import importlib
import inspect
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from draw import Draw, Trial

HERE = Path(__file__).resolve().parent
TOLERANCES = {"float16": (1e-3, 1e-4), "float32": (1e-6, 1e-7), "float64": (1e-12, 1e-14)}
NO_KERNEL = ("Could not find device", "No OpKernel", "not in the list of allowed", "not in list of allowed")

Job = tuple[str, int]  # A case's name and a seed.
Outcome = tuple[str, Any]  # "value", "error" or "crash", and the details.


def cases(patterns: list[str]) -> dict[str, Any]:
    found = {}
    for path in sorted(HERE.glob("cases_*.py")):
        family = path.stem.removeprefix("cases_")
        if not any(fnmatch.fnmatch(family, pattern.partition("/")[0]) for pattern in patterns):
            continue
        for name, case in vars(importlib.import_module(path.stem)).items():
            wanted = any(fnmatch.fnmatch(f"{family}/{name}", p if "/" in p else p + "/*") for p in patterns)
            if wanted and inspect.isfunction(case) and case.__module__ == path.stem and not name.startswith("_"):
                found[f"{family}/{name}"] = case
    return found


def plain(tf: Any, value: Any) -> Any:
    """Nested lists of (dtype name, shape, values), which pickle alike under any NumPy."""
    if isinstance(value, tf.RaggedTensor):
        return ["ragged", plain(tf, value.values), plain(tf, value.row_splits)]
    if isinstance(value, tf.SparseTensor):
        return ["sparse", *plain(tf, [value.indices, value.values, value.dense_shape])]
    if isinstance(value, dict):
        return [[key, plain(tf, value[key])] for key in sorted(value)]
    if isinstance(value, (list, tuple)):
        return [plain(tf, item) for item in value]
    if not isinstance(value, tf.Tensor):
        return repr(value)
    shown = tf.cast(value, tf.float32) if value.dtype == tf.bfloat16 else value
    array = np.array(shown.numpy(), object if value.dtype == tf.string else None)
    return value.dtype.name, array.shape, array.ravel().tolist()


def traced(tf: Any, trial: Trial, draw: Draw) -> Any:
    """The static shapes and the values of the function's results, as a dataset's map."""
    tensors = tuple(map(tf.constant, trial.inputs))
    dataset = tf.data.Dataset.from_tensors((0, *tensors))
    # A second element, which is never read, makes some of the sizes unknown.
    other = [tf.zeros([size + (draw.random() < 0.3) for size in t.shape], t.dtype) for t in tensors]
    dataset = dataset.concatenate(tf.data.Dataset.from_tensors((0, *other))).take(1)
    dataset = dataset.map(lambda _, *inputs: tuple(tf.nest.flatten(trial.function(*inputs))))
    shapes = [None if spec.shape.rank is None else spec.shape.as_list() for spec in dataset.element_spec]
    return shapes, plain(tf, next(iter(dataset)))


def run_trial(tf: Any, case: Any, job: Job) -> dict[str, Any]:
    draw = Draw(f"{job[0]} {job[1]}")
    trial = case(tf, draw)
    modes = {"eager": lambda: plain(tf, trial.function(*map(tf.constant, trial.inputs)))}
    if job[1] % 4 == 0:
        modes["traced"] = lambda: traced(tf, trial, draw)
    outcomes = {}
    for mode, run in modes.items():
        try:
            outcomes[mode] = ("value", run())
        except Exception as error:
            outcomes[mode] = ("error", f"{type(error).__name__}: {error}")
    shown = [f"{np.asarray(x).dtype}{list(np.shape(x))} {np.asarray(x).tolist()!r:.200}" for x in trial.inputs]
    return {"outcomes": outcomes, "tolerance": trial.tolerance, "arguments": "; ".join([*shown, trial.note])}


def work(module: str, jobs_path: str, results_path: str) -> None:
    warnings.simplefilter("ignore")
    tf = importlib.import_module(module)
    if module == "tensorflow":
        tf.autograph.set_verbosity(0)
    jobs = pickle.loads(Path(jobs_path).read_bytes())
    known = cases(sorted({name for name, _ in jobs}))
    with open(results_path, "wb") as results:
        for job in jobs:
            pickle.dump(run_trial(tf, known[job[0]], job), results)
            results.flush()


def results_of(python: str, module: str, jobs: list[Job]) -> Iterator[dict[str, Any] | None]:
    """The result of each job, or None where the process crashed."""
    environment = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", **os.environ}
    with tempfile.TemporaryDirectory() as folder:
        jobs_path, results_path = Path(folder, "jobs"), Path(folder, "results")
        while jobs:
            jobs_path.write_bytes(pickle.dumps(jobs))
            command = [python, "-B", __file__, "--worker", module, str(jobs_path), str(results_path)]
            process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            if process.returncode > 0:
                sys.exit(f"{process.stderr[-3000:]}\nThe cases could not be run on {module}.")
            with results_path.open("rb") as results:
                while results.peek(1):
                    yield pickle.load(results)
                    jobs = jobs[1:]
            if jobs:
                yield None
                jobs = jobs[1:]


def same(want: Any, got: Any, tolerance: tuple[float, float] | None) -> bool:
    if isinstance(want, list) and isinstance(got, list):
        return len(want) == len(got) and all(same(a, b, tolerance) for a, b in zip(want, got))
    if not (isinstance(want, tuple) and isinstance(got, tuple) and want[:2] == got[:2]):
        return bool(want == got)
    name = {"complex64": "float32", "complex128": "float64", "bfloat16": "float16"}.get(want[0], want[0])
    if name in TOLERANCES or (tolerance and name.startswith("uint")):
        return bool(np.allclose(got[2], want[2], *(tolerance or TOLERANCES[name]), equal_nan=True))
    return bool(want == got)


def knows_as_much(ours: list[int | None] | None, theirs: list[int | None] | None) -> bool:
    if ours is None or theirs is None:
        return theirs is None
    return len(ours) == len(theirs) and all(want in (None, got) for got, want in zip(ours, theirs))


def compare(theirs: dict[str, Any] | None, ours: dict[str, Any] | None, exact_shapes: bool) -> tuple[str, str]:
    """The verdict ("passed", "both refused", "skipped" or "failed"), and what differs."""
    if ours is None:
        return "failed", "headrace crashed"
    if theirs is None:
        return "skipped", ""
    for mode, (kind, want) in theirs["outcomes"].items():
        our_kind, got = ours["outcomes"][mode]
        if kind == "error" and any(text in want for text in NO_KERNEL):
            return "skipped", ""
        agree = kind == our_kind
        if agree and kind == "value" and mode == "traced":
            agree = want[0] == got[0] if exact_shapes else all(map(knows_as_much, got[0], want[0]))
            want, got = (want[1], got[1]) if agree else (want[0], got[0])
        if not agree or (kind == "value" and not same(want, got, ours["tolerance"])):
            return "failed", f"{mode}: {ours['arguments']}\n    TensorFlow {want!r:.400}\n    headrace   {got!r:.400}"
    return "passed" if theirs["outcomes"]["eager"][0] == "value" else "both refused", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has TensorFlow")
    parser.add_argument("--trials", type=int, default=20, help="for each case")
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--exact-shapes", action="store_true", help="fail where headrace knows more sizes")
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        work(*args.worker)
        return 0

    jobs = [(name, args.seed + trial) for name in cases(args.patterns) for trial in range(args.trials)]
    theirs = results_of(args.peer_python, "tensorflow", jobs)
    ours = results_of(sys.executable, "headrace", jobs)
    verdicts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for (name, seed), their_result, our_result in zip(jobs, theirs, ours):
        verdict, difference = compare(their_result, our_result, args.exact_shapes)
        verdicts[name][verdict] += 1
        if difference and verdicts[name][verdict] <= 2:
            print(f"{name} --seed {seed}: {difference}")
    for name, counts in verdicts.items():
        if not counts["passed"] + counts["failed"]:
            print(f"{name}: no trial gave values")
    total = sum(verdicts.values(), collections.Counter())
    print(", ".join(f"{total[verdict]} {verdict}" for verdict in ("passed", "both refused", "failed", "skipped")))
    return 1 if total["failed"] or not jobs else 0


if __name__ == "__main__":
    sys.exit(main())
