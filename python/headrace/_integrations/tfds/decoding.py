"""From stored tensors to values, and the `decoders` argument that changes how."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Mapping
from typing import Any

from headrace._data import dataset
from headrace._data.functions import trace
from headrace._framework import nest
from headrace._framework.specs import TensorSpec
from headrace._integrations.tfds.features import Dataset, FeatureConnector, FeaturesDict, Sequence, Stored, Tensor
from headrace._ops.array.constructors import zeros
from headrace._ops.array.shapes import ensure_shape, shape
from headrace._ops.control.branches import cond
from headrace._ops.control.conversion import call_converted
from headrace._ops.control.row_loops import map_fn
from headrace._ops.ragged.factories import map_flat_values


class Decoder(abc.ABC):
    """Takes the place of a feature's own decoding. Within a sequence, it gets one item at a time."""

    feature: Any = None

    def setup(self, *, feature: FeatureConnector) -> None:
        self.feature = feature

    @abc.abstractmethod
    def decode_example(self, serialized_example: Any) -> Any: ...


class SkipDecoding(Decoder):
    """Gives what is stored, such as the bytes of an image file."""

    def decode_example(self, serialized_example: Any) -> Any:
        return serialized_example


class _FunctionDecoder(Decoder):
    def __init__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self._function, self._args, self._kwargs = function, args, kwargs

    def decode_example(self, serialized_example: Any) -> Any:
        return call_converted(self._function, serialized_example, self.feature, *self._args, **self._kwargs)


def make_decoder(output_dtype: Any = None) -> Callable[[Callable[..., Any]], Callable[..., Decoder]]:
    """Decorates `function(stored, feature, *args)`, so that `function(*args)` makes a Decoder.

    `output_dtype` is not needed, since tracing finds it.
    """
    return lambda function: functools.wraps(function)(functools.partial(_FunctionDecoder, function))


class PartialDecoding:
    """Reads only `features`: a set of names, or a dict from names to True, False or such a choice."""

    def __init__(self, features: Any, decoders: Any = None) -> None:
        self._choice, self.decoders = features, decoders

    def extract_features(self, features: FeatureConnector) -> Any:
        return _select(features, self._choice)


def _check_names(names: Any, feature: FeaturesDict) -> None:
    if missing := sorted(set(names) - set(feature)):
        raise ValueError(f"There are no features {missing}. The features are {list(feature)}")


def _select(feature: Any, choice: Any) -> Any:
    if isinstance(feature, Sequence) and choice is not True:
        inner = _select(feature.feature, choice.feature if isinstance(choice, Sequence) else choice)
        return (Dataset if isinstance(feature, Dataset) else Sequence)(inner, feature._length)
    if isinstance(choice, (set, frozenset, list, tuple)):
        choice = dict.fromkeys(choice, True)
    if isinstance(choice, Mapping) and isinstance(feature, FeaturesDict):
        _check_names(choice, feature)
        return FeaturesDict({name: _select(feature[name], part) for name, part in choice.items() if part is not False})
    if choice is True or (isinstance(choice, FeatureConnector) and choice.dtype == feature.dtype):
        return feature
    raise TypeError(f"Cannot choose {choice!r} from {feature!r}")


def _on_rows(function: Callable[[Any], Any], rows: Any) -> Any:
    row_spec = nest.general.map_structure(lambda part: TensorSpec(part.shape[1:], part.dtype), rows)
    spec = trace(function, row_spec).output_spec

    def each() -> Any:
        return map_fn(function, rows, fn_output_signature=spec)

    if not isinstance(spec, TensorSpec) or spec.shape.rank is None or spec.shape.is_fully_defined():
        return each()
    # With no rows, nothing tells the sizes that are unknown.
    empty = zeros([0, *(size or 0 for size in spec.shape)], spec.dtype)
    decoded = cond(shape(nest.general.flatten(rows)[0])[0] == 0, lambda: empty, each)
    return ensure_shape(decoded, [None, *spec.shape])


def _is_stored_as_it_is(feature: Any) -> bool:
    stored = feature._stored()
    return isinstance(feature, Tensor) and isinstance(stored, Stored) and stored[:2] == (feature.shape, feature.dtype)


def decode(feature: Any, stored: Any, decoders: Any, depth: int = 0) -> Any:
    """`depth` is the number of sequences around the feature."""
    if isinstance(decoders, SkipDecoding):
        return stored
    if isinstance(feature, Dataset) and not isinstance(decoders, Decoder):
        if depth > 0:
            raise NotImplementedError("A Dataset within a Sequence can be read only with tfds.decode.SkipDecoding()")
        return dataset.Dataset.from_tensor_slices(stored).map(lambda step: decode(feature.feature, step, decoders))
    if isinstance(feature, Sequence) and not isinstance(feature, Dataset):
        return decode(feature.feature, stored, decoders, depth + 1)
    if isinstance(feature, FeaturesDict) and isinstance(decoders, (Mapping, type(None))):
        _check_names(decoders or (), feature)
        return {name: decode(part, stored[name], (decoders or {}).get(name), depth) for name, part in feature.items()}
    if isinstance(decoders, Decoder):
        decoders.setup(feature=feature)
    elif decoders is not None:
        raise TypeError(f"The decoder for {feature!r} must be a tfds.decode.Decoder, not {decoders!r}")
    elif _is_stored_as_it_is(feature):
        return stored
    function = (decoders or feature).decode_example
    if depth == 0:
        return call_converted(function, stored)
    if depth == 1:
        return _on_rows(function, stored)
    return map_flat_values(functools.partial(_on_rows, function), stored)
