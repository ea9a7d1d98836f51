#!/usr/bin/env python3
"""Times ops beside TensorFlow's on one core, at the shapes that pipelines use, and lists the worst ratios.

Each op is the function of a sequential map. Each side's time for a map that does nothing is taken off.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import time
from typing import Any

from sweep_cases import Case, cases

# Shorter times are lost in those of the map around them.
LEAST_SECONDS = 1e-6


def seconds_each(tf: Any, case: Case, seconds: float) -> float:
    """The best of three runs that last about `seconds`."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    calls = tf.data.Dataset.from_tensors(case.inputs).repeat().map(case.function).with_options(options)
    # Results never reach Python, but for one of each run.
    marks = calls.enumerate().filter(lambda index, _: index % case.stride == 0).map(lambda index, _: index)
    steps = marks.as_numpy_iterator()
    next(steps)
    best = float("inf")
    for _ in range(3):
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            next(steps)
            count += case.stride
        best = min(best, elapsed / count)
    return best


def serve(library: str, seconds: float) -> None:
    """Answers each name on the standard input with its time."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    tf = importlib.import_module(library)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    by_name = {case.name: case for case in cases(tf)}
    idle: dict[int, list[float]] = {case.stride: [] for case in by_name.values()}
    print(json.dumps(list(by_name)), flush=True)
    for number, line in enumerate(sys.stdin):
        case = by_name[json.loads(line)]
        # One measurement at a busy moment would be taken off every case.
        if len(idle[case.stride]) < 3 or number % 20 == 0:
            idle[case.stride].append(seconds_each(tf, Case("", lambda x: -x, (1,), case.stride), seconds))
        print(max(LEAST_SECONDS, seconds_each(tf, case, seconds) - min(idle[case.stride])), flush=True)


class Side:
    def __init__(self, python: str, library: str) -> None:
        command = [python, *sys.argv, "--child", library]
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.names: list[str] = self._answer()

    def _answer(self) -> Any:
        assert self._child.stdout
        return json.loads(self._child.stdout.readline() or sys.exit("a side has failed"))

    def time(self, name: str) -> float:
        print(json.dumps(name), file=self._child.stdin, flush=True)
        return float(self._answer())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases to run")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has TensorFlow")
    parser.add_argument("--seconds", type=float, default=0.01, help="the length of each run")
    parser.add_argument("--worst", type=int, default=30, help="how many cases to list")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return serve(args.child, args.seconds)

    ours, theirs = Side(sys.executable, "headrace"), Side(args.peer_python, "tensorflow")
    times = {name: (ours.time(name), theirs.time(name)) for name in ours.names if re.search(args.pattern, name)}
    ratios = {name: own / other for name, (own, other) in times.items()}
    print("| Case | headrace, µs | TensorFlow, µs | Ratio |\n|---|--:|--:|--:|")
    for name in sorted(ratios, key=ratios.__getitem__, reverse=True)[: args.worst]:
        print(f"| `{name}` | {times[name][0] * 1e6:,.0f} | {times[name][1] * 1e6:,.0f} | {ratios[name]:.2f} |")
    behind = sum(ratio > 1.25 for ratio in ratios.values())
    median = statistics.median(ratios.values())
    print(f"\nOf {len(ratios)} cases, the median ratio is {median:.2f}, and {behind} are over 1.25.")


if __name__ == "__main__":
    main()
