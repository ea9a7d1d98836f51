"""What runs in a worker process."""

from __future__ import annotations

import contextlib
import pickle
import random
import sys
import traceback
from typing import Any

import numpy as np

from headrace._processes.channel import Channel


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if (torch := sys.modules.get("torch")) is not None:
        torch.default_generator.manual_seed(seed)


def _portable(error: Exception) -> Exception:
    """The error as it will arrive, with its traceback as a note."""
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("In a worker process:\n" + "".join(traceback.format_exception(error)).rstrip())
    return copy


def serve(socket_descriptor: int, memory_descriptor: int) -> None:
    """Takes a pickled function, then answers each (seed, arguments) with (result, error) until its parent goes."""
    channel = Channel(socket_descriptor, memory_descriptor)
    with contextlib.suppress(ConnectionError):
        code = channel.receive(copy=True)
        function: Any = None
        while True:
            seed, arguments = channel.receive(copy=True)
            reply: tuple[Any, Exception | None]
            try:
                if function is None:
                    function, code = pickle.loads(code), None
                _seed(seed)
                reply = function(*arguments), None
            except Exception as error:
                reply = None, _portable(error)
            channel.send(reply)
