"""The functions of `keras.ops` whose forms for TensorFlow cannot be traced. Each gets another, or a refusal."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn

import keras

from headrace._compat.for_keras import backends
from headrace._compat.for_keras.patching import around, outside_trace, while_tracing
from headrace._framework import context
from headrace._framework.tensor import Tensor, is_tensor
from headrace._ops.array.joining import concat
from headrace._ops.array.shapes import ensure_shape
from headrace._ops.control.conversion import call_converted
from headrace._ops.control.loops import while_loop
from headrace._ops.math.axes import canonical_axis, known_rank, size_of
from headrace._ops.math.reductions import reduce_any

_Function = Callable[..., Any]
_NO_GRADIENTS = "There are no gradients. Call it in the model."


def _refuse(name: str, way_out: str = "Call it within tf.numpy_function, or in the model.") -> NoReturn:
    raise NotImplementedError(f"keras.ops.{name} is not supported by headrace in a dataset's function. {way_out}")


while_tracing(keras.ops, "eig")(lambda *args, **kwargs: _refuse("eig", "Use eigh, or NumPy in tf.numpy_function."))
while_tracing(keras.ops, "jvp")(lambda *args, **kwargs: _refuse("jvp", _NO_GRADIENTS))


@while_tracing(keras.ops, "ctc_decode")
def _ctc_decode(original: _Function, /, *args: Any, **kwargs: Any) -> Any:
    if inspect.signature(original).bind(*args, **kwargs).arguments.get("strategy") == "beam_search":
        _refuse('ctc_decode(strategy="beam_search")')
    return original(*args, **kwargs)


@while_tracing(keras.ops, "convert_to_numpy")
def _convert_to_numpy(original: _Function, x: Any) -> Any:
    if isinstance(x, Tensor) and not x._is_eager:
        _refuse("convert_to_numpy", "A tensor has no value there. Wrap the NumPy code in tf.numpy_function.")
    return original(x)


def _transforming(name: str, in_trace: _Function) -> None:
    """For those that make one function of another. That may be done outside the trace in which it is called."""

    @around(keras.ops, name)
    def transform(original: _Function, /, f: _Function, *options: Any, **keywords: Any) -> _Function:
        own = None if backends.OWN == "tensorflow" else outside_trace(original, f, *options, **keywords)

        @functools.wraps(f)
        def call(*args: Any, **kwargs: Any) -> Any:
            return (
                own(*args, **kwargs)
                if own is not None and context.executing_eagerly()
                else in_trace(f, *args, **kwargs)
            )

        return call


_transforming("custom_gradient", lambda f, /, *args, **kwargs: f(*args, **kwargs)[0])
_transforming("grad", lambda *args, **kwargs: _refuse("grad", _NO_GRADIENTS))


# Keras's forms of the rest look at the values of tensors.


@while_tracing(keras.ops, "associative_scan")
def _associative_scan(original: _Function, f: _Function, elems: Any, reverse: bool = False, axis: int = 0) -> Any:
    """Each turn doubles the number of entries that each one has taken in."""

    def flipped(x: Any) -> Any:
        return keras.ops.flip(x, axis) if reverse else keras.ops.convert_to_tensor(x)

    def part(x: Any, start: Any, stop: Any) -> Any:
        return x[(*[slice(None)] * canonical_axis(axis, known_rank(x)), slice(start, stop))]

    def parts(leaves: Any, start: Any, stop: Any) -> Any:
        return keras.tree.pack_sequence_as(elems, [part(x, start, stop) for x in leaves])

    def double(reach: Any, leaves: Any) -> tuple[Any, Any]:
        later = keras.tree.flatten(call_converted(f, parts(leaves, 0, -reach), parts(leaves, reach, None)))
        return reach * 2, [ensure_shape(concat([part(x, 0, reach), y], axis), x.shape) for x, y in zip(leaves, later)]

    given = list(map(flipped, keras.tree.flatten(elems)))
    _, scanned = while_loop(lambda reach, _: reach < size_of(given[0], axis), double, (1, given))
    return keras.tree.pack_sequence_as(elems, list(map(flipped, scanned)))


@while_tracing(keras.ops, "bartlett")
def _bartlett(original: _Function, x: Any) -> Any:
    size = keras.ops.cast(x, keras.config.floatx())
    distance = abs(2 * keras.ops.arange(size, dtype=size.dtype) - (size - 1))
    return 1 - keras.ops.divide_no_nan(distance, size - 1)


@while_tracing(keras.ops, "digitize")
def _digitize(original: _Function, x: Any, bins: Any) -> Any:
    if not is_tensor(bins):
        return original(x, bins)
    return keras.ops.sum(keras.ops.cast(~keras.ops.less(keras.ops.expand_dims(x, -1), bins), "int32"), -1)


@while_tracing(keras.ops, "isin")
def _isin(original: _Function, x1: Any, x2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    found = reduce_any(keras.ops.equal(keras.ops.expand_dims(x1, -1), keras.ops.ravel(x2)), -1)
    return ~found if invert else found
