"""The PEP 517 backend: builds the extension with Bazel, and bundles its libraries with auditwheel."""

from __future__ import annotations

import base64
import hashlib
import io
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
STEM = f"{PROJECT['name']}-{PROJECT['version']}"
LICENSES = ["LICENSE", *sorted(f"third_party/licenses/{path.name}" for path in ROOT.glob("third_party/licenses/*"))]

# The start of each bundled library's name, and its file in third_party/licenses.
_LICENSE_OF = {
    "libFLAC": "flac",
    "libLerc": "lerc",
    "libabsl_": "abseil",
    "libbz2": "bzip2",
    "libdeflate": "libdeflate",
    "libgif": "giflib",
    "libhwy": "highway",
    "libisal": "isa-l",
    "libjpeg": "libjpeg-turbo",
    "liblzma": "xz",
    "libmp3lame": "lame",
    "libmpg123": "mpg123",
    "libogg": "libogg",
    "libopus": "opus",
    "libpng": "libpng",
    "libprotobuf": "protobuf",
    "libre2": "re2",
    "libsharpyuv": "libwebp",
    "libsimdjson": "simdjson",
    "libsndfile": "libsndfile",
    "libtiff": "libtiff",
    "libutf8_validity": "utf8_range",
    "libutf8proc": "utf8proc",
    "libvorbis": "libvorbis",
    "libwebp": "libwebp",
    "libxxhash": "xxhash",
    "libz-": "zlib",
    "libzstd": "zstd",
}


def _run(*command: str | Path, **variables: str) -> str:
    # pip isolates this interpreter through variables that would break the toolchain's own.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    result = subprocess.run(command, cwd=ROOT, env=environment | variables, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(f"headrace: {Path(command[0]).name} failed; its messages are above.")
    return result.stdout.strip()


def _metadata() -> bytes:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", PROJECT["name"]),
        ("Version", PROJECT["version"]),
        ("Summary", PROJECT["description"]),
        ("License-Expression", PROJECT["license"]),
        *(("License-File", name) for name in LICENSES),
        ("Requires-Python", PROJECT["requires-python"]),
        *(("Requires-Dist", requirement) for requirement in PROJECT["dependencies"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    for extra, requirements in PROJECT["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        fields += [("Requires-Dist", f'{requirement}; extra == "{extra}"') for requirement in requirements]
    return "".join(f"{name}: {value}\n" for name, value in fields).encode() + b"\n" + (ROOT / "README.md").read_bytes()


def _package_files(scratch: Path) -> dict[str, bytes]:
    """Builds in an output base of its own, which leaves a developer's as it is. The disk cache is shared."""
    bazel = (ROOT / "tools/bazel", "--batch", f"--output_base={scratch / 'bazel'}")
    _run(*bazel, "build", "--symlink_prefix=/", "//python:headrace/_core.so", HEADRACE_PYTHON=sys.executable)
    (extension,) = (scratch / "bazel/execroot").glob("*/bazel-out/*-opt/bin/python/headrace/_core.so")
    files = {"headrace/_core" + sysconfig.get_config_var("EXT_SUFFIX"): extension.read_bytes()}
    for path in sorted((ROOT / "python/headrace").rglob("*")):
        if path.suffix in (".py", ".pyi", ".typed") and not path.name.endswith("_test.py"):
            files[path.relative_to(ROOT / "python").as_posix()] = path.read_bytes()
    return files


def _write_wheel(folder: Path, files: dict[str, bytes]) -> Path:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{python}-{python}{sys.abiflags}-linux_x86_64"
    info = f"{STEM}.dist-info"
    scripts = "".join(f"{name} = {target}\n" for name, target in PROJECT["scripts"].items())
    files = files | {
        f"{info}/METADATA": _metadata(),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: headrace\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}".encode(),
        **{f"{info}/licenses/{name}": (ROOT / name).read_bytes() for name in LICENSES},
    }
    path = folder / f"{STEM}-{tag}.whl"
    record = ""
    with zipfile.ZipFile(path, "w") as wheel:
        for name, contents in files.items():
            wheel.writestr(name, contents)
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
            record += f"{name},sha256={digest},{len(contents)}\n"
        wheel.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")
    return path


def _check_licenses(path: Path) -> None:
    starts = tuple(start for start, name in _LICENSE_OF.items() if f"third_party/licenses/{name}.txt" in LICENSES)
    with zipfile.ZipFile(path) as wheel:
        for folder, _, name in (member.rpartition("/") for member in wheel.namelist()):
            if folder.endswith(".libs") and name and not name.startswith(starts):
                sys.exit(f"headrace: the wheel bundles {name}, whose licence is not in third_party/licenses.")


def _refuse(config_settings: dict[str, Any] | None) -> None:
    if config_settings:
        sys.exit(f"headrace: the build has no settings, but was given {', '.join(config_settings)}")


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    _refuse(config_settings)
    packages = _run(ROOT / "tools/toolchain", "packages")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        plain = _write_wheel(scratch, _package_files(scratch))
        search_path = f"{packages}/bin{os.pathsep}{os.environ['PATH']}"
        # The symbol tables would take a seventh of the installed size.
        _run(f"{packages}/bin/auditwheel", "repair", "--strip", "-w", scratch / "repaired", plain, PATH=search_path)
        (wheel,) = (scratch / "repaired").iterdir()
        _check_licenses(wheel)
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: dict[str, Any] | None = None) -> str:
    """Needs a Git checkout, whose tracked files it takes."""
    _refuse(config_settings)
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        for name in filter(None, _run("git", "ls-files", "-z").split("\0")):
            archive.add(ROOT / name, f"{STEM}/{name}")
        member = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        member.size = len(_metadata())
        archive.addfile(member, io.BytesIO(_metadata()))
    return f"{STEM}.tar.gz"
