"""Traces the functions that users give to datasets."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from headrace import _core
from headrace._framework import structure, tracing
from headrace._framework.tensor import Tensor
from headrace._ops.control.conversion import call_converted


@dataclasses.dataclass(frozen=True)
class Traced:
    function: _core.Function
    captures: list[Tensor]
    output_spec: Any


def trace(function: Callable[..., Any], input_spec: Any, finish: Callable[[Any], Any] | None = None) -> Traced:
    """Calls `function` once, on values of `input_spec`; a plain tuple is spread over its parameters.

    `finish` checks or converts what it returns, while the trace is still recording.
    """
    recorder = tracing.FunctionTrace(tracing.name_of(function))
    element = recorder.add_parameters(input_spec)
    with recorder.recording():
        result = call_converted(function, *(element if type(element) is tuple else (element,)))
        if isinstance(result, list):
            result = tuple(result)
        if finish is not None:
            result = finish(result)
        try:
            result = structure.normalize(result)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{tracing.name_of(function)} returned something that is no tensor: {error}") from None
        output_spec = structure.spec_of(result)
        closure = recorder.close(structure.encode(output_spec, result))
    return Traced(closure.function, closure.captures, output_spec)


def trace_predicate(predicate: Callable[..., Any], input_spec: Any) -> Traced:
    traced = trace(predicate, input_spec)
    if not structure.TensorSpec([], "bool").is_compatible_with(
        traced.output_spec if isinstance(traced.output_spec, structure.TypeSpec) else None
    ):
        raise ValueError(f"The predicate must return a scalar bool, not {traced.output_spec}")
    return traced
