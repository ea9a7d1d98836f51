"""Measures the image pipeline on one Ray worker, and in the process that reads it. Both have the same CPU budget.

tools/test_integrations --python tests/benchmarks/ray_worker.py --sources FOLDER
"""

from __future__ import annotations

import argparse
import os
import socket
import sys
from collections.abc import Iterator
from typing import Any

import inputs
import measuring
import run
import tables
import workloads

# Only a dataset that ends can be distributed. No run gets this far.
_BATCHES = 10**9


def _batches(args: argparse.Namespace, on_ray: bool) -> Iterator[Any]:
    import headrace as tf

    dataset = workloads.imagenet(tf, args.data, tuned=False).take(_BATCHES)
    if not on_ray:
        budget = tf.data.Options()
        budget.autotune.cpu_budget = budget.threading.private_threadpool_size = args.cpus
        return dataset.with_options(budget).as_numpy_iterator()

    import ray

    ray.init("local", num_cpus=args.cpus, include_dashboard=False, log_to_driver=False, _node_ip_address="127.0.0.1")
    return dataset.distribute(1, num_splits=1, cpus_per_worker=args.cpus).as_numpy_iterator()


def main() -> None:
    parser = measuring.argument_parser(__doc__)
    parser.add_argument("--cpus", type=int, default=len(os.sched_getaffinity(0)), help="the pipeline's budget")
    parser.set_defaults(warmup=4.0, rounds=7)  # The object store's pages are slow on first use.
    args = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Ray must see no network but loopback. Run this with tools/test_integrations.")
    if args.child:
        try:
            sample = measuring.measure(lambda: _batches(args, **args.child), args)
        finally:
            if ray := sys.modules.get("ray"):
                ray.shutdown()  # Its processes would take time from the next round.
        measuring.report_to_parent(sample)

    inputs.write_once(workloads, args.data, args.sources)
    jobs = {"in-process": {"on_ray": False}, "one worker": {"on_ray": True}}
    result = run.contrast("imagenet", jobs, args)
    measuring.check_same_job("imagenet", *(measuring.Sample(**result[side]) for side in jobs))
    measuring.Figures(args.json).add("ray_worker", "imagenet", result)
    tables.publish({"ray_worker": {"imagenet": result}}, args.page)


if __name__ == "__main__":
    main()
