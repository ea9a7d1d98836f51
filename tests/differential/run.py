#!/usr/bin/env python3
"""Compares headrace with TensorFlow on ops whose arguments are drawn at random.

    python tests/differential/run.py --peer-python PYTHON_WITH_TENSORFLOW [--trials N] [--seed S] [PATTERN ...]

A case is a function `name(tf, draw)` in cases_<family>.py that returns a Trial, and a pattern is a
glob over `family/name`. Every trial runs eagerly; every fourth is also traced, with some sizes
unknown. Both libraries must give the same values, or both fail. headrace must know every static size
that TensorFlow knows, and with --exact-shapes no other. Where TensorFlow crashes or has no kernel for
the dtype, the trial is counted as skipped. A case that never gives values compares nothing, and is named.

record.py writes TensorFlow's results down for some seeds, and replay_test.py compares with those.
"""

from __future__ import annotations

import argparse
import collections
import sys

from compare import compare
from trials import cases
from worker import results_of


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has TensorFlow")
    parser.add_argument("--trials", type=int, default=20, help="for each case")
    parser.add_argument("--seed", type=int, default=0, help="of the first trial")
    parser.add_argument("--exact-shapes", action="store_true", help="fail where headrace knows more sizes")
    args = parser.parse_args()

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
