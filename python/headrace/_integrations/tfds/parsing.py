"""From a record to the stored tensors of its features. An Example's keys are their paths, joined by slashes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from headrace._framework import dtypes
from headrace._integrations.tfds.features import FeatureConnector, FeaturesDict, Sequence, Shape, Stored
from headrace._ops.array.shapes import reshape
from headrace._ops.math.casts import cast
from headrace._ops.parsing.examples import parse_single_example
from headrace._ops.parsing.features import FixedLenFeature, FixedLenSequenceFeature
from headrace._ops.ragged.ragged_tensor import RaggedTensor

_Build = Callable[[dict[str, Any]], Any]


def _list(shape: Any, dtype: dtypes.DType) -> Any:
    return FixedLenSequenceFeature(shape, dtype, allow_missing=True)


def _plan_tensor(stored: Stored, key: str, lengths: Shape, wanted: dict[str, Any]) -> _Build:
    dtype = stored.dtype
    listed = dtypes.string if dtype is dtypes.string else dtypes.float32 if dtype.is_floating else dtypes.int64
    if len(lengths) > 1:
        rows = [f"{key}/ragged_row_lengths_{level}" for level in range(len(lengths) - 1)]
        key = f"{key}/ragged_flat_values"
        wanted |= {key: _list(stored.shape, listed)} | dict.fromkeys(rows, _list((), dtypes.int64))
        return lambda parsed: RaggedTensor.from_nested_row_lengths(
            cast(parsed[key], dtype), [parsed[row] for row in rows]
        )
    shape = (*lengths, *stored.shape)
    if shape.count(None) > 1:
        raise ValueError(f"The feature {key!r} has the shape {shape}, and only one size may be unknown")
    if None in shape:
        wanted[key] = _list([size for size in shape if size is not None], listed)
    else:
        wanted[key] = FixedLenFeature(shape, listed, None if lengths else stored.default)
    if None in shape[1:]:
        sizes = [-1 if size is None else size for size in shape]
        return lambda parsed: cast(reshape(parsed[key], sizes), dtype)
    return lambda parsed: cast(parsed[key], dtype)


def _plan(feature: Any, key: str, lengths: Shape, wanted: dict[str, Any]) -> _Build:
    """Adds to `wanted` what to parse, and returns what assembles that. `lengths` are the enclosing sequences'."""
    if isinstance(feature, Sequence):
        return _plan(feature.feature, key, (*lengths, feature._length), wanted)
    if isinstance(feature, Stored):
        return _plan_tensor(feature, key, lengths, wanted)
    if not isinstance(feature, (FeaturesDict, dict)):
        return _plan(feature._stored(), key, lengths, wanted)
    parts = {name: _plan(part, f"{key}/{name}" if key else name, lengths, wanted) for name, part in feature.items()}
    return lambda parsed: {name: build(parsed) for name, build in parts.items()}


def parse(feature: FeatureConnector, record: Any) -> Any:
    wanted: dict[str, Any] = {}
    build = _plan(feature, "", (), wanted)
    return build(parse_single_example(record, wanted))
