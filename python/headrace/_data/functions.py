"""Traces the functions that users give to datasets."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any

from headrace._autograph import plain_keras
from headrace._data.base import DatasetSpec
from headrace._framework import dtypes, structure, tracing
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import FunctionAttr
from headrace._framework.specs import TensorSpec, TypeSpec
from headrace._framework.tensor import Tensor
from headrace._ops.control.conversion import call_converted


@dataclasses.dataclass(frozen=True)
class Traced:
    function: FunctionAttr
    captures: list[Tensor]
    output_spec: Any


def call(function: Callable[..., Any], element: Any) -> Any:
    """Calls a user's function on an element. A plain tuple is spread over its parameters."""
    with plain_keras.explaining_errors():
        return call_converted(function, *(element if type(element) is tuple else (element,)))


def element_of(arguments: tuple[Any, ...], element_spec: Any) -> Any:
    """The element that `call` turned into these arguments."""
    return arguments if type(element_spec) is tuple else arguments[0]


def trace(function: Callable[..., Any], input_spec: Any, finish: Callable[[Any], Any] | None = None) -> Traced:
    """Calls `function` once, on an element of `input_spec`.

    `finish` checks or converts what it returns, while the trace is still recording.
    """
    recorder = tracing.FunctionTrace(tracing.name_of(function))
    element = recorder.add_parameters(input_spec)
    with recorder.recording():
        result = call(function, element)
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


def is_scalar(spec: Any, dtype: dtypes.DType) -> bool:
    """Whether the values of a nest of specs may be single scalars of this dtype."""
    return isinstance(spec, TypeSpec) and spec.is_compatible_with(TensorSpec([], dtype))


def trace_predicate(predicate: Callable[..., Any], input_spec: Any) -> Traced:
    """Traces a function that must return a scalar bool."""
    traced = trace(predicate, input_spec)
    if not is_scalar(traced.output_spec, dtypes.bool):
        raise ValueError(f"The predicate must return a scalar bool, not {traced.output_spec}")
    return traced


def trace_int64(function: Callable[..., Any], input_spec: Any, role: str) -> Traced:
    """Traces a function that must return a scalar int64, for which a Python int will do."""

    def convert(result: Any) -> Any:
        return convert_to_tensor(result, dtypes.int64) if isinstance(result, numbers.Integral) else result

    traced = trace(function, input_spec, convert)
    if not is_scalar(traced.output_spec, dtypes.int64):
        raise ValueError(f"{role} must return a scalar int64, not {traced.output_spec}")
    return traced


def trace_inner(function: Callable[..., Any], input_spec: Any) -> Traced:
    """Traces a function that must return a dataset."""
    traced = trace(function, input_spec)
    if not isinstance(traced.output_spec, DatasetSpec):
        raise TypeError(f"The function must return a Dataset, not {traced.output_spec}")
    return traced
