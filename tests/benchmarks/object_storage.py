"""Measures the image pipeline from an S3 server on loopback, which adds a delay to each request, and from local disk.

tools/test_integrations --python tests/benchmarks/object_storage.py --sources FOLDER
"""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import inputs
import measuring
import run
import tables
import workloads


class _Folder(str):
    """A path or URL that the workload can join a name to."""

    def __truediv__(self, name: str) -> str:
        return f"{self}/{name}"


def _batches(folder: Any) -> Iterator[Any]:
    import headrace as tf

    return workloads.imagenet(tf, folder, tuned=False).as_numpy_iterator()


def main() -> None:
    parser = measuring.argument_parser(__doc__)
    parser.add_argument("--delay", type=float, default=0.02, help="seconds added to each request")
    parser.set_defaults(warmup=2.0, rounds=7)
    args = parser.parse_args()
    if args.child:
        measuring.report_to_parent(measuring.measure(lambda: _batches(_Folder(args.child["folder"])), args))

    sys.path.append(os.fspath(Path(__file__).parents[1] / "integration"))
    import s3_server

    import headrace as tf

    inputs.write_once(workloads, args.data, args.sources)
    with tempfile.TemporaryDirectory() as scratch, s3_server.running(Path(scratch)) as proxy:
        folders = {"local disk": str(args.data), "S3": f"s3://{s3_server.BUCKET}"}
        for shard in args.data.glob("photos-*.tfrecord"):
            tf.io.gfile.copy(shard, f"{folders['S3']}/{shard.name}")
        proxy.delay = args.delay
        result = run.contrast("imagenet", {side: {"folder": folder} for side, folder in folders.items()}, args)
    measuring.check_same_job("imagenet", *(measuring.Sample(**result[side]) for side in folders))
    measuring.Figures(args.json).add("object_storage", "imagenet", result)
    tables.publish({"object_storage": {"imagenet": result}}, args.page)


if __name__ == "__main__":
    main()
