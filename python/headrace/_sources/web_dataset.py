"""WebDataset shards."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from headrace._data.base import make
from headrace._data.dataset import Dataset, VariantDataset
from headrace._data.readers import read_files
from headrace._framework import context, dtypes, errors
from headrace._framework.ops import apply
from headrace._framework.specs import TensorSpec
from headrace._sources import patterns


def _first_fields(path: bytes) -> list[str]:
    with context.recording(None):
        suffixes = apply("_WebDatasetFields", path).numpy()
    if not len(suffixes):
        raise errors.InvalidArgumentError(None, None, f"{os.fsdecode(path)} has no samples, so give `fields`")
    return ["__key__", *map(os.fsdecode, suffixes)]


class WebDataset(VariantDataset):
    """The samples of tar shards, as dicts of strings. A sample is a run of files that differ only in their suffixes.

    `fields` lists the suffixes to read, or maps keys to them. "jpg;png" is the first of those that a sample has,
    "__key__" its name and "__url__" its shard. By default they are "__key__" and those of the very first sample.
    A sample that lacks a field is an error, unless `defaults` has a string for that key.

    Example:
        samples = tf.data.WebDataset("shards/train-{000..003}.tar", {"image": "jpg;png", "label": "cls"})
    """

    def __init__(
        self,
        filenames: Any,
        fields: Sequence[str] | Mapping[str, str] | None = None,
        defaults: Mapping[str, str | bytes] | None = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        filenames = patterns.expand(filenames, (".tar", ".tgz", ".txz", ".tbz2", ".tzst"))
        if fields is None:
            fields = _first_fields(patterns.first_name(filenames, "fields"))
        suffixes = dict(fields) if isinstance(fields, Mapping) else {field: field for field in fields}
        if isinstance(fields, str) or not all(isinstance(each, str) for each in (*suffixes, *suffixes.values())):
            raise TypeError(f"fields must be a list or a dict of strings, not {fields!r}")
        fallbacks = dict(defaults or {})
        for key, value in fallbacks.items():
            if key not in suffixes:
                raise ValueError(f"There is a default for {key!r}, which is not among the fields {list(suffixes)}")
            if not isinstance(value, (str, bytes)):
                raise TypeError(f"The default for {key!r} must be a string, not {value!r}")
        spec = {key: TensorSpec([], dtypes.string) for key in suffixes}
        attrs = {
            "fields": [os.fsencode(suffixes[key]) for key in sorted(suffixes)],
            "optional_fields": [os.fsencode(suffixes[key]) for key in fallbacks],
            "defaults": list(fallbacks.values()),
        }

        def read(names: Any) -> Dataset:
            return make("_WebDataset", spec, names, name=name, **attrs)

        super().__init__(read_files(read, filenames, num_parallel_reads)._variant_tensor, spec)
