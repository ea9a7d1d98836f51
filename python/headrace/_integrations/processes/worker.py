"""What runs in a worker process."""

from __future__ import annotations

import contextlib
import pickle
import time
import traceback
from typing import Any

from headrace._integrations.processes.channel import Channel
from headrace._integrations.processes.seeding import Seeded


def _portable(error: Exception) -> Exception:
    """The error as it will arrive, with its traceback as a note."""
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("In a worker process:\n" + "".join(traceback.format_exception(error)).rstrip())
    return copy


def serve(socket_descriptor: int, memory_descriptor: int) -> None:
    """Takes a pickled function, then answers each (seed, arguments) with (result, error, CPU nanoseconds).

    It ends when its parent goes.
    """
    channel = Channel(socket_descriptor, memory_descriptor)
    with contextlib.suppress(ConnectionError):
        code = channel.receive(copy=True)
        function: Seeded | None = None
        while True:
            seed, arguments = channel.receive(copy=True)
            reply: tuple[Any, Exception | None]
            started = time.process_time_ns()
            try:
                if function is None:
                    function, code = Seeded(code), None
                reply = function(seed, arguments), None
            except Exception as error:
                reply = None, _portable(error)
            channel.send((*reply, time.process_time_ns() - started))
