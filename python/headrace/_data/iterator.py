"""Iterators over datasets."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from headrace import _core
from headrace._data.base import DatasetBase, DatasetSpec
from headrace._data.optional import Optional
from headrace._data.report import Report
from headrace._framework import context, errors, nest, ops, reads, rounds, structure
from headrace._framework.specs import TensorSpec
from headrace._framework.tensor import Tensor

if TYPE_CHECKING:
    from headrace._data.dataset import Dataset

# Stops list(dataset) and the like, which would never end in a traced function.
_MAX_TRACED_ELEMENTS = 1000
_STATE_KEY = "headrace_checkpoint"

_Pack = Callable[[tuple[Any, ...]], Any]


def _packer(spec: Any) -> _Pack | None:
    """What makes an element of the tuple of its arrays. It runs for each, so common forms are short."""
    if isinstance(spec, TensorSpec):
        return None
    if type(spec) is tuple and all(isinstance(leaf, TensorSpec) for leaf in spec):
        return tuple
    if type(spec) is dict and all(isinstance(leaf, TensorSpec) for leaf in spec.values()):
        order = sorted(spec)
        places = [(key, order.index(key)) for key in spec]
        return lambda arrays: {key: arrays[index] for key, index in places}
    return lambda arrays: nest.general.pack_sequence_as(spec, arrays)


def _as_tensors(spec: Any, values: tuple[_core.Value, ...]) -> Any:
    return structure.decode(spec, list(map(Tensor, values)))


def _as_composite_arrays(spec: Any, values: tuple[_core.Value, ...]) -> Any:
    def to_numpy(value: Any) -> Any:
        if value is None:
            return None
        return value.numpy() if isinstance(value, Tensor) else value._to_numpy()

    return nest.general.map_structure(to_numpy, _as_tensors(spec, values))


def _check_not_tracing() -> None:
    if context.current_trace() is not None:
        raise RuntimeError(
            "An iterator that was made outside a traced function cannot be advanced inside it. "
            "Zip its dataset with the other one instead."
        )


def _check_reads(check_reads: Callable[[], None], other_check: Callable[[], None] | None) -> None:
    if other_check:
        other_check()
    check_reads()


def allowed_changes(allow: Collection[str]) -> set[str]:
    allowed = {allow} if isinstance(allow, str) else set(allow)
    if unknown := allowed - {"paths", "functions", "weights"}:
        raise ValueError(f'allow takes "paths", "functions" and "weights", not {sorted(unknown, key=str)}')
    return allowed


@dataclasses.dataclass(frozen=True)
class LatencyHistogram:
    """How long a stage's elements took to come. `buckets[n]` counts those that took from n/2 to under n ns."""

    count: int
    total_ns: int
    buckets: dict[int, int]


class RunningIterator(_core.Iterator):
    """Subclasses leave `__next__` to the engine: Ctrl-C within one in Python would lose an element."""

    def __init__(
        self, dataset: DatasetBase, pack: _Pack | None, as_numpy: bool, check: Callable[[], None] | None = None
    ) -> None:
        if not context.executing_eagerly():
            raise RuntimeError(
                "A dataset cannot be iterated while a function is being traced. "
                "Use a `for` loop over it, or its reduce() or get_single_element()."
            )
        self.element_spec = dataset.element_spec
        value = ops.value_of(dataset._variant_tensor)
        self._anchors = _core.anchors(value)
        if noted := dataset._variant_tensor._reads:
            check = functools.partial(_check_reads, reads.watch(noted), check)
        super().__init__(value, pack, as_numpy, check)

    def __iter__(self) -> Self:
        return self

    next = _core.Iterator.__next__

    def save(self) -> bytes:
        """The position, as a small checkpoint. It works after Ctrl-C and within a signal handler too."""
        return self._save()

    def restore(
        self, state: bytes | Tensor | Sequence[bytes | Tensor], *, allow: Collection[str] = (), check_files: bool = True
    ) -> None:
        """Goes to a position that any iterator of the same pipeline saved. If that fails, nothing has changed.

        Given the list of all ranks' states, a result of `for_rank` goes on even if there were more or fewer ranks.
        `allow` names the changes to go on across: "paths" for files that moved or were copied, "functions" for
        other code or other data in it, and "weights" for a mixture's weights and sources. With `check_files=False`
        the files are not looked at.

        Example:
            first, second = (tf.data.Dataset.range(5).as_numpy_iterator() for _ in range(2))
            next(first)
            second.restore(first.save())
            assert next(second) == 1
        """
        allowed = allowed_changes(allow)
        states = []
        for each in state if isinstance(state, (list, tuple)) else [state]:
            value = each.numpy() if isinstance(each, Tensor) else each
            if not isinstance(value, (bytes, bytearray, memoryview)):
                raise TypeError(f"Expected the bytes that save() returned, not a {type(value).__name__}")
            states.append(bytes(value))
        self._restore(states, bool(check_files), "paths" in allowed, "functions" in allowed, "weights" in allowed)
        rounds.catch_up(self._restored_seeds())

    def state_dict(self) -> dict[str, str]:
        """The same as save(), in a dict that JSON can hold."""
        import base64

        return {_STATE_KEY: base64.b64encode(self._save()).decode()}

    def load_state_dict(
        self,
        state_dict: Mapping[str, str] | Sequence[Mapping[str, str]],
        *,
        allow: Collection[str] = (),
        check_files: bool = True,
    ) -> None:
        """The same as restore(), for what state_dict() returned."""
        import base64

        dicts: Any = state_dict if isinstance(state_dict, (list, tuple)) else [state_dict]
        try:
            states = [base64.b64decode(each[_STATE_KEY], validate=True) for each in dicts]
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"Expected what an iterator's state_dict() returned, not {state_dict!r:.80}") from None
        self.restore(states, allow=allow, check_files=check_files)

    def report(self) -> Report:
        """Where the time has gone so far: each stage's figures, the bottleneck and advice.

        Example:
            batches = tf.data.Dataset.range(1000).batch(10).as_numpy_iterator()
            list(batches)
            print(batches.report(), batches.tuned_values())
        """
        return Report(self._report())

    def tuned_values(self) -> dict[str, int]:
        """The present value of each AUTOTUNE parameter, by "stage.parameter", from the last stage back."""
        return self._tuned_values()

    def latency_stats(self) -> dict[str, LatencyHistogram]:
        """What the pass `latency_all_edges` has measured so far, by "record_latency_<stage>"."""
        return {
            tag: LatencyHistogram(sum(counts), total, {2**bit: count for bit, count in enumerate(counts) if count})
            for tag, (counts, total) in self._latencies().items()
        }


class Iterator(RunningIterator):
    """Yields a dataset's elements as tensors. After an error it goes on with the next element."""

    def __init__(self, dataset: DatasetBase) -> None:
        super().__init__(dataset, functools.partial(_as_tensors, dataset.element_spec), False, _check_not_tracing)

    def get_next(self) -> Any:
        """Like next(), but raises OutOfRangeError at the end."""
        try:
            return next(self)
        except StopIteration:
            raise errors.OutOfRangeError(None, None, "End of sequence") from None

    def get_next_as_optional(self) -> Optional:
        """The next element in an Optional, which is empty at the end."""
        try:
            return Optional.from_value(next(self))
        except StopIteration:
            return Optional.empty(self.element_spec)


class TracedIterator:
    """What iter(dataset) gives within a traced function. Each next() reads the dataset up to its own element."""

    def __init__(self, dataset: Dataset) -> None:
        self.element_spec = dataset.element_spec
        self._dataset = dataset
        self._trace = context.current_trace()
        self._taken = 0

    def __iter__(self) -> Self:
        return self

    def _advance(self) -> Dataset:
        # How often a branch or a loop's body runs is not known, so calls in one could not be counted.
        if context.current_trace() is not self._trace:
            raise RuntimeError(
                "An iterator that was made in a traced function can be advanced only there, and not in a branch or "
                "a loop that depends on a tensor. Use the dataset's reduce() or scan() instead."
            )
        if self._taken == _MAX_TRACED_ELEMENTS:
            raise RuntimeError(
                f"next() was called {_MAX_TRACED_ELEMENTS} times while a function was being traced, where the end "
                "of a dataset cannot be seen. Use a `for` statement over the dataset, or its reduce()."
            )
        self._taken += 1
        return self._dataset.skip(self._taken - 1).take(1)

    def __next__(self) -> Any:
        return self._advance().get_single_element()

    next = get_next = __next__

    def get_next_as_optional(self) -> Optional:
        """The next element in an Optional, which is empty at the end."""
        optional: Optional = self._advance().reduce(
            Optional.empty(self.element_spec), lambda _, element: Optional.from_value(element)
        )
        return optional


@dataclasses.dataclass(frozen=True)
class IteratorSpec:
    """Describes an iterator, as in the input_signature of a `tf.function`."""

    element_spec: Any
    value_type: ClassVar[type] = Iterator

    @staticmethod
    def from_value(value: Iterator) -> IteratorSpec:
        return IteratorSpec(value.element_spec)

    def is_compatible_with(self, other: Any) -> bool:
        """Whether `other`, an iterator or its spec, has elements that fit."""
        if not isinstance(other, (Iterator, TracedIterator, IteratorSpec)):
            return False
        return DatasetSpec(self.element_spec).is_compatible_with(DatasetSpec(other.element_spec))


class NumpyIterator(RunningIterator):
    """Yields a dataset's elements as NumPy arrays, which the caller owns and may write to."""

    def __init__(self, dataset: DatasetBase) -> None:
        spec = dataset.element_spec
        leaves = nest.general.flatten(spec)
        if any(isinstance(leaf, DatasetSpec) for leaf in leaves):
            raise TypeError("The elements of this dataset are datasets, which have no NumPy form; use flat_map first")
        dense = all(isinstance(leaf, TensorSpec) for leaf in leaves)
        super().__init__(dataset, _packer(spec) if dense else functools.partial(_as_composite_arrays, spec), dense)
