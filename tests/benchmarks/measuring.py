"""Measures a stream of batches, in a process of its own."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn

# Every side is summarized by the same number of batches, since values may grow along the sequence.
SUMMARIZED_BATCHES = 8


@dataclass
class Sample:
    examples_per_s: float
    cpu_us_per_example: float  # Of the measuring process, without any that it starts.
    first_batch_s: float  # Counted from before the import.
    peak_mib: float
    layout: str  # Types and shapes of one batch.
    magnitudes: list[float]  # Mean absolute value of each component, in the first batches.

    def __str__(self) -> str:
        return (
            f"{self.examples_per_s:14,.0f}/s {self.cpu_us_per_example:10.3f} cpu-us"
            f" {self.first_batch_s:6.2f} s to first {self.peak_mib:6.0f} MiB"
        )


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments that all the benchmarks take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--sources", type=Path, required=True, help="a folder with photos/*.jpg and shakespeare.txt")
    data = Path(tempfile.gettempdir()) / "headrace-bench"
    parser.add_argument("--data", type=Path, default=data, help="where the generated inputs are kept")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--warmup", type=float, default=1.0)
    parser.add_argument("--json", type=Path, help="also write the figures here, beside those that it has")
    parser.add_argument("--page", type=Path, help="a Markdown page whose tables and chart are to be renewed")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    return parser


def peak_mib() -> float:
    """This program's own peak; `ru_maxrss` would include what it inherited from its parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _components(batch: Any) -> Sequence[Any]:
    return batch if isinstance(batch, tuple | list) else (batch,)


def measure(start: Callable[[], Iterator[Any]], args: argparse.Namespace) -> Sample:
    """`start` imports its library, and returns endless batches whose first dimension counts examples."""
    started = time.perf_counter()
    batches = start()
    batch = _components(next(batches))
    first_batch_s = time.perf_counter() - started
    import numpy as np

    layout = " ".join(f"{c.dtype}{list(c.shape)}" for c in map(np.asarray, batch))
    end = time.perf_counter() + args.warmup
    seen = []
    for _ in range(SUMMARIZED_BATCHES):
        seen.append([float(np.abs(c[:: max(1, len(c) // 16)]).mean()) for c in map(np.asarray, batch)])
        batch = _components(next(batches))
    del batch

    # Buffers filled during the summary must not count: drain them at full speed first.
    end = max(end, time.perf_counter()) + args.warmup / 2
    while time.perf_counter() < end:
        next(batches)

    count, wall, cpu = 0, time.perf_counter(), time.process_time()
    while time.perf_counter() - wall < args.seconds:
        count += len(_components(next(batches))[0])
    return Sample(
        examples_per_s=count / (time.perf_counter() - wall),
        cpu_us_per_example=(time.process_time() - cpu) / count * 1e6,
        first_batch_s=first_batch_s,
        peak_mib=peak_mib(),
        layout=layout,
        magnitudes=np.mean(seen, axis=0).tolist(),
    )


def measure_in_child(python: str, job: dict[str, Any]) -> Sample:
    """Runs this program again under `python`, with `job` as its `--child`. It ends with `report_to_parent`."""
    command = [python, *sys.argv, "--child", json.dumps(job)]
    child = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if child.returncode:
        sys.exit(f"{child.stderr[-2000:]}\n{job} failed")
    return Sample(**json.loads(child.stdout.splitlines()[-1]))


def report_to_parent(sample: Sample) -> NoReturn:
    print(json.dumps(asdict(sample)), flush=True)
    if processes := sys.modules.get("multiprocessing"):
        for worker in processes.active_children():
            worker.kill()
    os._exit(0)  # Tearing down an endless pipeline is not what is measured.


def middle(samples: Sequence[Sample]) -> Sample:
    return sorted(samples, key=lambda sample: sample.examples_per_s)[len(samples) // 2]


def summarize(title: str, runs: dict[str, list[Sample]]) -> dict[str, Any]:
    """Prints and returns the middle sample of each side."""
    for side, samples in runs.items():
        print(f"{title:14} {side:17} {middle(samples)}", flush=True)
    return {side: asdict(middle(samples)) for side, samples in runs.items()}


def check_same_job(title: str, ours: Sample, theirs: Sample) -> None:
    """A coarse guard against measuring different work."""
    pairs = zip(ours.magnitudes, theirs.magnitudes)
    if ours.layout != theirs.layout or any(abs(a - b) > 0.3 * max(a, b) for a, b in pairs):
        sys.exit(f"{title}: outputs differ: {ours!r} against {theirs!r}")


class Figures:
    """Results by mode and name. Each goes to the JSON file at once, so that a run may be made in parts."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.sections: dict[str, dict[str, Any]] = json.loads(path.read_text()) if path and path.exists() else {}

    def add(self, mode: str, name: str, result: dict[str, Any]) -> None:
        self.sections.setdefault(mode, {})[name] = result
        if self._path is not None:
            self._path.write_text(json.dumps(self.sections, indent=1) + "\n")
