"""The consumer's side. It notes the position after each chunk that it has received, so it can replay the rest."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import logging
import math
import threading
import time
from typing import Any, Self

import ray

from headrace import _core
from headrace._framework import errors
from headrace._integrations.ray import actors
from headrace._integrations.ray.dispatcher import Position

# One chunk is made while another travels.
_CALLS_IN_FLIGHT = 2
# Losses of a worker at one position, or of a new one, after which the cause is taken not to be chance.
_MAX_LOSSES = 4
_POLL_SECONDS = 0.1
# A pass that has had no worker for this long says so. It waits on, since the cluster may grow.
_PATIENCE_SECONDS = 30


class Trainer:
    """Owns workers, which it starts when first read and keeps between passes. A pickled copy starts its own."""

    def __init__(self, job: bytes, options: dict[str, Any], size: int, dispatcher: Any, index: int) -> None:
        self._job, self.options, self.size, self.dispatcher, self.index = job, options, size, dispatcher, index
        self._lock = threading.Lock()
        self._stored_job: Any = None
        self._workers: list[Any] = [None] * size

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._job, self.options, self.size, self.dispatcher, self.index)

    def start_pass(self) -> _Pass:
        return _Pass(self)

    def worker(self, slot: int, lost: Any = None) -> tuple[Any, Any]:
        """The slot's worker, replaced if it is `lost`, and a call that ends once it can read."""
        with self._lock:
            if self._stored_job is None:
                self._stored_job = ray.put(self._job)
            if self._workers[slot] is lost:
                if lost is not None:
                    ray.kill(lost)
                self._workers[slot] = actors.start_worker(self.options)
            return self._workers[slot], self._workers[slot].load.remote(self._stored_job)


@dataclasses.dataclass(eq=False)
class _Lane:
    """A pass's use of one worker. It gets no split until it runs, since the cluster may never have room for it."""

    slot: int
    worker: Any
    calls: collections.deque[Any]
    is_running: bool = False
    position: Position | None = None  # After what has been received.
    failed_starts: int = 0


def _check_can_go_on() -> None:
    _core.check_still_wanted()
    if not ray.is_initialized():
        # The next call would start a cluster with Ray's default settings.
        raise errors.FailedPreconditionError(None, None, "A distributed dataset cannot be read without ray.init()")


def _result(call: Any) -> Any:
    while not ray.wait([call], timeout=_POLL_SECONDS)[0]:
        _check_can_go_on()
    return ray.get(call)


class _Pass:
    """An iterator over elements. An element's error is raised in its place, and any other ends the pass."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._lanes: list[_Lane] = []
        # Each with the place after it, unless an abandoned pass has got further.
        self._results: collections.deque[tuple[Any, Position | None]] = collections.deque()
        self._marks: dict[int, Position] = {}  # By split, the last such place that was delivered.
        self._unread: collections.deque[Position] = collections.deque()  # Waiting for a worker.
        # What abandoned passes have delivered of this one's splits. It comes last, in case this one is cut short too.
        self._repeats: collections.deque[Position] = collections.deque()
        self._losses: collections.Counter[Position] = collections.Counter()
        self._has_splits = True
        self._id: int | None = None  # While the dispatcher counts it as open.
        self._warn_at = time.monotonic() + _PATIENCE_SECONDS
        _check_can_go_on()
        self._id = _result(trainer.dispatcher.begin.remote(trainer.index))
        for slot in range(trainer.size):
            worker, started = trainer.worker(slot)
            self._lanes.append(_Lane(slot, worker, collections.deque([started])))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            while not self._results:
                if not (self._has_work() or self._take_last()):
                    raise StopIteration
                self._step()
        except BaseException:
            self._close()
            raise
        result, after = self._results.popleft()
        if after is not None:
            self._marks[after.split] = after
        if isinstance(result, errors.OpError):
            raise result
        return result

    def _has_work(self) -> bool:
        return bool(self._has_splits or self._unread or self._repeats or any(lane.position for lane in self._lanes))

    def _take(self, is_idle: bool) -> None:
        mark = _result(self._trainer.dispatcher.take.remote(self._id, is_idle))
        self._has_splits = mark is not None
        if mark is None:
            return
        head = Position(mark.epoch, mark.split, end=mark.before)
        self._unread.append(head if mark.is_at_end else mark)
        if mark.before and not mark.is_at_end:
            self._repeats.append(head)

    def _take_last(self) -> bool:
        """Whether a split has been given back meanwhile. If not, the pass is complete."""
        if self._id is not None:
            _check_can_go_on()
            self._take(is_idle=True)
            if not self._has_splits:
                self._id = None
        return self._has_splits

    def _step(self) -> None:
        _check_can_go_on()
        waiting = {lane.calls[0]: lane for lane in self._lanes if lane.calls}
        for call in ray.wait(list(waiting), timeout=_POLL_SECONDS)[0]:
            lane = waiting[call]
            # Ray returns the first that is ready, so this serves them in turn.
            self._lanes.append(self._lanes.pop(self._lanes.index(lane)))
            try:
                self._receive(lane, ray.get(lane.calls.popleft()))
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayError as error:
                self._replace(lane, error)
        for lane in self._lanes:
            if lane.is_running and lane.position is None:
                self._assign(lane)
        self._warn_if_starved()

    def _warn_if_starved(self) -> None:
        if any(lane.is_running for lane in self._lanes):
            self._warn_at = time.monotonic() + _PATIENCE_SECONDS
        elif time.monotonic() > self._warn_at:
            self._warn_at = math.inf
            logging.getLogger("headrace").warning(
                "distribute is still waiting for a Ray worker. Each asks for %s, and the cluster has %s CPUs free. "
                "The workers of another distributed dataset keep their CPUs until it is dropped",
                self._trainer.options,
                ray.available_resources().get("CPU", 0),
            )

    def _receive(self, lane: _Lane, chunk: actors.Chunk) -> None:
        if not lane.is_running:
            lane.is_running, lane.failed_starts = True, 0
            return
        start = lane.position
        assert start is not None
        is_new = start.end is None
        for count, result in enumerate(chunk.results, 1):
            self._results.append((result, start.advanced(count) if is_new else None))
        if is_new and chunk.after is None:
            size = start.before + len(chunk.results)
            end = Position(start.epoch, start.split, before=size, end=size)
            if chunk.results:
                self._results[-1] = chunk.results[-1], end
            else:
                self._marks[end.split] = end  # A chunk is received only once all before it is delivered.
        lane.position = chunk.after
        if chunk.after is None:
            lane.calls.clear()
        else:
            lane.calls.append(lane.worker.read.remote(self._id, None))

    def _assign(self, lane: _Lane) -> None:
        if self._has_splits and not self._unread:
            self._take(is_idle=False)
        if waiting := self._unread or self._repeats:
            lane.position = waiting.popleft()
            for start in (lane.position, *[None] * (_CALLS_IN_FLIGHT - 1)):
                lane.calls.append(lane.worker.read.remote(self._id, start))

    def _replace(self, lane: _Lane, error: Exception) -> None:
        if lane.position is None:
            lane.failed_starts += 1
            losses, doing = lane.failed_starts, "starting"
        else:
            self._losses[lane.position] += 1
            losses, doing = self._losses[lane.position], f"reading split {lane.position.split}"
            self._unread.append(lane.position)
        if losses == _MAX_LOSSES:
            message = f"{losses} Ray workers in a row were lost while {doing}. The last: {error}"
            raise errors.AbortedError(None, None, message)
        logging.getLogger("headrace").warning("A Ray worker was lost while %s, and is being replaced", doing)
        lane.worker, started = self._trainer.worker(lane.slot, lost=lane.worker)
        lane.calls, lane.is_running, lane.position = collections.deque([started]), False, None

    def _close(self) -> None:
        lanes, self._lanes, self._has_splits = self._lanes, [], False
        pass_id, self._id = self._id, None
        self._unread.clear()
        self._repeats.clear()
        # A call after shutdown would start a new cluster.
        if pass_id is not None and ray.is_initialized():
            self._trainer.dispatcher.abandon.remote(pass_id, list(self._marks.values()))
            for lane in lanes:
                if lane.position is not None:
                    lane.worker.stop.remote(pass_id)

    def __del__(self) -> None:
        with contextlib.suppress(Exception):  # The interpreter or the cluster may be going.
            self._close()
