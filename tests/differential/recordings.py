"""The format of TensorFlow's recorded results, in recorded/<family>.json.gz.

    {"format": 1, "cases": {"<family>/<name>": {"tensorflow": VERSION, "trials": {SEED: TRIAL}}}}

A trial has the digest of its "inputs", and its "outcomes" by mode. A tensor in them is an object with "dtype",
"shape" and "values": little-endian bytes in base64, or a list of strings in Latin-1.
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from compare import Tolerance, tolerance_for
from trials import HERE, TRACED_EVERY, Result

FOLDER = HERE / "recorded"
FORMAT = 1
SEEDS = range(0, 16 * TRACED_EVERY, TRACED_EVERY)  # So each is traced too.

_MOST_VALUES = 384  # Of one tensor.
_STRIDE = 1_000_003  # A prime, so that a sample does not fall in step with rows or channels.

Recording = dict[str, Any]  # Of one case.


def abridged(result: Result) -> Result:
    """What is recorded of a result, and so what the replay compares.

    Of an error that is its class, since a message may hold paths. Of a large tensor it is the dtype, the shape, a
    sample of the values and, where they must be equal, a digest of them all.
    """
    outcomes = {}
    for mode, (kind, details) in result["outcomes"].items():
        if kind != "value":
            outcomes[mode] = [kind, details.partition(":")[0]]
        elif mode == "traced":
            outcomes[mode] = [kind, [details[0], _sampled(details[1], result["tolerance"])]]
        else:
            outcomes[mode] = [kind, _sampled(details, result["tolerance"])]
    return result | {"outcomes": outcomes}


def _sampled(value: Any, tolerance: Tolerance | None) -> Any:
    if isinstance(value, list):
        return [_sampled(item, tolerance) for item in value]
    if not isinstance(value, tuple) or len(value[2]) <= _MOST_VALUES:
        return value
    dtype, shape, values = value
    bounds = tolerance_for(dtype, tolerance)
    if bounds and any(bounds):
        count, digest = _MOST_VALUES, None
    else:
        # The sample only illustrates a difference. Adding 0 makes -0.0 the 0.0 that it compares equal to.
        whole = [item + 0 for item in values] if bounds else values
        count, digest = 8, hashlib.sha256(ascii(whole).encode()).hexdigest()[:16]
    places = sorted({len(values) - 1, *(i * _STRIDE % len(values) for i in range(count - 1))})
    return [(dtype, shape, [values[place] for place in places]), digest]


def _stored_as(dtype: str) -> np.dtype[Any]:
    return np.dtype("float32" if dtype == "bfloat16" else dtype).newbyteorder("<")


def _encoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _encoded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encoded(item) for item in value]
    if not isinstance(value, tuple):
        return value
    dtype, shape, values = value
    if dtype == "string":
        values = [item.decode("latin-1") for item in values]
    else:
        values = base64.b64encode(np.array(values, _stored_as(dtype)).tobytes()).decode()
    return {"dtype": dtype, "shape": shape, "values": values}


def _decoded(fields: dict[str, Any]) -> Any:
    if "dtype" not in fields:
        return fields
    if fields["dtype"] == "string":
        values = [item.encode("latin-1") for item in fields["values"]]
    else:
        values = np.frombuffer(base64.b64decode(fields["values"]), _stored_as(fields["dtype"])).tolist()
    return fields["dtype"], tuple(fields["shape"]), values


def _path(family: str, folder: Path) -> Path:
    return folder / f"{family}.json.gz"


def families(folder: Path = FOLDER) -> list[str]:
    return sorted(path.name.partition(".")[0] for path in folder.glob("*.json.gz"))


def read(family: str, folder: Path = FOLDER) -> dict[str, Recording]:
    """By the case's name. Empty if the family has no file."""
    path = _path(family, folder)
    if not path.exists():
        return {}
    contents = json.loads(gzip.decompress(path.read_bytes()), object_hook=_decoded)
    if contents["format"] != FORMAT:
        raise ValueError(f"{path} has format {contents['format']}, not {FORMAT}. Delete it, and record it again.")
    return contents["cases"]


def write(family: str, recordings: dict[str, Recording], folder: Path = FOLDER) -> None:
    """Leaves a file that says the same untouched, whichever zlib packed it."""
    path = _path(family, folder)
    if not recordings:
        path.unlink(missing_ok=True)
        return
    contents = {"format": FORMAT, "cases": _encoded(dict(sorted(recordings.items())))}
    text = json.dumps(contents, separators=(",", ":")).encode()
    if not path.exists() or gzip.decompress(path.read_bytes()) != text:
        folder.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(text, mtime=0))
