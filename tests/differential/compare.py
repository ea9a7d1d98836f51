"""Whether headrace's result of a trial agrees with TensorFlow's."""

from __future__ import annotations

from typing import Any

import numpy as np
from trials import Result

Tolerance = tuple[float, float]  # (rtol, atol)

_TOLERANCES = {"float16": (1e-3, 1e-4), "float32": (1e-6, 1e-7), "float64": (1e-12, 1e-14)}


def tolerance_for(dtype: str, of_trial: Tolerance | None) -> Tolerance | None:
    """None where the values must be equal."""
    dtype = {"complex64": "float32", "complex128": "float64", "bfloat16": "float16"}.get(dtype, dtype)
    if dtype in _TOLERANCES:
        return of_trial or _TOLERANCES[dtype]
    return of_trial if dtype.startswith("uint") else None


def same(want: Any, got: Any, tolerance: Tolerance | None) -> bool:
    if isinstance(want, list) and isinstance(got, list):
        return len(want) == len(got) and all(same(a, b, tolerance) for a, b in zip(want, got))
    alike = isinstance(want, tuple) and isinstance(got, tuple) and want[:2] == got[:2]
    if alike and (bounds := tolerance_for(want[0], tolerance)):
        return bool(np.allclose(got[2], want[2], *bounds, equal_nan=True))
    return bool(want == got)


def knows_as_much(ours: list[int | None] | None, theirs: list[int | None] | None) -> bool:
    if ours is None or theirs is None:
        return theirs is None
    return len(ours) == len(theirs) and all(want in (None, got) for got, want in zip(ours, theirs))


def compare(theirs: Result | None, ours: Result | None, exact_shapes: bool = False) -> tuple[str, str]:
    """The verdict ("passed", "both refused", "skipped" or "failed"), and what differs."""
    if ours is None:
        return "failed", "headrace crashed"
    if theirs is None:
        return "skipped", ""
    if theirs["inputs"] != ours["inputs"]:
        return "failed", f"the case gave the libraries different inputs: {ours['arguments']}"
    for mode, (kind, want) in theirs["outcomes"].items():
        our_kind, got = ours["outcomes"][mode]
        if kind == "no kernel":
            return "skipped", ""
        agree = (kind == "value") == (our_kind == "value")
        if agree and kind == "value" and mode == "traced":
            agree = want[0] == got[0] if exact_shapes else all(map(knows_as_much, got[0], want[0]))
            want, got = (want[1], got[1]) if agree else (want[0], got[0])
        if not agree or (kind == "value" and not same(want, got, ours["tolerance"])):
            return "failed", f"{mode}: {ours['arguments']}\n    TensorFlow {want!r:.400}\n    headrace   {got!r:.400}"
    return "passed" if theirs["outcomes"]["eager"][0] == "value" else "both refused", ""


def has_values(result: Result) -> bool:
    """Whether there is more to compare than errors and empty tensors, in every mode that was run."""

    def filled(value: Any) -> bool:
        return any(map(filled, value)) if isinstance(value, list) else isinstance(value, tuple) and bool(value[2])

    return all(
        kind == "value" and filled(details[1] if mode == "traced" else details)
        for mode, (kind, details) in result["outcomes"].items()
    )
