#!/usr/bin/env python3
"""Checks that each image, WAV, TFRecord and CSV file under a folder gives TensorFlow's values.

    python tests/differential/files.py --peer-python PYTHON_WITH_TENSORFLOW FOLDER

Each file is read in several ways, and the values must be equal bit for bit. A reading that
TensorFlow refuses compares nothing, and is counted apart.
"""

from __future__ import annotations

import argparse
import collections
import hashlib
import importlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from trials import plain

Readings = Iterator[tuple[str, Callable[[], Any]]]


def image(tf: Any, path: str) -> Readings:
    data = tf.io.read_file(path)
    for channels in (0, 1, 3, 4):
        yield f"decode_image, {channels} channels", partial(tf.io.decode_image, data, channels)
    yield "decode_image, uint16", partial(tf.io.decode_image, data, dtype=tf.uint16)
    if tf.io.is_jpeg(data):
        yield "extract_jpeg_shape", partial(tf.io.extract_jpeg_shape, data)
        for method in ("", "INTEGER_ACCURATE"):
            for ratio in (1, 2, 8):
                yield f"decode_jpeg {method} 1/{ratio}", partial(tf.io.decode_jpeg, data, 3, ratio, dct_method=method)


def wav(tf: Any, path: str) -> Readings:
    yield "decode_wav", partial(tf.audio.decode_wav, tf.io.read_file(path))
    yield "decode_wav, fitted", partial(tf.audio.decode_wav, tf.io.read_file(path), 2, 50_000)


def tfrecord(tf: Any, path: str) -> Readings:
    records = tf.data.TFRecordDataset(path, "GZIP" if path.endswith(".gz") else "").batch(256)

    def parse() -> Any:
        # An Example reads as a SequenceExample with no feature lists.
        first = tf.train.SequenceExample.FromString(next(iter(records))[0].numpy())
        dtypes = {"bytes_list": tf.string, "float_list": tf.float32, "int64_list": tf.int64}

        def specs(features: dict[str, Any]) -> dict[str, Any]:
            kinds = {key: feature.WhichOneof("kind") for key, feature in features.items()}
            return {key: tf.io.VarLenFeature(dtypes[kind]) for key, kind in kinds.items() if kind}

        context = specs(dict(first.context.feature))
        feature_lists = first.feature_lists.feature_list
        lists = specs({key: steps.feature[0] for key, steps in feature_lists.items() if steps.feature})
        if lists:
            return [tf.io.parse_sequence_example(batch, context, lists) for batch in records]
        return [tf.io.parse_example(batch, context) for batch in records]

    yield "records", partial(list, records)
    yield "parsed", parse


def csv(tf: Any, path: str) -> Readings:
    yield "lines", partial(list, tf.data.TextLineDataset(path).batch(1024))
    make = partial(tf.data.experimental.make_csv_dataset, num_epochs=1, shuffle=False, num_rows_for_inference=None)
    yield "make_csv_dataset", lambda: list(make(path, 1024))


def reader_for(path: Path) -> Callable[[Any, str], Readings] | None:
    if "tfrecord" in path.name:
        return tfrecord
    readers = {".wav": wav, ".csv": csv, **dict.fromkeys((".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp"), image)}
    return readers.get(path.suffix.lower())


def digests(tf: Any, folder: Path) -> dict[str, dict[str, str]]:
    """For each file and way to read it, a hash of the values, or "error: " and the message."""
    found: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for path in sorted(folder.rglob("*")):
        if path.is_file() and (reader := reader_for(path)):
            for name, read in reader(tf, str(path)):
                try:
                    found[str(path)][name] = hashlib.sha256(repr(plain(tf, read())).encode()).hexdigest()
                except Exception as error:
                    found[str(path)][name] = f"error: {error}"
    return found


def digests_from(python: str, module: str, folder: Path) -> dict[str, dict[str, str]]:
    command = [python, "-B", __file__, "--worker", module, str(folder)]
    environment = {"TF_CPP_MIN_LOG_LEVEL": "3", **os.environ}
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(f"{process.stderr[-3000:]}\nThe files could not be read with {module}.")
    return json.loads(process.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has TensorFlow")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        json.dump(digests(importlib.import_module(args.worker), args.folder), sys.stdout)
        return 0

    theirs = digests_from(args.peer_python, "tensorflow", args.folder)
    ours = digests_from(sys.executable, "headrace", args.folder)
    total = dict.fromkeys(("equal", "different", "refused by both", "refused by TensorFlow alone"), 0)
    for path, readings in theirs.items():
        for name, want in readings.items():
            got = ours[path].get(name, "error: not tried")
            if want.startswith("error"):
                total["refused by both" if got.startswith("error") else "refused by TensorFlow alone"] += 1
            elif want == got:
                total["equal"] += 1
            else:
                total["different"] += 1
                print(f"{path}, {name}: {got if got.startswith('error') else 'other values'}")
    print(f"{len(theirs)} files: " + ", ".join(f"{count} {verdict}" for verdict, count in total.items()))
    return 1 if total["different"] or not total["equal"] else 0


if __name__ == "__main__":
    sys.exit(main())
