"""The report of a trainer's latest pass over a dataset."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from typing import Any

from headrace import _core
from headrace._data.iterator import NumpyIterator
from headrace._data.report import Report


class LatestPass:
    """A trainer makes its own iterators. This one outlives them, without keeping their threads and buffers."""

    def __init__(self) -> None:
        self._latest: NumpyIterator | _core.Report | None = None
        self._process = os.getpid()

    def __reduce__(self) -> Any:
        return type(self), ()

    def watch(self, elements: NumpyIterator, owner: object) -> None:
        """Follows `elements` for as long as `owner` lives, and then keeps their last report."""
        self._latest, self._process = elements, os.getpid()
        weakref.finalize(owner, self._release, elements).atexit = False  # type: ignore[misc]

    def follow(self, elements: NumpyIterator) -> Iterator[Any]:
        """Yields `elements`, and follows them until the generator ends."""
        self._latest, self._process = elements, os.getpid()
        try:
            yield from elements
        finally:
            self._release(elements)

    def _release(self, elements: NumpyIterator) -> None:
        if self._latest is elements:
            self._latest = elements._report() if self._process == os.getpid() else None

    def report(self) -> Report:
        latest = self._latest
        if latest is None or self._process != os.getpid():
            raise RuntimeError("This process has not read the dataset. A DataLoader's workers have their own reports")
        return latest.report() if isinstance(latest, NumpyIterator) else Report(latest)
