"""Calls from a running pipeline back into Python."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace import _core
from headrace._framework import context, dtypes, ops, pickling, structure
from headrace._framework.convert import convert_to_tensor, from_value
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec, TypeSpec
from headrace._framework.tensor import Tensor
from headrace._ops.control.conversion import original
from headrace._ops.control.values import as_graph_value, as_graph_values


@pickling.take_identity.define
def _take_identity(value: Any) -> Any:
    from headrace._ops.control.identity import Identity

    with context.recording(None):  # To look at a variable is not to read it.
        return Identity(value)


def make_callback(run: Callable[..., Any], takes_numpy: bool, identity: Any) -> Tensor:
    """The input by which an op reaches `run`. `identity` is everything that decides what that does."""
    return from_value(_core.callback(run, _take_identity(identity), takes_numpy))


def _exact_encoder(dtype: dtypes.DType) -> Callable[[Any], Any]:
    """Makes what the engine takes of a result of numpy_function."""
    # The engine reads arrays of this dtype as they are.
    direct = None if dtype is dtypes.bfloat16 else np.dtype(dtype.as_numpy_dtype)

    def encode(value: Any) -> Any:
        array = np.asarray(value, object if isinstance(value, (bytes, str)) else None, order="C")
        if direct is not None and array.dtype == direct and array.flags.aligned:
            return array
        if dtypes.as_dtype(array.dtype) is not dtype:
            raise TypeError(
                f"The function returned {array.dtype} where Tout has {dtype.name}. NumPy makes int64 and float64 "
                "of Python's numbers, and numpy_function does not cast."
            )
        return ops.value_of(convert_to_tensor(array, dtype))

    return encode


def _as_results(result: Any, count: int) -> Sequence[Any]:
    results = result if isinstance(result, (list, tuple)) else () if result is None else (result,)
    if len(results) != count:
        raise ValueError(f"The function returned {len(results)} values, but Tout has {count}")
    return results


def _as_decorator(wrapper: Callable[..., Any], func: Any, Tout: Any, **options: Any) -> Callable[..., Any]:
    """What py_function and numpy_function return when they are given no inputs."""
    if func is None:
        return functools.partial(wrapper, Tout=Tout, **options)

    @functools.wraps(func)
    def call(*args: Any) -> Any:
        return wrapper(func, args, Tout, **options)

    return call


def _check_arguments(inp: Any, Tout: Any) -> None:
    if Tout is None:
        raise TypeError("Tout is required: the dtype of the result, or a list of them")
    if inp is not None and not isinstance(inp, (list, tuple)):
        raise TypeError(f"inp must be a list or tuple of the function's arguments, not a {type(inp).__name__}")


def numpy_function(
    func: Callable[..., Any] | None = None,
    inp: Sequence[Any] | None = None,
    Tout: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Calls `func` on the NumPy values of `inp`. Its results must have exactly the dtypes `Tout`.

    They have no static shape; give them one with `ensure_shape`. `stateful=False` promises that the
    call has no effect, so that it may be dropped or repeated. Either way, only a stage that is given
    `num_parallel_calls` makes several calls at once. Without `inp` this is a decorator.
    """
    _check_arguments(inp, Tout)
    if func is None or inp is None:
        return _as_decorator(numpy_function, func, Tout, stateful=stateful)
    function = original(func)
    is_list = isinstance(Tout, (list, tuple))
    if context.executing_eagerly():
        # As in TensorFlow, Python's values do not pass through a tensor, and so get NumPy's dtypes.
        results = as_graph_values(function(*map(np.array, inp)))
        return results[0] if not is_list and isinstance(results, (list, tuple)) and len(results) == 1 else results
    types = [dtypes.as_dtype(dtype) for dtype in (Tout if is_list else [Tout])]
    encoders = list(map(_exact_encoder, types))

    def run(*arrays: Any) -> list[Any]:
        return list(map(operator.call, encoders, _as_results(function(*arrays), len(encoders))))

    callback = make_callback(run, True, ("numpy_function", function))
    outputs = apply("_PyFunction" if stateful else "_PyFunctionStateless", callback, inp, Tout=types)
    return outputs if is_list else outputs[0]


def py_function(
    func: Callable[..., Any] | None = None, inp: Sequence[Any] | None = None, Tout: Any = None, name: str | None = None
) -> Any:
    """Calls `func` on `inp` as tensors that have values, and converts its results to `Tout`.

    `Tout` is a dtype or a spec, or a list of them. Without `inp` this is a decorator.
    """
    _check_arguments(inp, Tout)
    if func is None or inp is None:
        return _as_decorator(py_function, func, Tout)
    function = original(func)
    is_list = isinstance(Tout, (list, tuple))
    specs = [each if isinstance(each, TypeSpec) else TensorSpec(None, each) for each in (Tout if is_list else [Tout])]
    inputs = list(map(as_graph_value, inp))
    input_specs = structure.spec_of(inputs)

    def run(*values: _core.Value) -> list[Any]:
        result = function(*structure.decode(input_specs, list(map(Tensor, values))))
        if not specs:
            return []
        # As in TensorFlow, a list holds several results even if one is wanted, and the rest are dropped.
        results = _as_results(result[: len(specs)] if isinstance(result, (list, tuple)) else result, len(specs))
        return list(map(ops.value_of, structure.encode(specs, list(results))))

    callback = make_callback(run, False, ("py_function", function, input_specs, specs))
    types = [spec._native().dtype for spec in specs]
    outputs = apply("_PyFunction", callback, structure.encode(input_specs, inputs), Tout=types)
    for spec, output in zip(specs, outputs):
        if isinstance(spec, TensorSpec):
            output.set_shape(spec.shape)
    results = structure.decode(specs, outputs)
    return results if is_list else results[0]
