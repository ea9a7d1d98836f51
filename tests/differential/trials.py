"""Finds the cases, and runs a trial of one on either library."""

from __future__ import annotations

import fnmatch
import importlib
import inspect
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from draw import Draw, Trial

HERE = Path(__file__).parent
TRACED_EVERY = 4  # A trial is also traced if its seed is a multiple of this.
_NO_KERNEL = ("Could not find device", "No OpKernel", "not in the list of allowed", "not in list of allowed")

Job = tuple[str, int]  # A case's name and a seed.
Result = dict[str, Any]  # See run_trial.


def cases(patterns: list[str]) -> dict[str, Any]:
    found = {}
    for path in sorted(HERE.glob("cases_*.py")):
        family = path.stem.removeprefix("cases_")
        if not any(fnmatch.fnmatch(family, pattern.partition("/")[0]) for pattern in patterns):
            continue
        for name, case in vars(importlib.import_module(path.stem)).items():
            wanted = any(fnmatch.fnmatch(f"{family}/{name}", p if "/" in p else p + "/*") for p in patterns)
            if wanted and inspect.isfunction(case) and case.__module__ == path.stem and not name.startswith("_"):
                found[f"{family}/{name}"] = case
    return found


def plain(tf: Any, value: Any) -> Any:
    """Nested lists of (dtype name, shape, values), which pickle alike under any NumPy."""
    if isinstance(value, tf.RaggedTensor):
        return ["ragged", plain(tf, value.values), plain(tf, value.row_splits)]
    if isinstance(value, tf.SparseTensor):
        return ["sparse", *plain(tf, [value.indices, value.values, value.dense_shape])]
    if isinstance(value, dict):
        return [[key, plain(tf, value[key])] for key in sorted(value)]
    if isinstance(value, (list, tuple)):
        return [plain(tf, item) for item in value]
    if not isinstance(value, tf.Tensor):
        return repr(value)
    shown = tf.cast(value, tf.float32) if value.dtype == tf.bfloat16 else value
    array = np.array(shown.numpy(), object if value.dtype == tf.string else None)
    return value.dtype.name, array.shape, array.ravel().tolist()


def traced(tf: Any, trial: Trial, draw: Draw) -> Any:
    """The static shapes and the values of the function's results, as a dataset's map."""
    tensors = tuple(map(tf.constant, trial.inputs))
    dataset = tf.data.Dataset.from_tensors((0, *tensors))
    # A second element, which is never read, makes some of the sizes unknown.
    other = [tf.zeros([size + (draw.random() < 0.3) for size in t.shape], t.dtype) for t in tensors]
    dataset = dataset.concatenate(tf.data.Dataset.from_tensors((0, *other))).take(1)
    dataset = dataset.map(lambda _, *inputs: tuple(tf.nest.flatten(trial.function(*inputs))))
    shapes = [None if spec.shape.rank is None else spec.shape.as_list() for spec in dataset.element_spec]
    return shapes, plain(tf, next(iter(dataset)))


def run_trial(tf: Any, case: Any, job: Job) -> Result:
    """The outcome in each mode is a pair: "value" and the values, or "error" or "no kernel" and the message."""
    with warnings.catch_warnings(action="ignore"):
        draw = Draw(f"{job[0]} {job[1]}")
        trial = case(tf, draw)
        digest = draw.digest(trial.inputs)
        modes = {"eager": lambda: plain(tf, trial.function(*map(tf.constant, trial.inputs)))}
        if job[1] % TRACED_EVERY == 0:
            modes["traced"] = lambda: traced(tf, trial, draw)
        outcomes = {}
        for mode, run in modes.items():
            try:
                outcomes[mode] = ("value", run())
            except Exception as error:
                kind = "no kernel" if any(text in str(error) for text in _NO_KERNEL) else "error"
                outcomes[mode] = (kind, f"{type(error).__name__}: {error}")
    shown = [f"{np.asarray(x).dtype}{list(np.shape(x))} {np.asarray(x).tolist()!r:.200}" for x in trial.inputs]
    return {
        "outcomes": outcomes,
        "inputs": digest,
        "tolerance": trial.tolerance,
        "arguments": "; ".join([*shown, trial.note]),
        "version": tf.__version__,
    }
