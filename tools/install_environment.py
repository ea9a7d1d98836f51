"""Installs packages from conda-forge into a new folder, for tools/toolchain on a machine that has no conda.

    python3 tools/install_environment.py CACHE PREFIX PACKAGE...

It needs nothing but Python 3.10 or later, not even pip. The installer, py-rattler, is one wheel that it unpacks itself.
"""

from __future__ import annotations

import asyncio
import hashlib
import importlib
import io
import os
import sys
import tempfile
import urllib.request
import zipfile
from pathlib import Path

WHEEL = (
    "https://files.pythonhosted.org/packages/f4/19/91e7f1bc8a3714efa901f45b1abec19eac22bdf1a6ec5fe7fb900703d81a/"
    "py_rattler-0.30.0-cp310-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl"
)
WHEEL_SHA256 = "01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d"


def unpack_installer(folder: str) -> None:
    with urllib.request.urlopen(WHEEL, timeout=180) as response:
        wheel = response.read()
    if hashlib.sha256(wheel).hexdigest() != WHEEL_SHA256:
        sys.exit(f"headrace: {WHEEL} does not have the pinned checksum")
    zipfile.ZipFile(io.BytesIO(wheel)).extractall(folder)


async def install(cache: Path, prefix: Path, packages: list[str]) -> None:
    rattler = importlib.import_module("rattler")
    platform = os.environ.get("CONDA_SUBDIR", "linux-64")
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        platforms=[platform, "noarch"],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
        add_pip_as_python_dependency=True,
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=sys.stderr.isatty())


def main(cache: str, prefix: str, *packages: str) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036  (This is the system's Python, not the package's.)
        sys.exit("headrace: installing the toolchain needs Python 3.10 or later, or else micromamba on PATH")
    with tempfile.TemporaryDirectory() as folder:
        unpack_installer(folder)
        sys.path.insert(0, folder)
        asyncio.run(install(Path(cache), Path(prefix), list(packages)))


if __name__ == "__main__":
    main(*sys.argv[1:])
