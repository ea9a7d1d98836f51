"""Parsing JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from headrace._framework import dtypes
from headrace._framework.convert import convert_to_tensor
from headrace._framework.ops import apply
from headrace._ops.parsing import json_columns
from headrace._ops.ragged.ragged_tensor import RaggedTensor


def parse_json(
    serialized: Any, schema: Mapping[str, Any], defaults: Mapping[str, Any] | None = None, name: str | None = None
) -> dict[str, Any]:
    """A dict of tensors from a JSON object, or from a vector of them, which adds a first dimension.

    `schema` maps the names that are wanted to dtypes, TensorSpecs or RaggedTensorSpecs; "a.b" is the key b of the
    object a. Each list on the way to a value is a dimension. A null or an absent key is an error unless `defaults` has
    a value for its name, and so is a value that its type would change.

    Example:
        assert tf.io.parse_json('{"meta": {"n": 7}}', {"meta.n": tf.int32})["meta"]["n"] == 7
    """
    texts = convert_to_tensor(serialized, dtypes.string)
    if texts.shape.rank not in (0, 1):
        raise ValueError(f"parse_json takes a scalar or a vector of strings, not the shape {texts.shape}")
    leaves = json_columns.leaves_of(schema)
    known = {".".join(path): path for path in json_columns.paths_within(leaves)}
    if unknown := [key for key in defaults or () if key not in known]:
        raise ValueError(f"`defaults` names {unknown}, which are not in the schema")
    attrs = json_columns.attrs(leaves, {known[key]: value for key, value in (defaults or {}).items()})
    ranks = attrs["ragged_ranks"] = [max(rank + len(texts.shape), 0) for rank in attrs["ragged_ranks"]]
    values, splits = apply("_ParseJson", texts, num_splits=sum(ranks), **attrs)
    remaining = iter(splits)
    columns = [
        RaggedTensor.from_nested_row_splits(flat, [next(remaining) for _ in range(rank)], validate=False)
        for flat, rank in zip(values, ranks)
    ]
    return json_columns.nested(dict(zip(leaves, columns)))
