"""Carrying a state through a dataset's elements. `Dataset` has most of these functions as methods."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from headrace._data import functions
from headrace._data.base import make, metadata
from headrace._data.grouping import KEY_SPEC
from headrace._framework import structure
from headrace._framework.ops import apply

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset


def _trace_step(
    step: Callable[..., Any], state_spec: Any, element_spec: Any, new_state: Callable[[Any], Any] = lambda spec: spec
) -> tuple[functions.Traced, Any]:
    """Traces `step(state, element)` with ever looser shapes for the state, until those cover the new state too.

    `new_state` picks that from the spec of the result. Returns the last trace and the state's spec.
    """
    while True:
        traced = functions.trace(step, (state_spec, element_spec))
        returned = new_state(traced.output_spec)
        try:
            relaxed = structure.relax(state_spec, returned)
        except TypeError as error:
            raise TypeError(f"The new state must have the structure and dtypes of the initial state: {error}") from None
        if relaxed == state_spec:
            return traced, state_spec
        state_spec = relaxed


def scan(self: Dataset, initial_state: Any, scan_func: Callable[[Any, Any], Any], name: str | None = None) -> Dataset:
    """A map with a state: `scan_func(state, element)` returns the next state and the element to yield."""

    def first_of_pair(spec: Any) -> Any:
        if not (isinstance(spec, tuple) and len(spec) == 2):
            raise TypeError(f"scan_func must return a pair of the new state and an element, not {spec}")
        return spec[0]

    state = structure.normalize(initial_state)
    traced, spec = _trace_step(scan_func, structure.spec_of(state), self.element_spec, first_of_pair)
    arguments = self, structure.encode(spec, state), traced.captures
    return make(
        "ScanDataset", traced.output_spec[1], *arguments, f=traced.function, preserve_cardinality=True, name=name
    )


def reduce(self: Dataset, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None) -> Any:
    """The state after `state = reduce_func(state, element)` has run for every element."""
    state = structure.normalize(initial_state)
    traced, spec = _trace_step(reduce_func, structure.spec_of(state), self.element_spec)
    tensors = structure.encode(spec, state)
    attrs = {"f": traced.function, "output_types": [tensor.dtype for tensor in tensors], "metadata": metadata(name)}
    return structure.decode(spec, apply("ReduceDataset", self._variant_tensor, tensors, traced.captures, **attrs))


def get_single_element(self: Dataset, name: str | None = None) -> Any:
    """The element of a dataset that has exactly one."""
    types = [native.dtype for native in structure.native_specs(self.element_spec)]
    tensors = apply("DatasetToSingleElement", self._variant_tensor, output_types=types, metadata=metadata(name))
    return structure.decode(self.element_spec, tensors)


def at(dataset: Dataset, index: Any) -> Any:
    """The element at `index`, of a dataset that supports random access."""
    types = [native.dtype for native in structure.native_specs(dataset.element_spec)]
    tensors = apply("GetElementAtIndex", dataset._variant_tensor, index, output_types=types)
    return structure.decode(dataset.element_spec, tensors)


@dataclasses.dataclass(frozen=True)
class Reducer:
    """How to reduce a group: `init_func(key)`, then `reduce_func(state, element)`, then `finalize_func(state)`."""

    init_func: Callable[..., Any]
    reduce_func: Callable[..., Any]
    finalize_func: Callable[..., Any]


def group_by_reducer(self: Dataset, key_func: Callable[..., Any], reducer: Reducer) -> Dataset:
    """Reduces the elements of each int64 key to one, and yields those in the order of their keys."""
    key = functions.trace_int64(key_func, self.element_spec, "key_func")
    init = functions.trace(reducer.init_func, KEY_SPEC)
    step, state_spec = _trace_step(reducer.reduce_func, init.output_spec, self.element_spec)
    finalize = functions.trace(reducer.finalize_func, state_spec)
    return make(
        "GroupByReducerDataset",
        finalize.output_spec,
        self,
        *(each.captures for each in (key, init, step, finalize)),
        key_func=key.function,
        init_func=init.function,
        reduce_func=step.function,
        finalize_func=finalize.function,
    )
