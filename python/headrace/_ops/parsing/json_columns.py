"""The `schema` and `defaults` of JSON, and the attributes that kernels/json/json_schema.h makes of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from headrace._framework import context, dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor
from headrace._ops.ragged.spec import RaggedTensorSpec

# The keys that lead to a value. Lists on the way do not count.
Path = tuple[str, ...]
Leaves = dict[Path, Any]  # Of TensorSpecs and RaggedTensorSpecs.


def _split(name: Any) -> Path:
    if not isinstance(name, str):
        raise TypeError(f"The names in a schema must be strings, not {name!r}")
    return tuple(key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", name))


def _escaped(path: Path) -> list[str]:
    return [key.replace("\\", "\\\\").replace(".", "\\.") for key in path]


def _leaves(schema: Mapping[str, Any], prefix: Path) -> Iterator[tuple[Path, Any]]:
    for name, kind in schema.items():
        path = (*prefix, *_split(name))
        if isinstance(kind, Mapping):
            yield from _leaves(kind, path)
        elif isinstance(kind, RaggedTensorSpec) and kind.row_splits_dtype != dtypes.int64:
            raise TypeError(f"The row splits of {name!r} must be int64")
        elif isinstance(kind, (TensorSpec, RaggedTensorSpec)):
            yield path, kind
        else:
            yield path, TensorSpec([], dtypes.as_dtype(kind))


def leaves_of(schema: Any) -> Leaves:
    if not isinstance(schema, Mapping):
        raise TypeError(f"schema must be a dict from names to dtypes or specs, not {type(schema).__name__}")
    pairs = list(_leaves(schema, ()))
    leaves = dict(pairs)
    if len(leaves) < len(pairs) or any(path[:end] in leaves for path in leaves for end in range(len(path))):
        raise ValueError("The schema names a column twice, or one within another")
    return leaves


def paths_within(leaves: Iterable[Path]) -> list[Path]:
    """Those of the leaves and of the objects around them."""
    return list(dict.fromkeys(path[: end + 1] for path in leaves for end in range(len(path))))


def nested(values: Mapping[Path, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for path, value in values.items():
        record = row
        for name in path[:-1]:
            record = record.setdefault(name, {})
        record[path[-1]] = value
    return row


def plain(value: Any) -> Any:
    """A default, in Python's own types."""
    if isinstance(value, Tensor):
        value = value.numpy()
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, (list, tuple)) else value


def _part(value: Any, keys: Path) -> Any:
    """What a default for an object has for a leaf within it. Raises KeyError if that is nothing."""
    if not keys:
        return value
    if isinstance(value, list):
        return [_part(item, keys) for item in value]
    return _part(value[keys[0]], keys[1:])


def _default_tensors(leaves: Leaves, defaults: Mapping[Path, Any]) -> Iterator[tuple[int, Tensor]]:
    """The more specific come first."""
    for path in sorted(defaults, key=lambda path: (-len(path), path)):
        if (value := plain(defaults[path])) is None:
            continue
        for number, (leaf, spec) in enumerate(leaves.items()):
            if leaf[: len(path)] != path:
                continue
            try:
                with context.recording(None):
                    tensor = convert_to_tensor(_part(value, leaf[len(path) :]), spec.dtype)
            except KeyError:
                continue
            except (TypeError, ValueError):
                raise TypeError(
                    f"The default {value!r} does not fit the column {'.'.join(leaf)!r} of {spec.dtype.name}"
                ) from None
            yield number, tensor


def ragged_rank(spec: Any) -> int:
    return spec.ragged_rank if isinstance(spec, RaggedTensorSpec) else -1


def attrs(leaves: Leaves, defaults: Mapping[Path, Any], closed: Iterable[Path] = ()) -> dict[str, Any]:
    """The columns are in the order of `leaves`. In the `closed` objects, any other key is an error."""
    tensors = list(_default_tensors(leaves, defaults))
    return {
        "columns": [".".join(_escaped(path)) for path in leaves],
        "types": [spec.dtype for spec in leaves.values()],
        "shapes": [spec.shape for spec in leaves.values()],
        "ragged_ranks": list(map(ragged_rank, leaves.values())),
        "defaults": [tensor for _, tensor in tensors],
        "default_columns": [number for number, _ in tensors],
        "closed": [".".join([*_escaped(path), ""]) for path in sorted(closed)],
    }
