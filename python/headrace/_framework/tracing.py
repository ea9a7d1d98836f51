"""Turns a Python function into a graph function by calling it on tensors that have no values."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from headrace import _core
from headrace._framework import context, ops, rounds, structure
from headrace._framework.tensor import Tensor


@dataclasses.dataclass(frozen=True)
class Closure:
    """A function for an op's attribute, and the outer tensors that are its last arguments."""

    function: ops.FunctionAttr
    captures: list[Tensor]
    anchors: list[object]  # Only held. See _core.anchors.


class FunctionTrace(context.Trace):
    """A function in the making. Ops are recorded in it within `with trace.recording():`.

    That may be entered several times, for instance to convert a branch's results once the other
    branch is known. Tensors of enclosing traces may be used freely, provided that they existed
    when this trace began.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name
        self._parameters: list[_core.Output] = []

    def recording(self) -> Any:
        return context.recording(self)

    def add_parameters(self, spec: Any) -> Any:
        """Appends parameters for a nest of specs, and returns the nest of values that stand for them."""
        parameters = [self.tape.call(_core.parameter, native) for native in structure.native_specs(spec)]
        self._parameters += parameters
        with self.recording():
            return structure.decode(spec, [Tensor(parameter, self) for parameter in parameters])

    def close(self, results: Sequence[Tensor], captures: Sequence[Tensor] = ()) -> Closure:
        """Makes the function, without the ops that no result or side effect needs. May be repeated.

        Its captures start with `captures`, which lets several functions of one op share a list.
        """
        with self.recording():
            outputs = list(map(ops.output_of, results))
        function, captured = self.tape.call(
            _core.close_function,
            self._name,
            list(self._parameters),
            outputs,
            list(self.effects),
            self.first_sequence,
            list(map(ops.output_of, captures)),
        )
        drawing = rounds.DrawingFunction(function, self.tape, self.draws, self.counts) if self.counts else None
        return Closure(ops.FunctionAttr(function, self.reads, drawing), list(map(Tensor, captured)), self.anchors)


def name_of(function: Callable[..., Any]) -> str:
    function = getattr(function, "func", function)  # A functools.partial.
    return str(getattr(function, "__name__", type(function).__name__))
