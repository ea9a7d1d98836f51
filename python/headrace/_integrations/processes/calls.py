"""Calls of a Python function on whole elements, as a step of a traced function."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace import _core
from headrace._framework import dtypes, fitting, nest, structure
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor
from headrace._ops.control.callbacks import make_callback

_Array = np.ndarray[Any, Any]
_ACCEPTED = {"b": "b", "i": "iub", "u": "iub", "f": "fiub", "c": "cfiub"}


def dense_leaves(specs: Any, role: str) -> list[TensorSpec]:
    leaves = nest.data.flatten(specs)
    for leaf in leaves:
        if not isinstance(leaf, TensorSpec) or leaf.dtype in (dtypes.bfloat16, dtypes.variant, dtypes.resource):
            raise TypeError(f"{role} must be tuples and dicts of TensorSpecs with NumPy dtypes, but has {leaf!r}")
    return leaves


def _to_array(spec: TensorSpec, value: Any) -> _Array:
    if spec.dtype is dtypes.string:
        array = np.array(value, object, order="C")
        fits = all(isinstance(item, (str, bytes)) for item in array.flat)
    else:
        array, dtype = np.asarray(value), np.dtype(spec.dtype.as_numpy_dtype)
        fits = array.dtype.kind in _ACCEPTED[dtype.kind] or not array.size
        if fits:
            array = np.require(fitting.cast(array, dtype), requirements=["C", "A"])
    if not fits:
        raise TypeError(f"{value!r:.80} is no {spec.dtype.name}")
    if not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"A value has shape {array.shape}, where the signature has {spec.shape}")
    return array


def to_arrays(signature: Any, leaves: list[TensorSpec], element: Any) -> list[_Array]:
    """The leaves of an element, in the form that the engine takes."""
    try:
        values = nest.data.flatten_up_to(signature, element)
    except (TypeError, ValueError) as error:
        raise TypeError(f"The element has another structure than the signature. {error}") from None
    arrays = []
    for i, (leaf, value) in enumerate(zip(leaves, values)):
        try:
            arrays.append(_to_array(leaf, value))
        except (TypeError, ValueError):
            path = nest.data.paths(signature)[i]
            with fitting.located(path and f"The field {path}"):
                raise
    return arrays


def _in_processes(
    function: Callable[..., list[_Array]], leaves: list[TensorSpec], count: int
) -> Callable[..., list[_core.Value]]:
    from headrace._integrations.processes import seeding
    from headrace._integrations.processes.pool import Pool

    if operator.index(count) < 1:
        raise ValueError(f"num_processes must be at least 1, not {count}")
    pool = Pool(seeding.dump(function), count)
    types = [leaf.dtype.as_datatype_enum for leaf in leaves]
    return lambda seed, *arrays: pool.call(int(seed), arrays, lambda results: list(map(_core.Value, results, types)))


def traceable(
    function: Callable[..., list[_Array]], signature: Any, identity: Any, num_processes: int | None, seed: Any
) -> Callable[..., Any]:
    """Makes a function of tensors out of one that takes arrays and returns what `to_arrays` does.

    The engine may skip or repeat its calls, so that it can resume and shuffle globally.
    """
    from headrace._ops.random.stateful import uniform

    leaves = dense_leaves(signature, "output_signature")
    if num_processes is None and seed is not None:
        raise ValueError("seed needs num_processes, since the random state of this process is the program's own")
    run = function if num_processes is None else _in_processes(function, leaves, num_processes)
    callback = make_callback(run, True, (identity, signature))

    def call(*tensors: Tensor) -> Any:
        seeds = [] if num_processes is None else [uniform([], 0, 2**32, dtypes.int64, seed)]
        outputs = apply("_PyFunctionStateless", callback, [*seeds, *tensors], Tout=[leaf.dtype for leaf in leaves])
        for output, leaf in zip(outputs, leaves):
            output.set_shape(leaf.shape)
        return structure.decode(signature, outputs)

    return call
