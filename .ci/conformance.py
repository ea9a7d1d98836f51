"""Runs the conformance corpus in the given folder, without the cases of methods that headrace lacks."""

import json
import subprocess
import sys
from pathlib import Path

UNSUPPORTED = {"cache_in_file", "iterator_checkpoint", "random_access", "save_and_load", "snapshot"}

corpus = Path(sys.argv[1])
selection = [
    f"--only={path.stem}/{case}"
    for path in sorted(corpus.glob("expected/*.json"))
    for case in json.loads(path.read_text())
    if case not in UNSUPPORTED
]
sys.exit(subprocess.run([sys.executable, corpus / "run.py", "--module=headrace", *selection]).returncode)
