"""Checks the headrace that is installed for this Python, and prints its size and how long it takes to import."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import headrace

MOST_BYTES = 30_000_000
# What every manylinux system has.
SYSTEM_LIBRARIES = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++", "libz"}


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def import_seconds(module: str) -> float:
    code = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    return float(output(sys.executable, "-c", code))


package = Path(headrace.__file__).resolve().parent
distribution = importlib.metadata.distribution("headrace")
files = [Path(file.locate()) for file in distribution.files]

size = sum(file.stat().st_size for file in files)
assert size <= MOST_BYTES, size

(extension,) = package.glob("_core.*.so")
for name, path in re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", output("ldd", extension), re.MULTILINE):
    found = Path(path).resolve()
    is_system = name.partition(".")[0] in SYSTEM_LIBRARIES and found.parts[1] in ("lib", "lib64", "usr")
    assert is_system or found.parent == package.with_name("headrace.libs"), f"{name} is {path}"

licences = distribution.metadata.get_all("License-File")
assert len(licences) > 1 and all(distribution.read_text(f"licenses/{name}") for name in licences)

sources = "".join(file.read_text(encoding="utf-8") for file in files if file.suffix == ".py")
named = re.findall(r"headrace\[(\w+)\]", sources) + re.findall(r'extras\.require\([^,]+, "(\w+)"', sources)
undeclared = set(named) - set(distribution.metadata.get_all("Provides-Extra"))
assert named and not undeclared, f"errors name extras that do not exist: {undeclared}"

# Only printed, since it depends on what else the machine is doing.
ours, numpys = map(min, zip(*((import_seconds("headrace"), import_seconds("numpy")) for _ in range(15))))
print(f"{size / 1e6:.1f} MB; imports in {ours * 1e3:.0f} ms, {ours / numpys:.2f} times NumPy's {numpys * 1e3:.0f} ms")
