"""The ways in which work on URLs waits. Each ends as soon as the pipeline is cancelled."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import os
import threading
import time
from collections.abc import Callable, Coroutine, Hashable, Iterator
from typing import Any, TypeVar

from headrace import _core

_T = TypeVar("_T")

_POLL_SECONDS = 0.05

_in_progress: dict[Hashable, threading.Event] = {}


def sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        _core.check_still_wanted()
        time.sleep(min(left, _POLL_SECONDS))


@contextlib.contextmanager
def exclusively(*key: Hashable) -> Iterator[None]:
    """Admits one thread at a time for each key. A forked child does not wait for its parent's threads."""
    key += (os.getpid(),)
    mine = threading.Event()
    while (holder := _in_progress.setdefault(key, mine)) is not mine:
        _core.check_still_wanted()
        holder.wait(_POLL_SECONDS)
    try:
        yield
    finally:
        del _in_progress[key]
        mine.set()


class _InlineExecutor(concurrent.futures.ThreadPoolExecutor):
    """Python's own executors refuse work once the main thread has ended, and a loop needs one to look up a host."""

    def submit(self, function: Callable[..., _T], /, *arguments: Any, **keywords: Any) -> concurrent.futures.Future[_T]:
        future: concurrent.futures.Future[_T] = concurrent.futures.Future()
        try:
            future.set_result(function(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


def run(coroutine: Coroutine[Any, Any, _T], loop: asyncio.AbstractEventLoop) -> _T:
    """Runs it on fsspec's thread."""
    if asyncio._get_running_loop() is loop:
        coroutine.close()
        raise NotImplementedError("it cannot be used on fsspec's own thread, which would wait for itself")
    if not threading.main_thread().is_alive():
        loop.set_default_executor(_InlineExecutor())
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        while not concurrent.futures.wait([future], _POLL_SECONDS).done:
            _core.check_still_wanted()
        return future.result()
    finally:
        future.cancel()
