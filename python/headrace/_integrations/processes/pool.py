"""Worker processes that all run one function.

They are new interpreters and no forks, which would inherit the locks of the pipeline's threads. Nor do they come
from `multiprocessing`, whose workers run the user's script again and cannot be started from a DataLoader's.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from headrace import _core
from headrace._framework import errors
from headrace._integrations.processes.channel import Channel

# Ctrl-C reaches the whole process group, and is the parent's to handle.
_MAIN = """import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[3:]
from headrace._integrations.processes.worker import serve
serve(*map(int, sys.argv[1:3]))"""
# There is a process for each core already.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_EXIT_SECONDS = 0.5
_MFD_CLOEXEC = 1


def _nameless_file() -> int:
    """Memory that, unlike /dev/shm, containers do not keep small. conda's Python has no os.memfd_create."""
    create = getattr(ctypes.CDLL(None), "memfd_create", None)
    if create is not None and (descriptor := create(b"headrace", _MFD_CLOEXEC)) >= 0:
        return int(descriptor)
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class _Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        memory = _nameless_file()
        self.channel = Channel(ours.detach(), memory)
        with theirs:
            descriptors = theirs.fileno(), memory
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-c", _MAIN, *map(str, descriptors), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env=_ONE_THREAD | dict(os.environ),
            )
        # It holds neither the worker nor the pool, so it runs when they are dropped, or else at exit.
        self.stop = weakref.finalize(self, _stop, self.channel, self.process, os.getpid())


def _stop(channel: Channel, process: subprocess.Popen[bytes], parent: int) -> None:
    channel.close()
    if os.getpid() == parent:
        process.kill()
        process.wait()


def _how_it_ended(process: subprocess.Popen[bytes]) -> str:
    with contextlib.suppress(subprocess.TimeoutExpired):
        code = process.wait(_EXIT_SECONDS)
        return f"exited with status {code}" if code >= 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return "closed its connection"


class Pool:
    """Starts workers as calls need them, and replaces those that die. Any thread may call it.

    A pickled or forked copy has workers of its own.
    """

    def __init__(self, code: bytes, size: int) -> None:
        self._code, self._size = code, size
        self._idle: dict[int, queue.LifoQueue[_Worker | None]] = {}  # By process. None is one yet to start.

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._code, self._size)

    def _own_idle(self) -> queue.LifoQueue[_Worker | None]:
        if (idle := self._idle.get(os.getpid())) is None:
            idle = queue.LifoQueue()
            for _ in range(self._size):
                idle.put(None)
            idle = self._idle.setdefault(os.getpid(), idle)
        return idle

    def call(self, seed: int, arguments: Sequence[Any], keep: Callable[[Any], Any]) -> Any:
        """Returns `keep` of the function's result, whose arrays it must copy."""
        idle = self._own_idle()
        worker, in_step = idle.get(), False
        try:
            if is_new := worker is None:
                worker = _Worker()
            assert worker is not None
            try:
                if is_new:
                    worker.channel.send(self._code)
                worker.channel.send((seed, arguments))
                result, error, cpu_nanos = worker.channel.receive(copy=False)
            except ConnectionError:
                message = f"The worker process {worker.process.pid} {_how_it_ended(worker.process)}"
                raise errors.AbortedError(None, None, message) from None
            in_step = True
            _core.count_delegated_cpu(cpu_nanos)
            if error is not None:
                raise error
            return keep(result)
        finally:
            if worker is not None and not in_step:
                worker.stop()
            idle.put(worker if in_step else None)
