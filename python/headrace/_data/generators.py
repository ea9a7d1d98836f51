"""Dataset.from_generator."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from headrace._data.base import make
from headrace._framework import dtypes, fitting, nest, ops, structure
from headrace._framework.composite import CompositeTensor
from headrace._framework.specs import NoneTensorSpec, TensorSpec, TypeSpec
from headrace._framework.tensor import Tensor
from headrace._ops.control.callbacks import make_callback
from headrace._ops.control.conversion import original

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

_Encoder = Callable[[Any], Any]
_ElementEncoder = Callable[[int, Any], list[Any]]


def _signature(output_types: Any, output_shapes: Any, output_signature: Any) -> Any:
    if output_signature is not None:
        if output_types is not None or output_shapes is not None:
            raise TypeError("Give either output_signature, or output_types and output_shapes, but not both")
        for leaf in nest.data.flatten(output_signature):
            if not isinstance(leaf, TypeSpec):
                raise TypeError(f"output_signature must be tuples and dicts of specs, but has a {type(leaf).__name__}")
        return output_signature
    if output_types is None:
        raise TypeError("from_generator needs output_signature or output_types")
    types = nest.data.flatten(output_types)
    shapes = [None] * len(types) if output_shapes is None else nest.data.flatten_up_to(output_types, output_shapes)
    return nest.data.pack_sequence_as(output_types, map(TensorSpec, shapes, types))


def _leaf_encoder(spec: TypeSpec, casts: bool) -> _Encoder:
    """Makes what the engine takes of a yielded leaf. With `casts`, any number suits any numeric dtype."""

    def general(value: Any) -> Any:
        if spec.value_type is not Tensor and not isinstance(value, CompositeTensor):
            raise TypeError(f"The generator yielded a {type(value).__name__} for {spec}")
        if isinstance(value, CompositeTensor) and not spec.is_compatible_with(value):
            raise TypeError(f"The generator yielded {value._type_spec} for {spec}")
        return ops.value_of(spec._encode(value))

    if not isinstance(spec, TensorSpec) or spec.dtype is dtypes.bfloat16 or spec.dtype._kind == "V":
        return general
    if spec.dtype is dtypes.string:
        return lambda value: np.array(value, object) if type(value) in (bytes, str) else general(value)
    dtype = np.dtype(spec.dtype.as_numpy_dtype)
    accepted = {"b": "b", "i": "iu", "u": "iu"}.get(dtype.kind, "fiu")

    def encode(value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype == dtype and value.flags.c_contiguous and value.flags.aligned:
            return value
        if casts:
            array = np.asarray(value)
            return fitting.cast(array, dtype) if array.dtype.kind in "iuf" else np.array(value, dtype, order="C")
        if type(value) in (int, float, bool, list) or isinstance(value, (np.ndarray, np.generic)):
            array = np.asarray(value)
            if array.dtype.kind in accepted:
                return fitting.cast(array, dtype)
        return general(value)

    return encode


def _element_encoder(signature: Any, casts: bool) -> _ElementEncoder:
    """Makes the flat list of an element. It runs for each, so the common forms take short cuts."""
    leaves = nest.data.flatten(signature)
    encoders = [None if isinstance(leaf, NoneTensorSpec) else _leaf_encoder(leaf, casts) for leaf in leaves]
    is_flat = nest.data.is_nested(signature) and not any(map(nest.data.is_nested, nest.data.children(signature)))
    size = len(leaves) if is_flat and isinstance(signature, tuple) else None
    keys = dict.fromkeys(sorted(signature)).keys() if is_flat and isinstance(signature, dict) else None
    is_leaf = isinstance(signature, TypeSpec)
    paths = nest.data.paths(signature)

    def encode(number: int, element: Any) -> list[Any]:
        values: Any
        if is_leaf:
            values = (element,)
        elif type(element) is tuple and len(element) == size:
            values = element
        elif type(element) is dict and keys is not None and element.keys() == keys:
            values = map(element.__getitem__, keys)
        else:
            try:
                values = nest.data.flatten_up_to(signature, element)
            except (TypeError, ValueError) as error:
                raise TypeError(f"The generator yielded another structure than declared. {error}") from None
        encoded = []
        for path, encoder, value in zip(paths, encoders, values):
            try:
                if encoder is not None:
                    encoded.append(encoder(value))
            except (TypeError, ValueError):
                with fitting.located(f"Element {number}{path} of the generator"):
                    raise
        return encoded

    return encode


def _start(generator: Callable[..., Any], encode: _ElementEncoder, *args: Any) -> Iterator[list[Any]]:
    # Unlike a generator, `map` goes on after an element that does not fit.
    return map(encode, itertools.count(), generator(*args))


def from_generator(
    generator: Callable[..., Any],
    output_types: Any = None,
    output_shapes: Any = None,
    args: Any = None,
    output_signature: Any = None,
    name: str | None = None,
) -> Dataset:
    """The elements that `generator(*args)` yields; each iterator calls it anew, with NumPy values for `args`.

    Arrays are copied, so the generator may reuse them.
    """
    if not callable(generator):
        raise TypeError("generator must be a function that returns an iterable, such as `lambda: items`")
    generator = original(generator)
    signature = _signature(output_types, output_shapes, output_signature)
    casts = output_signature is None
    start = functools.partial(_start, generator, _element_encoder(signature, casts))
    natives = structure.native_specs(signature)
    return make(
        "_GeneratorDataset",
        signature,
        make_callback(start, True, ("from_generator", generator, signature, casts)),
        [] if args is None else list(args),
        output_types=[native.dtype for native in natives],
        output_shapes=[native.shape for native in natives],
        name=name,
    )
