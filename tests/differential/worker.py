"""Runs trials in a process of their own, so that each library has its Python and a crash costs one trial."""

from __future__ import annotations

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from trials import Job, Result, cases, run_trial


def results_of(python: str, module: str, jobs: list[Job]) -> Iterator[Result | None]:
    """The result of each job, or None where the process crashed."""
    environment = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", **os.environ}
    with tempfile.TemporaryDirectory() as folder:
        jobs_path, results_path = Path(folder, "jobs"), Path(folder, "results")
        while jobs:
            jobs_path.write_bytes(pickle.dumps(jobs))
            command = [python, "-B", __file__, module, str(jobs_path), str(results_path)]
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


def _work(module: str, jobs_path: str, results_path: str) -> None:
    tf = importlib.import_module(module)
    if module == "tensorflow":
        tf.autograph.set_verbosity(0)
    jobs = pickle.loads(Path(jobs_path).read_bytes())
    known = cases(sorted({name for name, _ in jobs}))
    with open(results_path, "wb") as results:
        for job in jobs:
            pickle.dump(run_trial(tf, known[job[0]], job), results)
            results.flush()


if __name__ == "__main__":
    _work(*sys.argv[1:])
