"""Applies a registered op: at once, or as a node of the function being traced."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from headrace import _core
from headrace._framework import context, dtypes, random_seed, reads, rounds
from headrace._framework.composite import CompositeTensor
from headrace._framework.convert import convert_to_tensor, convert_together, first_tensor, with_whole_sizes
from headrace._framework.tensor import Tensor
from headrace._framework.tensor_shape import TensorShape

_SIZE_TYPES = 1 << dtypes.int32.as_datatype_enum | 1 << dtypes.int64.as_datatype_enum
_VARIANT = dtypes.variant.as_datatype_enum


@dataclasses.dataclass(frozen=True)
class FunctionAttr:
    """A traced function, as the value of an attribute."""

    native: _core.Function
    reads: reads.Reads
    drawing: rounds.DrawingFunction | None


class Op:
    """An op's signature, read once from the registry."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.native = _core.Op(name)
        self.inputs = self.native.inputs
        self.outputs = self.native.outputs
        self.attrs = self.native.attrs
        self.only_builds = [(fixed, is_list) for _, fixed, _, is_list in self.outputs] == [(_VARIANT, False)]
        self._size_dtypes = [self._size_dtype(fixed, type_attr) for _, fixed, type_attr, _ in self.inputs]

    def _size_dtype(self, fixed: int, type_attr: str) -> dtypes.DType | None:
        """The usual dtype of an input that takes only int32 or int64, as sizes and paddings do."""
        _, _, allowed, usual = self.attrs[type_attr] if type_attr else ("", False, 1 << fixed, fixed)
        return dtypes.BY_NUMBER[usual] if usual and not allowed & ~_SIZE_TYPES else None

    def convert_inputs(self, inputs: Sequence[Any], attrs: dict[str, Any]) -> list[list[Tensor]]:
        """The tensors of each argument. Arguments that share a type attribute convert together."""
        if len(inputs) != len(self.inputs):
            raise TypeError(f"{self.name} takes {len(self.inputs)} inputs, not {len(inputs)}")
        groups = [list(value) if arg[3] else [value] for arg, value in zip(self.inputs, inputs)]
        shared: dict[str, list[tuple[list[Any], int]]] = {}
        for (_, fixed, type_attr, _), group, size_dtype in zip(self.inputs, groups, self._size_dtypes):
            for index, value in enumerate(group):
                if size_dtype is not None:
                    value = group[index] = with_whole_sizes(value, size_dtype)
                if type_attr:
                    shared.setdefault(type_attr, []).append((group, index))
                else:
                    has_own = not fixed or first_tensor(value) is not None
                    group[index] = convert_to_tensor(value, None if has_own else fixed)
        for type_attr, places in shared.items():
            values = [group[index] for group, index in places]
            for (group, index), tensor in zip(places, self._convert_shared(type_attr, values, attrs.get(type_attr))):
                group[index] = tensor
        return groups

    def _convert_shared(self, type_attr: str, values: list[Any], given: Any) -> list[Tensor]:
        if given is not None:
            return convert_together(values, dtypes.as_dtype(given))
        tensors = convert_together(values)
        _, _, allowed, default = self.attrs[type_attr]
        if not allowed >> tensors[0].dtype.as_datatype_enum & 1:
            # Python's [] as a vector of indices, or 2 for an op that takes only floats.
            lowest = (allowed & -allowed).bit_length() - 1
            return convert_together(values, dtypes.BY_NUMBER[default or lowest])
        return tensors

    def convert_attrs(self, attrs: dict[str, Any]) -> dict[str, Any]:
        converted = {}
        for name, value in attrs.items():
            if value is None:
                continue
            kind, is_list, _, _ = self.attrs.get(name, ("", False, 0, 0))
            converted[name] = [_attr_item(kind, item) for item in value] if is_list else _attr_item(kind, value)
        return converted


def _attr_item(kind: str, value: Any) -> Any:
    if isinstance(value, FunctionAttr):
        return value.native
    if kind == "type":
        return dtypes.as_dtype(value).as_datatype_enum
    if kind == "shape":
        return TensorShape(value)._sizes
    if kind == "tensor":
        with context.recording(None):
            return value_of(convert_to_tensor(value))
    if isinstance(value, Tensor) and isinstance(value._handle, _core.Output) and value._handle.constant is not None:
        return value._handle.constant.numpy()
    return value


@functools.cache
def look_up(name: str) -> Op:
    return Op(name)


def value_of(tensor: Tensor) -> _core.Value:
    handle = tensor._handle
    if isinstance(handle, _core.Value):
        if tensor._reads:
            reads.check(tensor._reads)
        return handle if tensor._step is None else tensor._step.results()[0][0]
    if handle.constant is not None:
        return handle.constant
    raise TypeError(
        f"{tensor!r} belongs to a function that was being traced, and has no value outside it. "
        "Return it from that function instead of storing it."
    )


def as_written(tensor: Tensor) -> Tensor:
    """The tensor for a look at its dataset that does not count as a use, and may not run it. See rounds.py."""
    return tensor if tensor._step is None else Tensor(tensor._handle)._with_reads(tensor._reads)


def output_of(tensor: Tensor) -> _core.Output:
    handle = tensor._handle
    if tensor._reads and (trace := context.current_trace()) is not None:
        trace.reads.update(tensor._reads)
    if isinstance(handle, _core.Value):
        return context.constant_of(handle if tensor._step is None else tensor._step.results()[0][0])
    if tensor._trace is not None and not tensor._trace.open_scopes and handle.constant is None:
        raise TypeError(
            f"{tensor!r} was made in a branch, a loop or a function that has ended, and cannot be used outside it. "
            "Assign it to a variable or return it instead of storing it. To collect values in a loop over a tensor, "
            "use a tf.TensorArray instead of a list."
        )
    return handle


def _pass_on_reads(inputs: Sequence[Tensor], attrs: dict[str, Any], results: Sequence[Any]) -> None:
    """Gives the datasets among an op's results the reads of its inputs and functions."""
    noted: dict[reads.Read, None] = {}
    for tensor in inputs:
        noted.update(tensor._reads)
    for value in attrs.values():
        if isinstance(value, FunctionAttr):
            noted.update(value.reads)
    for result in results if noted else ():
        for tensor in result if isinstance(result, list) else [result]:
            if tensor.dtype is dtypes.variant:
                tensor._reads = noted


def _step_for(op: Op, inputs: Sequence[Tensor], attrs: dict[str, Any], arguments: Any) -> rounds.Step | None:
    functions = {name: each.drawing for name, each in attrs.items() if isinstance(each, FunctionAttr) and each.drawing}
    if not functions and not any(tensor._step for tensor in inputs):
        return None
    values = [value_of(as_written(tensor)) for tensor in inputs]
    return rounds.Step(op, [tensor._step or value for tensor, value in zip(inputs, values)], functions, arguments)


def apply(op_name: str, /, *inputs: Any, **attrs: Any) -> Any:
    """Applies an op to one value for each of its input arguments; a list argument takes a list.

    Values are converted to tensors, and an attribute that is None gets its default. Returns a
    tensor or a list of them for each output argument: alone if there is one, else in a tuple.
    """
    op = look_up(op_name)
    if op.native.is_elementwise:
        found = next((value for value in inputs if isinstance(value, CompositeTensor)), None)
        if found is not None:
            return found._map_elementwise(lambda *flat: apply(op_name, *flat, **attrs), inputs)

    groups = op.convert_inputs(inputs, attrs)
    flat = [tensor for group in groups for tensor in group]
    sizes = [len(group) for group in groups]
    arguments = sizes, op.convert_attrs(attrs), context.user_location()
    handles: Any
    step = None
    if (trace := context.current_trace()) is None:
        position = random_seed.next_eager_position() if op.native.is_random else 0
        if op.native.is_elementwise or (step := _step_for(op, flat, attrs, (*arguments, position))) is None:
            handles = op.native.execute(list(map(value_of, flat)), *arguments, position)
        else:
            handles = step.as_written() if op.only_builds else step.results()
    else:
        handles, effect = trace.tape.call(op.native.trace, list(map(output_of, flat)), *arguments)
        if effect is not None:
            trace.effects.append(effect)

    results: list[Any] = [
        [Tensor(handle, trace) for handle in group] if arg[3] else Tensor(group[0], trace)
        for arg, group in zip(op.outputs, handles)
    ]
    if trace is None and not op.native.is_elementwise:
        _pass_on_reads(flat, attrs, results)
    if step is not None and op.only_builds:
        results[0]._step = step
    return results[0] if len(results) == 1 else tuple(results) or None
