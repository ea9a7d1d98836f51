#!/usr/bin/env python3
"""Records TensorFlow's results, which replay_test.py compares headrace with where there is no TensorFlow.

    tools/test_integrations --python tests/differential/record.py [PATTERN ...]

A pattern is a glob over `family/name`. Other cases keep their recordings, and those that are gone lose them.
A trial in which TensorFlow crashes is left out.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import recordings
from trials import cases
from worker import results_of


def record(python: str, names: list[str]) -> dict[str, recordings.Recording]:
    jobs = [(name, seed) for name in names for seed in recordings.SEEDS]
    made: dict[str, recordings.Recording] = {}
    for (name, seed), result in zip(jobs, results_of(python, "tensorflow", jobs)):
        if result is None:
            print(f"{name} --seed {seed}: TensorFlow crashed")
            continue
        trials = made.setdefault(name, {"tensorflow": result["version"], "trials": {}})["trials"]
        trials[str(seed)] = {"inputs": result["inputs"], "outcomes": recordings.abridged(result)["outcomes"]}
    return made


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has TensorFlow")
    parser.add_argument("--folder", type=Path, default=recordings.FOLDER, help="of the recordings")
    args = parser.parse_args()
    for pattern in args.patterns:
        if not cases([pattern]):
            parser.error(f"no case matches {pattern!r}")

    made = record(args.peer_python, list(cases(args.patterns)))
    for family in {name.partition("/")[0] for name in made} | set(recordings.families(args.folder)):
        known = recordings.read(family, args.folder) | made
        recordings.write(family, {name: known[name] for name in cases([family]) if name in known}, args.folder)
    print(f"Recorded {sum(len(each['trials']) for each in made.values())} trials of {len(made)} cases.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
