#!/usr/bin/env python3
"""Measures AUTOTUNE against a grid search of fixed values, on eight kinds of pipeline.

    python tests/benchmarks/autotune.py [--peer-python PYTHON_WITH_TENSORFLOW] [--simulator SWEEP] [NAME ...]

A tuned rate is taken from 1.5 s after the first request, or from 3 s after the workload changes.
Each figure is that rate over the best of the grid. Run it on an idle machine.
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

AUTOTUNE = -1
ALGORITHMS = ("DEFAULT", "HILL_CLIMB", "GRADIENT_DESCENT", "MAX_PARALLELISM", "STAGE_BASED")
CPUS = len(os.sched_getaffinity(0))
FEW = sorted({1, CPUS, 2 * CPUS})
SETTLE, RESETTLE, MEASURE = 1.5, 3.0, 1.5


@dataclasses.dataclass
class Clock:
    changed: bool = False


def compute(tf: Any, size: Any = 20_000) -> Callable[[Any], Any]:
    """Native work in proportion to `size`, which may be a function of the element."""

    def work(x: Any) -> Any:
        values = tf.cast(tf.range(size(x) if callable(size) else size), tf.float32) + tf.cast(x % 7, tf.float32)
        for _ in range(8):
            values = tf.sin(values) + 1
        return x + tf.cast(values[-1] * 0, tf.int64)

    return work


def wait(tf: Any, seconds: Callable[[int], float]) -> Callable[[Any], Any]:
    def sleep(x: Any) -> Any:
        time.sleep(seconds(int(x)))
        return x

    return lambda x: tf.ensure_shape(tf.numpy_function(sleep, [x], tf.int64), [])


def numbers(tf: Any) -> Any:
    return tf.data.Dataset.range(1 << 40)


def compute_bound(tf: Any, clock: Clock, calls: int) -> Any:
    return numbers(tf).map(compute(tf), calls).batch(8)


def waiting(tf: Any, clock: Clock, calls: int) -> Any:
    return numbers(tf).map(wait(tf, lambda _: 0.04), calls).batch(8)


def mixed(tf: Any, clock: Clock, waits: int, computes: int) -> Any:
    fetched = numbers(tf).map(wait(tf, lambda _: 0.01), waits, name="fetch")
    return fetched.map(compute(tf), computes, name="compute").batch(8)


def skewed(tf: Any, clock: Clock, calls: int) -> Any:
    return numbers(tf).map(compute(tf, lambda x: tf.where(x % 50 == 0, 200_000, 4_000)), calls).batch(8)


def very_cheap(tf: Any, clock: Clock, calls: int | None) -> Any:
    return numbers(tf).map(lambda x: x + 1, calls).batch(1024)


def nested_interleave(tf: Any, clock: Clock, outer: int, inner: int) -> Any:
    def shard(_: Any) -> Any:
        return tf.data.Dataset.range(1 << 20).map(wait(tf, lambda _: 0.01))

    def group(_: Any) -> Any:
        return tf.data.Dataset.range(8).interleave(shard, 8, num_parallel_calls=inner)

    return tf.data.Dataset.range(4).interleave(group, 4, num_parallel_calls=outer).batch(8)


def slow_consumer(tf: Any, clock: Clock, calls: int) -> Any:
    return numbers(tf).map(wait(tf, lambda _: 0.01), calls).batch(16)


def changing(tf: Any, clock: Clock, waits: int, computes: int) -> Any:
    fetched = numbers(tf).map(wait(tf, lambda _: 0.05 if clock.changed else 0.0005), waits, name="fetch")
    return fetched.map(compute(tf, 40_000), computes, name="compute").batch(8)


# Each pipeline's grid, and the seconds that its consumer spends on an element.
PIPELINES: dict[Callable[..., Any], tuple[list[Sequence[int | None]], float]] = {
    compute_bound: ([FEW], 0),
    waiting: ([[16, 64, 256]], 0),
    mixed: ([[16, 64, 256], FEW[1:]], 0),
    skewed: ([FEW], 0),
    very_cheap: ([[None, 1, CPUS]], 0),
    nested_interleave: ([[1, 4], [2, 8]], 0),
    slow_consumer: ([[4, 16, 64]], 0.02),
    changing: ([[16, 64, 256], [CPUS]], 0),
}


def measure(tf: Any, pipeline: Callable[..., Any], values: Sequence[int | None], algorithm: str | None) -> float:
    """Examples a second. With no algorithm the values are fixed, and need less time to settle."""
    clock = Clock(changed=algorithm is None)
    options = tf.data.Options()
    if algorithm is not None:
        options.autotune.autotune_algorithm = tf.data.experimental.AutotuneAlgorithm[algorithm]
    if None in values:
        options.experimental_optimization.map_parallelization = False
    dataset = pipeline(tf, clock, *values).prefetch(AUTOTUNE if algorithm else 2)
    batches = dataset.with_options(options).as_numpy_iterator()
    pause = PIPELINES[pipeline][1]

    def read(seconds: float) -> float:
        times, count, end = [], 0, time.perf_counter() + seconds
        while not times or times[-1] < end:
            count = len(next(batches))
            times.append(time.perf_counter())
            if pause:
                time.sleep(pause)
        # Elements come in bursts, which a fitted line evens out.
        return count / float(np.polyfit(np.arange(len(times)), times, 1)[0]) if len(times) > 1 else count / seconds

    read(SETTLE if algorithm else 0.3)
    if algorithm and pipeline is changing:
        clock.changed = True
        read(RESETTLE)
    return read(MEASURE)


def tuned(tf: Any, pipeline: Callable[..., Any], algorithm: str) -> float:
    return measure(tf, pipeline, [AUTOTUNE] * len(PIPELINES[pipeline][0]), algorithm)


def compare(tf: Any, pipelines: list[Callable[..., Any]], peer: dict[str, float], rounds: int) -> None:
    print(f"{'':18}{'best grid':>22}", *(f"{name:>17}" for name in ALGORITHMS), f"{'tf.data':>8}")
    for pipeline in pipelines:
        rates = {values: measure(tf, pipeline, values, None) for values in itertools.product(*PIPELINES[pipeline][0])}
        values = max(rates, key=rates.__getitem__)
        # The greatest of several noisy figures is too high, so the winner runs again, in turns with the default.
        pairs = [(measure(tf, pipeline, values, None), tuned(tf, pipeline, "DEFAULT")) for _ in range(rounds)]
        best = statistics.median(fixed for fixed, _ in pairs)
        shares = [f"{statistics.median(default / fixed for fixed, default in pairs):17.2f}"]
        shares += [f"{tuned(tf, pipeline, algorithm) / best:17.2f}" for algorithm in ALGORITHMS[1:]]
        theirs = f"{peer[pipeline.__name__] / best:8.2f}" if peer else ""
        print(f"{pipeline.__name__:18}{best:10,.0f}/s {values!s:>9}", *shares, theirs, flush=True)


def check_idle(tf: Any) -> None:
    batches = mixed(tf, Clock(), AUTOTUNE, AUTOTUNE).prefetch(AUTOTUNE).as_numpy_iterator()
    for _ in range(200):
        next(batches)
    time.sleep(4)  # Until its buffers are full and its idle threads have ended.
    before = time.process_time()
    time.sleep(2)
    print(f"While its consumer sleeps, a pipeline uses {(time.process_time() - before) / 2:.2%} of a core.")


def check_simulator(tf: Any, sweep: str) -> None:
    """Gives the simulator the costs that a report measured, and compares the rates."""
    for waits, computes in (4, 1), (64, 1), (64, CPUS), (AUTOTUNE, AUTOTUNE):
        batches = mixed(tf, Clock(), waits, computes).as_numpy_iterator()
        end = time.perf_counter() + 2
        while time.perf_counter() < end:
            next(batches)
        stages = {stage.name: stage for stage in batches.report().stages}
        del batches
        described = [
            f"{stage.cpu_nanos / 1e6},{(stage.blocked_nanos + stage.gil_nanos) / 1e6},{max(width, 0)}"
            for stage, width in ((stages["fetch"], waits), (stages["compute"], computes))
        ]
        simulated = float(subprocess.check_output([sweep, str(CPUS), "0", *described]))
        real = stages["compute"].elements_per_second
        print(f"mixed at {waits}, {computes}: {real:,.0f}/s real, {simulated:,.0f}/s simulated")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    by_name = {pipeline.__name__: pipeline for pipeline in PIPELINES}
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(by_name)}")
    parser.add_argument("--peer-python", help="a Python that has TensorFlow")
    parser.add_argument("--simulator", help="the program //tests/simulation:sweep, to check against real runs")
    parser.add_argument("--rounds", type=int, default=7, help="runs of the default, in turns with the best of the grid")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.names) - set(by_name):
        parser.error(f"there is no pipeline {', '.join(sorted(unknown))}")
    pipelines = [by_name[name] for name in args.names or by_name]
    tf = importlib.import_module("tensorflow" if args.as_peer else "headrace")
    if args.as_peer:
        print(json.dumps({pipeline.__name__: tuned(tf, pipeline, "DEFAULT") for pipeline in pipelines}), flush=True)
        os._exit(0)
    peer = {}
    if args.peer_python:
        output = subprocess.check_output([args.peer_python, __file__, "--as-peer", *args.names])
        peer = json.loads(output.splitlines()[-1])
    compare(tf, pipelines, peer, args.rounds)
    check_idle(tf)
    if args.simulator:
        check_simulator(tf, args.simulator)


if __name__ == "__main__":
    main()
