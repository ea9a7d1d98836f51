"""JSON Lines files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from headrace._data.base import make
from headrace._data.dataset import Dataset, VariantDataset
from headrace._data.readers import read_files
from headrace._framework import context, dtypes, nest
from headrace._framework.specs import TensorSpec
from headrace._ops.parsing import json_columns
from headrace._sources import json_types, patterns
from headrace._sources.columns import Choice, Path, listed

_SUFFIXES = (".jsonl", ".ndjson", ".jsonlines", ".json")


def _inferred(
    filenames: Any, columns: list[str] | None, defaults: Mapping[str, Any]
) -> tuple[json_columns.Leaves, list[Path]]:
    names = patterns.known_names(filenames) or [os.fsdecode(patterns.first_name(filenames, "schema"))]
    if found := json_types.infer(names, columns, defaults):
        return found
    # The reader has the words for what is wrong with the first line.
    with context.recording(None):
        anything: json_columns.Leaves = {("",): TensorSpec([], dtypes.string)}
        attrs = json_columns.attrs(anything, {("",): ""})
        next(iter(make("_JsonLinesDataset", anything[("",)], names, **attrs)), None)
    raise ValueError(f"{names[0]} has no lines to take the columns from, so give `schema`")


class JsonLinesDataset(VariantDataset):
    """The objects on the lines of JSON Lines files, as dicts. The files may be compressed.

    Only `columns` are kept; "a.b" is the key b of the object a. Lists become dimensions, and the columns in `ragged`
    come as ragged tensors. A null or an absent key is an error, unless `defaults` has a value for it.

    The types are those of the first lines, or of `schema`, which is as for `io.parse_json` and is needed within a
    traced function. A value that its type would change is an error, except that a float type rounds fractions.

    Example:
        chats = tf.data.JsonLinesDataset("chats/*.jsonl.gz", ["messages"])
    """

    def __init__(
        self,
        filenames: Any,
        columns: Sequence[str] | None = None,
        defaults: Mapping[str, Any] | None = None,
        schema: Mapping[str, Any] | None = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
        *,
        ragged: Sequence[str] | None = None,
    ) -> None:
        columns, defaults = listed(columns, "columns"), dict(defaults or {})
        filenames = patterns.expand(filenames, _SUFFIXES)
        if schema is None:
            leaves, objects = _inferred(filenames, columns, defaults)
        else:
            leaves, objects = json_columns.leaves_of(schema), []
        choice = Choice(json_columns.paths_within([*leaves, *objects]), columns, defaults, ragged)
        # Where all keys are wanted, one that the first lines lack must not be lost in silence.
        closed = list(filter(choice.wants_all_of, objects))
        if schema is None and columns is None:
            closed.append(())
        wanted = sorted(filter(choice.wants, leaves))
        spec = choice.spec({path: leaves[path] for path in wanted})
        attrs = json_columns.attrs(dict(zip(wanted, nest.general.flatten(spec))), choice.defaults, closed)

        def read(names: Any) -> Dataset:
            return make("_JsonLinesDataset", spec, names, name=name, **attrs)

        super().__init__(read_files(read, filenames, num_parallel_reads)._variant_tensor, spec)
