"""Iterators that move elements onto a device ahead of time."""

from __future__ import annotations

import collections
import functools
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

from headrace._data.base import DatasetBase
from headrace._data.iterator import NumpyIterator
from headrace._data.report import Report
from headrace._framework import dtypes, errors, nest, structure
from headrace._framework.specs import TensorSpec

# Starts moving arrays, and returns a function that gives them once they are about to be used.
Transfer = Callable[[list[Any]], Callable[[], list[Any]]]


def require_dense(element_spec: Any) -> None:
    for leaf in structure.leaf_specs(element_spec):
        if not isinstance(leaf, TensorSpec):
            raise TypeError(
                f"Only dense tensors can go to a trainer, not {leaf}. Map it to those first, as with to_tensor(), "
                "tf.sparse.to_dense or flat_map"
            )


class _Pending(NamedTuple):
    before: dict[str, str] | None  # The state from which it comes next.
    outcome: Callable[[], Any] | Exception


def _finish(outcome: Callable[[], Any] | Exception) -> Any:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome()


class DeviceIterator:
    """Yields a dataset's elements on a device. Strings stay NumPy arrays. After an error it goes on with the next.

    Transfers are asynchronous, so it needs no thread: each call starts one and returns an earlier one. An element that
    cannot be transferred is an error when its turn comes.
    """

    def __init__(
        self,
        dataset: DatasetBase,
        transfer: Transfer,
        buffer_size: int,
        resumable: bool,
        check: Callable[[Sequence[Any]], None] | None = None,
    ) -> None:
        """`check` sees each flattened element before its transfer, and may raise."""
        if operator.index(buffer_size) < 0:
            raise ValueError(f"buffer_size must be at least 0, not {buffer_size}")
        require_dense(dataset.element_spec)
        self.element_spec = dataset.element_spec
        specs = nest.general.flatten(self.element_spec)
        self._moved = [i for i, spec in enumerate(specs) if getattr(spec, "dtype", dtypes.string) is not dtypes.string]
        self._host: NumpyIterator = dataset.as_numpy_iterator()  # type: ignore[attr-defined]
        self._transfer, self._check, self._buffer_size, self._resumable = transfer, check, buffer_size, resumable
        self._pending: collections.deque[_Pending] = collections.deque()

    def __iter__(self) -> Self:
        return self

    def _start(self, element: Any) -> Callable[[], Any] | Exception:
        leaves = nest.general.flatten(element)
        try:
            if self._check:
                self._check(leaves)
            arrive = self._transfer([leaves[i] for i in self._moved])
        except Exception as error:
            return error
        spec, moved = self.element_spec, self._moved

        def finish() -> Any:
            for i, array in zip(moved, arrive()):
                leaves[i] = array
            return nest.general.pack_sequence_as(spec, leaves)

        return finish

    def __next__(self) -> Any:
        while len(self._pending) <= self._buffer_size:
            before = self._host.state_dict() if self._resumable else None
            try:
                element = next(self._host)
            except errors.OpError as error:
                self._pending.append(_Pending(before, error))
                continue
            except StopIteration:
                if not self._pending:
                    raise
                break
            # It has its place before the transfer starts, which Ctrl-C may interrupt.
            self._pending.append(_Pending(before, functools.partial(self._start_late, element)))
            self._pending[-1] = _Pending(before, self._start(element))
        try:
            arrived = _finish(self._pending[0].outcome)
        except Exception:
            self._pending.popleft()
            raise
        self._pending.popleft()
        return arrived

    def _start_late(self, element: Any) -> Any:
        return _finish(self._start(element))

    def state_dict(self) -> dict[str, str]:
        """The position after the last element that was returned. Any iterator of the same pipeline can load it."""
        if not self._resumable and self._buffer_size > 0:
            raise ValueError("This iterator has read ahead without noting its positions. Make it with resumable=True")
        return self._pending[0].before or {} if self._pending else self._host.state_dict()

    def load_state_dict(
        self,
        state_dict: Mapping[str, str] | Sequence[Mapping[str, str]],
        *,
        allow: Collection[str] = (),
        check_files: bool = True,
    ) -> None:
        """See NumpyIterator.load_state_dict."""
        self._host.load_state_dict(state_dict, allow=allow, check_files=check_files)
        self._pending.clear()

    def report(self) -> Report:
        """See NumpyIterator.report."""
        return self._host.report()
