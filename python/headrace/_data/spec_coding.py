"""Element specs as JSON, which unlike a pickle is safe to read. docs/storage.md describes it."""

from __future__ import annotations

import collections
import json
from collections.abc import Mapping
from typing import Any

from headrace._data.optional import OptionalSpec
from headrace._framework import dtypes, nest
from headrace._framework.specs import NoneTensorSpec, TensorSpec
from headrace._ops.ragged.spec import RaggedTensorSpec
from headrace._ops.sparse.sparse_tensor import SparseTensorSpec


class UndescribedError(ValueError):
    """The spec had a class of the user's own, which only running their code could make."""


def encode(spec: Any) -> bytes:
    return json.dumps(_describe(spec), separators=(",", ":")).encode()


def decode(text: bytes) -> Any:
    """Raises ValueError if the text is no description of a spec."""
    try:
        return _build(json.loads(text))
    except (TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None


def _array(kind: str, spec: Any) -> dict[str, Any]:
    return {"kind": kind, "dtype": spec.dtype.name, "shape": None if spec.shape.rank is None else spec.shape.as_list()}


def _describe(spec: Any) -> dict[str, Any]:
    if isinstance(spec, TensorSpec):
        return _array("tensor", spec) | ({} if spec.name is None else {"name": spec.name})
    if isinstance(spec, SparseTensorSpec):
        return _array("sparse", spec)
    if isinstance(spec, RaggedTensorSpec):
        return _array("ragged", spec) | {"ragged_rank": spec.ragged_rank, "splits": spec.row_splits_dtype.name}
    if isinstance(spec, NoneTensorSpec):
        return {"kind": "none"}
    if isinstance(spec, OptionalSpec):
        return {"kind": "optional", "of": _describe(spec.element_spec)}
    if isinstance(spec, Mapping):
        kind = "ordered_dict" if isinstance(spec, collections.OrderedDict) else "dict"
        return {"kind": kind, "items": [[_describe_key(key), _describe(value)] for key, value in spec.items()]}
    if isinstance(spec, (tuple, list)):
        items = list(map(_describe, spec))
        if nest.is_namedtuple(spec):
            fields = spec._fields  # type: ignore[union-attr]
            return {"kind": "namedtuple", "name": type(spec).__name__, "fields": fields, "items": items}
        return {"kind": "tuple" if isinstance(spec, tuple) else "list", "items": items}
    return _other(spec)


def _describe_key(key: Any) -> Any:
    if key is None or isinstance(key, (str, int, float)):
        return key
    if isinstance(key, bytes):
        return {"kind": "bytes", "hex": key.hex()}
    if isinstance(key, tuple):
        return {"kind": "tuple", "items": list(map(_describe_key, key))}
    return _other(key)


def _other(value: Any) -> dict[str, Any]:
    return {"kind": "other", "name": type(value).__name__}


def _build(node: Any) -> Any:
    kind = node["kind"]
    if kind == "tensor":
        return TensorSpec(node["shape"], dtypes.as_dtype(node["dtype"]), node.get("name"))
    if kind == "sparse":
        return SparseTensorSpec(node["shape"], node["dtype"])
    if kind == "ragged":
        return RaggedTensorSpec(node["shape"], node["dtype"], node["ragged_rank"], node["splits"])
    if kind == "none":
        return NoneTensorSpec()
    if kind == "optional":
        return OptionalSpec(_build(node["of"]))
    if kind in ("dict", "ordered_dict"):
        items = [(_build_key(key), _build(value)) for key, value in node["items"]]
        return dict(items) if kind == "dict" else collections.OrderedDict(items)
    if kind == "namedtuple":
        # namedtuple checks that the names are identifiers.
        return collections.namedtuple(node["name"], node["fields"], rename=True)(*map(_build, node["items"]))
    if kind in ("tuple", "list"):
        return (tuple if kind == "tuple" else list)(map(_build, node["items"]))
    raise UndescribedError(node.get("name", kind))


def _build_key(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node["kind"] == "bytes":
        return bytes.fromhex(node["hex"])
    if node["kind"] == "tuple":
        return tuple(map(_build_key, node["items"]))
    raise UndescribedError(node.get("name", node["kind"]))
