"""What converted loops and built-in functions know of datasets, which are a layer above."""

from __future__ import annotations

from typing import Any

from headrace._framework.composite import CompositeTensor


class DatasetLike(CompositeTensor):
    """The base of Dataset, with the members of it that are used here."""

    cardinality: Any
    element_spec: Any
    enumerate: Any
    filter: Any
    reduce: Any
    zip: Any
