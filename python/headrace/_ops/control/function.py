"""tf.function and the scopes. A dataset traces its functions anyway, so these have little to do."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from headrace._framework import context, nest, structure
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec, TypeSpec, type_spec_from_value
from headrace._framework.tensor import Tensor
from headrace._framework.tracing import FunctionTrace, name_of
from headrace._ops.control.conversion import call_converted, original
from headrace._ops.control.values import as_graph_values, is_graph_value


def _fit(spec: TypeSpec, value: Any) -> Any:
    try:
        fitted = convert_to_tensor(value, spec.dtype) if isinstance(spec, TensorSpec) else value
    except ValueError as error:
        raise TypeError(f"An argument does not fit {spec} of the input_signature. {error}") from None
    if not spec.is_compatible_with(fitted):
        found = type_spec_from_value(fitted) if is_graph_value(fitted) else getattr(fitted, "element_spec", fitted)
        raise TypeError(f"An argument is {found}, but the input_signature has {spec}")
    return fitted


def _tensor_argument(value: Any) -> Any:
    """Turns arrays into tensors, and copies containers, so that the function cannot change its caller's."""
    if type(value) is dict:
        return {key: _tensor_argument(item) for key, item in value.items()}
    if type(value) in (list, tuple) or nest.is_namedtuple(value):
        return nest.general.rebuild(value, list(map(_tensor_argument, value)))
    return convert_to_tensor(value) if isinstance(value, (np.ndarray, np.generic)) else value


class Function:
    """What `function` returns. Within a trace its ops join that trace, and outside they run one by one."""

    def __init__(self, python_function: Callable[..., Any], input_signature: Any, autograph: bool) -> None:
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = input_signature
        self._autograph = autograph

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        if instance is None:
            return self
        return Function(types.MethodType(self.python_function, instance), self.input_signature, self._autograph)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.input_signature is not None:
            bound = inspect.signature(self.python_function).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs, count = bound.args, bound.kwargs, len(self.input_signature)
            leaves = nest.general.flatten_up_to(self.input_signature, args[:count])
            fitted = map(_fit, nest.general.flatten(self.input_signature), leaves)
            args = nest.general.pack_sequence_as(self.input_signature, fitted) + args[count:]
        args, kwargs = _tensor_argument((args, kwargs))
        if self._autograph and not context.executing_eagerly():
            return as_graph_values(call_converted(self.python_function, *args, **kwargs))
        return as_graph_values(original(self.python_function)(*args, **kwargs))

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """Traces the function for these specs or examples, by default the input signature."""
        trace = FunctionTrace(name_of(self.python_function))

        def stand_in(value: Any) -> Any:
            spec = type_spec_from_value(value) if is_graph_value(value) else value
            return trace.add_parameters(spec) if isinstance(spec, TypeSpec) else value

        arguments = _tensor_argument((self.input_signature or args, {} if self.input_signature else kwargs))
        args, kwargs = nest.general.map_structure(stand_in, arguments)
        with trace.recording():
            return ConcreteFunction(self, self(*args, **kwargs))


class ConcreteFunction:
    """A function, and what is known of its results for certain arguments."""

    def __init__(self, function: Function, outputs: Any) -> None:
        self._function = function
        self.structured_outputs = outputs
        specs = structure.spec_of(outputs)
        self.output_shapes = nest.general.map_structure(lambda spec: getattr(spec, "shape", None), specs)
        self.output_dtypes = nest.general.map_structure(lambda spec: getattr(spec, "dtype", None), specs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """Makes a function take and return tensors. It is a decorator, with or without arguments.

    Nothing is compiled or cached, so the arguments after `autograph` have no meaning here.
    """
    if input_signature is not None:
        if not isinstance(input_signature, (list, tuple)) or not all(
            hasattr(spec, "value_type") for spec in nest.general.flatten(input_signature)
        ):
            raise TypeError(f"input_signature must be a list or tuple of nests of specs, not {input_signature!r}")
        input_signature = tuple(input_signature)
    decorate = functools.partial(Function, input_signature=input_signature, autograph=autograph)
    return decorate if func is None else decorate(func)


def inside_function() -> bool:
    """Whether a function is being traced."""
    return not context.executing_eagerly()


def is_symbolic_tensor(tensor: Any) -> bool:
    """Whether this is a tensor of a function being traced, which has no value yet."""
    return isinstance(tensor, Tensor) and not tensor._is_eager


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Has no meaning here: outside a dataset a `function` always runs eagerly, and within one never."""


class name_scope(contextlib.AbstractContextManager[str]):
    """A scope with no effect, since ops have no names here."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"The name of a scope must be a string, not {name!r}")
        self.name = name

    def __enter__(self) -> str:
        return self.name and self.name.removesuffix("/") + "/"

    def __exit__(self, *error: Any) -> None:
        pass


def device(device_name: Any) -> contextlib.AbstractContextManager[None]:
    """A scope with no effect, since everything runs on the CPU."""
    return contextlib.nullcontext()


@contextlib.contextmanager
def init_scope() -> Iterator[None]:
    """A scope in which ops run at once, even while a function is being traced."""
    with context.recording(None):
        yield


def control_dependencies(control_inputs: Iterable[Any] | None) -> contextlib.AbstractContextManager[None]:
    """A scope with no effect, since assertions and side effects always run, in the order written."""
    return contextlib.nullcontext()


def no_op(name: str | None = None) -> None:
    """Does nothing."""
    apply("NoOp")


def group(*inputs: Any, name: str | None = None) -> None:
    """Does nothing; see `control_dependencies`."""


def tuple_(tensors: Iterable[Any], control_inputs: Any = None, name: str | None = None) -> list[Any]:
    """The tensors as a list; see `control_dependencies`."""
    return list(as_graph_values(list(tensors)))
